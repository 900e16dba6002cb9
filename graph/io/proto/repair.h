// Mends what ONNX forbids but ONNX Runtime runs, so that the model means what it means there.
#pragma once

#include "graph/io/proto/proto_fwd.h"

namespace onnxopt::io {

// docs/files.md lists the repairs. A valid model stays as it is.
void Repair(onnx::ModelProto& model);

}  // namespace onnxopt::io
