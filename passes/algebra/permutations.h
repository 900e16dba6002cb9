// Permutations of axes, as Transpose takes them.
#pragma once

#include <algorithm>

#include "graph/tensor.h"

namespace onnxopt::algebra {

// The one Transpose that does `first` and then `second`.
inline Ints Compose(const Ints& first, Ints second) {
  for (int64_t& axis : second) axis = first[axis];
  return second;
}

inline Ints Inverse(const Ints& perm) {
  Ints inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

// Runtimes are much faster at these than at a general Transpose.
inline bool MovesAtMostOneAxis(const Ints& perm) {
  return perm.empty() || std::ranges::any_of(perm, [&](int64_t moved) {
           Ints others = perm;
           std::erase(others, moved);
           return std::ranges::is_sorted(others);
         });
}

}  // namespace onnxopt::algebra
