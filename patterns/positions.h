// Index tensors that count upward in steps of one, and the Slice bounds that do their work.
#pragma once

#include <limits>
#include <optional>

#include "graph/graph.h"

namespace onnxopt {

inline constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

// Each element is `first` plus its index along `axis`.
struct Positions {
  Dim first;
  std::optional<int> axis;  // null where all elements are `first`
};
std::optional<Positions> PositionsOf(const Value* indices);

// A constant start or end for Slice that stands for this position at every size of the axis.
std::optional<int64_t> ConstantBound(const Dim& position, const Dim& size);

}  // namespace onnxopt
