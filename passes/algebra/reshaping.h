// The one node that gives a value another shape without reading any size at run time.
#pragma once

#include "graph/builder.h"

namespace onnxopt::algebra {

// `x` itself, or a Reshape with a constant target, a Squeeze, an Unsqueeze or a Flatten. Null, with nothing
// built, where none is right at every size. The caller knows that the sizes in `nonzero` are not 0.
Value* ReshapeTo(Builder& builder, Value* x, const Shape& wanted, std::span<const Dim> nonzero = {});

// The sizes that cannot be 0 where this node runs: those beside a -1 in a Reshape's target,
// unless it has `allowzero`, with which newer runtimes take a 0 there.
Shape NonzeroSizesAt(const Node& node);

}  // namespace onnxopt::algebra
