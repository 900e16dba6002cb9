#include "runtime/ops/call.h"

#include "graph/node_arguments.h"

namespace onnxopt::runtime {

Array Call::input(size_t index) const {
  const Tensor* tensor = index < inputs_.size() ? inputs_[index].tensor() : nullptr;
  if (!tensor) {
    return Array(engine_).Fail(Invalid("input ", index, has_input(index) ? " is a sequence" : " is missing"));
  }
  Array array(engine_, *tensor);
  if (tensor->type() == half_type_) return array.AtLeastFloat32();
  return array;
}

Array Call::InputOr(size_t index, DataType type, double fallback) const {
  return has_input(index) ? input(index) : Scalar(engine_, type, fallback);
}

std::vector<Array> Call::AllInputs(size_t first) const {
  std::vector<Array> arrays;
  for (size_t i = first; i < inputs_.size(); ++i) arrays.push_back(input(i));
  return arrays;
}

absl::StatusOr<int64_t> Call::IntInput(size_t index, int64_t fallback) const {
  return has_input(index) ? ReadInt(input(index)) : fallback;
}

absl::StatusOr<std::optional<Ints>> Call::IntsInput(size_t index, std::string_view attribute) const {
  if (has_input(index)) return ReadInts(input(index));
  return Has(attribute) ? std::optional(IntList(attribute)) : std::nullopt;
}

template <typename T>
const T* Call::Find(std::string_view name) const {
  const T* value = node_.attributes.Get<T>(name);
  if (!value && Has(name)) engine_.Note(Invalid("attribute '", name, "' is of the wrong kind"));
  return value;
}

int64_t Call::Int(std::string_view name, std::optional<int64_t> fallback) const {
  if (const auto* value = Find<int64_t>(name)) return *value;
  if (!fallback) engine_.Note(Invalid("attribute '", name, "' is missing"));
  return fallback.value_or(0);
}

double Call::Float(std::string_view name, float fallback) const {
  const auto* value = Find<float>(name);
  return value ? *value : fallback;
}

Ints Call::IntList(std::string_view name, const Ints& fallback) const {
  const auto* value = Find<Ints>(name);
  return value ? *value : fallback;
}

std::vector<float> Call::FloatList(std::string_view name) const {
  const auto* value = Find<std::vector<float>>(name);
  return value ? *value : std::vector<float>();
}

std::vector<std::string> Call::StringList(std::string_view name) const {
  const auto* value = Find<std::vector<std::string>>(name);
  return value ? *value : std::vector<std::string>();
}

std::string_view Call::Choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  if (const auto* value = Find<std::string>(name)) {
    if (const auto* found = std::ranges::find(choices, *value); found != choices.end()) return *found;
    engine_.Note(Unsupported(name, " '", *value, "' is unknown"));
  }
  return *choices.begin();
}

DataType Call::TypeAttribute(std::string_view name, DataType fallback) const {
  const int64_t code = Int(name, 0);
  const DataType type = code == 0 ? fallback : static_cast<DataType>(std::clamp<int64_t>(code, 0, INT32_MAX));
  if (ElementBytes(type) == 0) engine_.Note(Unsupported("'", name, "' names no known element type"));
  return engine_.Effective(type);
}

absl::StatusOr<int> Call::Axis(int rank, std::optional<int64_t> fallback) const {
  return NormalizeAxis(Int("axis", fallback), rank);
}

absl::StatusOr<const Graph*> Call::Subgraph(std::string_view name) const {
  if (const Graph* graph = node_.subgraph(name)) return graph;
  return Invalid("attribute '", name, "' is missing");
}

absl::Status Call::Return(const Array& output) {
  if (!wants_output(outputs_.size())) return Return(Datum());
  const bool rounds = half_type_ != DataType::kUndefined && output.type() == DataType::kFloat;
  return Return(rounds ? output.Cast(half_type_).ToTensor() : output.ToTensor());
}

absl::Status Call::Return(Datum output) {
  outputs_.push_back(std::move(output));
  return engine_.status();
}

absl::Status Call::ReturnAll(std::span<const Array> outputs) {
  for (const Array& output : outputs) ABSL_RETURN_IF_ERROR(Return(output));
  return engine_.status();
}

absl::Status Call::ComputeInFloat32() {
  const Tensor* first = nullptr;
  for (const Datum& input : inputs_) {
    const Tensor* tensor = input.tensor();
    if (!tensor || !IsFloat(tensor->type())) continue;
    if (!first) first = tensor;
    if (tensor->type() != first->type()) {
      return Invalid(Describe(*first), " and ", Describe(*tensor), " differ in type");
    }
  }
  if (first && BitsOf(first->type()) == 16) half_type_ = first->type();
  return absl::OkStatus();
}

absl::Status RequireShape(std::string_view name, const Array& array, const Ints& shape) {
  const auto fits = [](int64_t size, int64_t wanted) { return wanted == -1 || size == wanted; };
  if (std::ranges::equal(array.shape(), shape, fits)) return array.engine().status();
  return Invalid(name, " is ", Describe(array), ", but its shape must be ", Spell(shape));
}

absl::Status RequireFloat(const Array& array) {
  if (IsFloat(array.type())) return array.engine().status();
  return Unsupported("cannot compute this on ", NameOf(array.type()));
}

}  // namespace onnxopt::runtime
