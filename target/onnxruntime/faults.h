// The valid nodes that ONNX Runtime's kernels refuse, or compute in another way than the specification.
#pragma once

#include "graph/graph.h"

namespace onnxopt {

// From this opset on, it runs ONNX's body of Attention and not its own kernel. The body places a causal mask
// elsewhere, and lets through what padding hid.
inline constexpr int kAttentionByBody = 25;

// For Target::objection and Target::is_inexact.
std::string_view KernelFault(const Node& node);
bool IsInexactKernel(const Node& node);

}  // namespace onnxopt
