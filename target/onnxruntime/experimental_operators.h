// The experimental operators that opset 10 removed, in terms of those that it has.
#pragma once

#include "graph/patch.h"

namespace onnxopt {

// Whether raising the node to this opset passes its removal.
bool IsRemovedBy(const Node& node, int opset);
absl::Status ReplaceRemovedOperator(const Node& node, Patch& patch);

}  // namespace onnxopt
