// Arguments that ONNX passes as an attribute in some opsets and as an input in others.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace onnxopt {

// The value's elements, where inference knows them all.
std::optional<Ints> KnownInts(const Value* value);
// The attribute or else the input: empty where both are left out, null where only a run can tell.
std::optional<Ints> IntsArgument(const Node& node, std::string_view attribute, int input);

absl::StatusOr<int> NormalizeAxis(int64_t axis, size_t rank);
// Also fails on an axis that repeats.
absl::StatusOr<Ints> NormalizeAxes(Ints axes, size_t rank);

// A Transpose's permutation. Null where it is the default and the rank is unknown, or it is not valid.
std::optional<Ints> PermutationOf(const Node& transpose);

struct SliceRange {
  int axis;  // not negative
  Dim start, end;
  int64_t step;

  // The first position and the number of positions on an axis of this size, where they can be expressed.
  std::optional<std::pair<Dim, Dim>> Resolve(const Dim& size) const;
};
// Null unless the rank, the axes and the steps are known, and the bounds have known contents.
std::optional<std::vector<SliceRange>> SliceRangesOf(const Node& slice);

}  // namespace onnxopt
