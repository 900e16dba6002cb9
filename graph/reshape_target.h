// Constant targets for Reshape that stay right at every dynamic size.
#pragma once

#include <optional>

#include "graph/dim.h"
#include "graph/tensor.h"

namespace onnxopt {

// A target of sizes, 0 and -1 that turns `from` into `to` without `allowzero`. There is none where a dynamic
// size changes its axis beside another that may be 0: -1 cannot be worked out then.
std::optional<Ints> ConstantReshapeTarget(const Shape& from, const Shape& to);

// The axes of `longer`, all of size 1, without which it equals `shorter`. Null where there are no such.
std::optional<Ints> ExtraUnitAxes(const Shape& longer, const Shape& shorter);

}  // namespace onnxopt
