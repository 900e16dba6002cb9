// The operators that ONNX called experimental. libonnx has dropped their schemas, but old models hold them,
// and ONNX Runtime runs them.
#pragma once

#include "runtime/ops/operators.h"

namespace onnxopt::runtime {

// Null unless the node is one of them, at an opset from before it was removed or made standard.
const Operator* FindExperimentalOperator(const Node& node);

}  // namespace onnxopt::runtime
