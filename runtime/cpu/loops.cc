#include "runtime/cpu/loops.h"

namespace onnxopt::runtime::cpu {

Loops::Loops(std::span<const int64_t> shape, std::initializer_list<std::span<const int64_t>> strides) {
  Axis* last = nullptr;
  for (size_t i = shape.size(); i-- > 0;) {
    if (shape[i] == 1) continue;
    Axis axis{shape[i]};
    std::ranges::transform(strides, axis.step.begin(), [i](auto operand) { return operand[i]; });
    count_ *= axis.size;
    if (!last) {
      last = &(row_ = axis);
    } else if (Advanced({}, *last, last->size) == axis.step) {
      last->size *= axis.size;
    } else {
      last = &outer_.emplace_back(axis);
    }
  }
}

Offsets Loops::At(int64_t position) const {
  Offsets at = Advanced({}, row_, position % row_.size);
  position /= row_.size;
  for (const Axis& axis : outer_) {
    at = Advanced(at, axis, position % axis.size);
    position /= axis.size;
  }
  return at;
}

}  // namespace onnxopt::runtime::cpu
