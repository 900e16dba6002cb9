// The operators whose arguments or meaning change from one opset to a later one, from opset 7 on. libonnx's
// converter sees neither symbolic shapes nor local functions, and takes some of these changes for none.
#pragma once

#include "graph/patch.h"

namespace onnxopt {

bool ChangesForm(const Node& node, int opset);
// Builds the node again for the patch's opset.
absl::Status Restate(const Node& node, Patch& patch);

}  // namespace onnxopt
