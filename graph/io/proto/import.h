// From ONNX's messages to the IR. Each function takes its message apart: what is left of it is unmodelled.
#pragma once

#include <memory>

#include "graph/io/proto/skeleton.h"
#include "graph/io/proto/tensor_proto.h"
#include "graph/model.h"

namespace onnxopt::io {

absl::StatusOr<Model> ImportModel(onnx::ModelProto& proto, const TensorSource& source);
absl::StatusOr<Model> ImportSkeleton(const Skeleton& skeleton, ExternalData* external);
absl::StatusOr<std::shared_ptr<Function>> ImportFunction(onnx::FunctionProto& proto,
                                                         const TensorSource& source);

}  // namespace onnxopt::io
