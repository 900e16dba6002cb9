// Gives a value another shape with the fewest nodes, and reads its sizes.
#pragma once

#include "graph/builder.h"

namespace onnxopt {

// `x` itself, or a Reshape with a constant target, a Squeeze, an Unsqueeze or a Flatten. Null, with nothing
// built, where none is right at every size. The caller knows that the sizes in `nonzero` are not 0.
Value* ReshapeTo(Builder& builder, Value* x, const Shape& wanted, std::span<const Dim> nonzero = {});

// The value, or an earlier one with the same elements in the same order, in this shape. It adds a Reshape
// where a constant target will do, taking sizes to be above 0 if `never_empty`. Otherwise null.
Value* ViewAs(Builder& builder, Value* value, const Shape& shape, bool never_empty);
Value* SwapLastAxes(Builder& builder, Value* x);

// The size of an axis as a vector of one element, read as early in the graph as it is known.
Value* SizeOfAxis(Builder& builder, Value* value, int axis);
// The sizes that cannot be 0 where this node runs: those beside a -1 in a Reshape's target,
// unless it has `allowzero`, with which newer runtimes take a 0 there.
Shape NonzeroSizesAt(const Node& node);

}  // namespace onnxopt
