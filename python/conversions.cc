#include "python/conversions.h"

#include "absl/strings/match.h"

namespace onnxopt::python {
namespace {

std::string StringOf(nb::handle bytes) {
  const auto held = nb::cast<nb::bytes>(bytes);
  return {held.c_str(), held.size()};
}

TensorData TensorOf(nb::handle fields) {
  TensorData tensor{.type = static_cast<ElementType>(nb::cast<int32_t>(fields[0])),
                    .shape = nb::cast<std::vector<int64_t>>(fields[1])};
  const nb::object elements = fields[2];
  if (tensor.type == ElementType::kString) {
    for (const nb::handle element : elements) tensor.strings.push_back(StringOf(element));
  } else {
    const auto raw = nb::cast<nb::bytes>(elements);
    const auto* first = static_cast<const std::byte*>(raw.data());
    tensor.bytes.assign(first, first + raw.size());
  }
  return tensor;
}

nb::object TupleOf(const TensorData& tensor) {
  const auto type = static_cast<int32_t>(tensor.type);
  if (tensor.type != ElementType::kString)
    return nb::make_tuple(type, tensor.shape, nb::bytearray(tensor.bytes.data(), tensor.bytes.size()));
  nb::list strings;
  for (const std::string& element : tensor.strings) strings.append(StrOf(element));
  return nb::make_tuple(type, tensor.shape, strings);
}

}  // namespace

void Raise(const absl::Status& status) {
  nb::object type = nb::borrow(PyExc_ValueError);
  if (absl::IsUnimplemented(status)) type = nb::module_::import_("onnx_opt._errors").attr("UnsupportedError");
  if (absl::IsUnavailable(status)) type = nb::module_::import_("onnx_opt._errors").attr("BackendError");
  if (absl::IsInternal(status)) type = nb::borrow(PyExc_RuntimeError);
  if (absl::IsResourceExhausted(status) && absl::StrContains(status.message(), "out of memory"))
    type = nb::borrow(PyExc_MemoryError);
  PyErr_SetObject(type.ptr(), StrOf(Printable(status.message())).ptr());
  throw nb::python_error();
}

nb::str StrOf(std::string_view text) {
  PyObject* decoded = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  if (!decoded) throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

ValueSource SourceOf(nb::handle arrays_or_path) {
  if (std::filesystem::path path; nb::try_cast(arrays_or_path, path)) return path;
  const nb::object to_plain = nb::module_::import_("onnx_opt._values").attr("to_plain");
  NamedValues named;
  for (const auto [name, value] : nb::cast<nb::dict>(to_plain(arrays_or_path))) {
    ValueData& data = named[StringOf(name.attr("encode")("utf-8", "surrogateescape"))];
    if (nb::isinstance<nb::tuple>(value)) data = TensorOf(value);
    if (!nb::isinstance<nb::list>(value)) continue;
    auto& sequence = data.emplace<std::vector<TensorData>>();
    for (const nb::handle tensor : value) sequence.push_back(TensorOf(tensor));
  }
  return named;
}

nb::dict DictOf(const NamedValues& values) {
  nb::dict named;
  for (const auto& [name, value] : values) {
    nb::object converted = nb::none();
    if (const auto* tensor = std::get_if<TensorData>(&value)) converted = TupleOf(*tensor);
    if (const auto* sequence = std::get_if<std::vector<TensorData>>(&value)) {
      nb::list tensors;
      for (const TensorData& tensor : *sequence) tensors.append(TupleOf(tensor));
      converted = std::move(tensors);
    }
    named[StrOf(name)] = converted;
  }
  return named;
}

}  // namespace onnxopt::python
