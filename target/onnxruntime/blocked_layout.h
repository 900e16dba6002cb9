// Spellings that let convolutions reach ONNX Runtime's blocked layout of channels, and stay there.
#pragma once

#include "graph/builder.h"

namespace onnxopt {

// Null where there is none for this node.
Value* ForBlockedLayout(const Node& node, Builder& builder);

}  // namespace onnxopt
