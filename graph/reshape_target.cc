#include "graph/reshape_target.h"

namespace onnxopt {

std::optional<Ints> ConstantReshapeTarget(const Shape& from, const Shape& to) {
  Ints target;
  int inferred = 0;
  bool others_positive = true;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis].is_constant() && to[axis] != 0) {
      target.push_back(*to[axis].constant());
    } else if (axis < from.size() && from[axis] == to[axis]) {
      target.push_back(0);
      others_positive &= to[axis].lower_bound() > 0;
    } else {
      target.push_back(-1);
      ++inferred;
    }
  }
  if (inferred > 1 || (inferred == 1 && !others_positive)) return std::nullopt;
  return target;
}

std::optional<Ints> ExtraUnitAxes(const Shape& longer, const Shape& shorter) {
  Ints axes;
  size_t matched = 0;
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (matched < shorter.size() && longer[axis] == shorter[matched]) {
      ++matched;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return matched == shorter.size() ? std::optional(axes) : std::nullopt;
}

}  // namespace onnxopt
