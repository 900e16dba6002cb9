#include "python/conversions.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "graph/status.h"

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

NamedValues ValuesOf(const nb::dict& values) {
  NamedValues named;
  for (const auto [name, value] : values) {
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

void Keywords::Read(const char* name, std::optional<ValueSource>& target) const {
  const nb::object value = Find(name);
  if (nb::isinstance<nb::dict>(value)) {
    target = ValuesOf(nb::borrow<nb::dict>(value));
  } else if (!value.is_none()) {
    Read(name, target.emplace().emplace<std::filesystem::path>());
  }
}

void Keywords::Read(const char* name, std::vector<ValueSource>& target) const {
  const nb::object values = Find(name);
  if (values.is_none()) return;
  for (const nb::handle value : values) {
    if (nb::isinstance<nb::dict>(value)) {
      target.emplace_back(ValuesOf(nb::borrow<nb::dict>(value)));
    } else if (!nb::try_cast(value, target.emplace_back().emplace<std::filesystem::path>())) {
      Refuse(name);
    }
  }
}

void Keywords::Read(const char* name, std::function<void(std::string_view)>& target) const {
  // The arguments keep the callable alive, and a handle can be copied without the GIL.
  const nb::handle callable = Find(name);
  if (callable.is_none()) return;
  target = [callable](std::string_view text) {
    const nb::gil_scoped_acquire acquired;
    callable(StrOf(Printable(text)));
  };
}

nb::object Keywords::Find(const char* name) const {
  return all_.contains(name) ? nb::object(all_[name]) : nb::none();
}

size_t Keywords::IndexOf(const char* name, const std::vector<std::string>& words) const {
  std::string word;
  Read(name, word);
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) Raise(Invalid(name, ": '", word, "' is not one of ", absl::StrJoin(words, ", ")));
  return found - words.begin();
}

void Keywords::Refuse(const char* name) const {
  throw nb::type_error(absl::StrCat("'", name, "' cannot be ", nb::repr(Find(name)).c_str()).c_str());
}

}  // namespace onnxopt::python
