#include "runtime/shapes.h"

#include <numeric>

#include "absl/strings/str_join.h"

namespace onnxopt::runtime {

std::string Spell(const Ints& shape) { return absl::StrCat("[", absl::StrJoin(shape, ","), "]"); }

Ints Part(const Ints& shape, int from, int to) {
  to = std::clamp(to, 0, static_cast<int>(shape.size()));
  return Ints(shape.begin() + std::clamp(from, 0, to), shape.begin() + to);
}

int64_t CountOf(const Ints& shape, int from, int to) { return ElementCount(Part(shape, from, to)); }

Ints Join(std::initializer_list<Ints> parts) {
  Ints whole;
  for (const Ints& part : parts) whole.insert(whole.end(), part.begin(), part.end());
  return whole;
}

Ints Replaced(const Ints& shape, int axis, const Ints& sizes) {
  return Join({Part(shape, 0, axis), sizes, Part(shape, axis + 1)});
}

Ints AxisRange(int from, int to) {
  Ints axes(std::max(to - from, 0));
  std::iota(axes.begin(), axes.end(), from);
  return axes;
}

bool Advance(Ints& index, const Ints& shape) {
  for (size_t i = std::min(index.size(), shape.size()); i-- > 0; index[i] = 0) {
    if (++index[i] < shape[i]) return true;
  }
  return false;
}

absl::StatusOr<Ints> BroadcastShapes(const Ints& a, const Ints& b) {
  const Ints& shorter = a.size() < b.size() ? a : b;
  Ints shape = a.size() < b.size() ? b : a;
  auto size = shape.end() - std::ssize(shorter);
  for (int64_t other : shorter) {
    if (*size == 1) *size = other;
    if (*size++ != other && other != 1) {
      return Invalid("shapes ", Spell(a), " and ", Spell(b), " do not broadcast");
    }
  }
  return shape;
}

absl::StatusOr<int64_t> ResolveIndex(int64_t index, int64_t size) {
  if (index < -size || index >= size) return Invalid("index ", index, " is out of range for size ", size);
  return index < 0 ? index + size : index;
}

}  // namespace onnxopt::runtime
