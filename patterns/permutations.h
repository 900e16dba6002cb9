// Permutations of axes, as Transpose takes them.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>

#include "graph/tensor.h"

namespace onnxopt {

// 0, 1, ... up to but not including `count`.
inline Ints FirstAxes(int64_t count) {
  Ints axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// The elements at these places. Of two permutations it gives the one that does `sequence` and then `perm`.
template <typename Sequence>
Sequence Permuted(const Sequence& sequence, const Ints& perm) {
  Sequence result;
  for (const int64_t place : perm) result.push_back(sequence[place]);
  return result;
}

inline Ints Inverse(const Ints& perm) {
  Ints inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

// Whether at most one axis moves, and the others keep their order.
inline bool MovesOneAxis(const Ints& perm) {
  size_t first = 0, last = perm.size();
  while (first < last && perm[first] == first) ++first;
  while (first < last && perm[last - 1] == last - 1) --last;
  const auto moved = std::span(perm).subspan(first, last - first);
  return moved.empty() || std::ranges::is_sorted(moved.subspan(1)) ||
         std::ranges::is_sorted(moved.first(moved.size() - 1));
}

}  // namespace onnxopt
