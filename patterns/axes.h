// Questions about the shapes of values, and the axes that a node works on.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace onnxopt {

// Whether both shapes are known, and equal in every run.
bool HaveSameShape(const Value& a, const Value& b);
bool HasOneElement(const Value& value);
inline bool MayBeZero(const Dim& size) { return size.lower_bound() < 1; }
// Whether broadcasting `size` against `full` always gives `full`, inside this graph.
bool BroadcastsInto(const Dim& size, const Dim& full, const Graph& graph);

// The node's `axis` attribute, counted from the front of its first input.
std::optional<int> AxisOf(const Node& node, int64_t fallback = 0);
// A reduction's axes, sorted and counted from the front. Null where they are unknown or not listed.
std::optional<Ints> ReducedAxes(const Node& reduction);
// Likewise, and null too unless they stay, with size 1.
std::optional<Ints> KeptAxes(const Node& reduction);

// The axis of its input that a Transpose or a reshaping node keeps whole as this axis of its result. Null for
// any other node, and where the axis is cut or merged.
std::optional<int> AxisBefore(const Node& node, int axis);

// Null unless the node is a Transpose of this rank. Takes null.
std::optional<Ints> PermutationOfRank(const Node* node, size_t rank);
// The permutation that swaps the last two axes and no others.
Ints SwapOfRank(size_t rank);
// The input of such a Transpose, if one computes the value.
Value* BeforeSwap(const Value* value);

}  // namespace onnxopt
