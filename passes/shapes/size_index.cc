#include "passes/shapes/size_index.h"

namespace onnxopt {

bool SizeIndex::IsUsable(const Value* value) const {
  return value && scope_.contains(value->graph()) && !(value->producer() && value->producer()->is_erased());
}

void SizeIndex::AddRuns(Runs& runs, Value& value, std::span<const Dim> dims) {
  if (dims.size() > kMaxLength) return;
  for (int64_t first = 0; first < std::ssize(dims); ++first) {
    bool is_dynamic = false;
    for (int64_t last = first; last < std::ssize(dims); ++last) {
      is_dynamic |= !dims[last].is_constant();
      if (!is_dynamic) continue;
      Place& place = runs[Shape(dims.begin() + first, dims.begin() + last + 1)];
      if (!IsUsable(place.value)) place = {&value, first};
    }
  }
}

void SizeIndex::AddContents(Value& value) {
  const Type& type = value.type;
  if (!type.shape || !type.contents || ConstantsOf(*type.contents)) return;
  Value*& known = values_[{type.element, *type.shape, *type.contents}];
  if (IsUsable(known)) return;
  known = &value;
  if (type.element == DataType::kInt64 && value.rank() == 1) AddRuns(elements_, value, *type.contents);
}

void SizeIndex::AddAxes(Value& tensor) {
  if (tensor.type.is_tensor() && tensor.type.shape) AddRuns(axes_, tensor, *tensor.type.shape);
}

Value* SizeIndex::Find(const Type& type) const {
  const auto found = values_.find(std::tuple(type.element, *type.shape, *type.contents));
  return found != values_.end() && IsUsable(found->second) ? found->second : nullptr;
}

SizeIndex::Place SizeIndex::Find(const Runs& runs, std::span<const Dim> run) const {
  const auto found = runs.find(Shape(run.begin(), run.end()));
  return found != runs.end() && IsUsable(found->second.value) ? found->second : Place();
}

}  // namespace onnxopt
