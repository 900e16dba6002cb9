// Spellings that ONNX Runtime runs faster than others that mean the same.
#pragma once

#include "graph/builder.h"

namespace onnxopt {

Value* FasterSpelling(const Node& node, Builder& builder);

}  // namespace onnxopt
