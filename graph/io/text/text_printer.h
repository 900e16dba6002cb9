// Prints ONNX's text form. libonnx's own printer rounds numbers and leaves some types out.
#pragma once

#include <string>

#include "graph/io/proto/proto_fwd.h"
#include "graph/status.h"

namespace onnxopt::io {

// Tensors must hold typed data or be external. Fails where the grammar cannot say what the model computes,
// and leaves out what else it has no place for.
absl::StatusOr<std::string> PrintModelProto(const onnx::ModelProto& model);

}  // namespace onnxopt::io
