// From the IR to ONNX's messages.
#pragma once

#include <functional>
#include <string>

#include "graph/io/files/content.h"
#include "graph/io/proto/proto_fwd.h"
#include "graph/model.h"

namespace onnxopt::io {

// Sets the elements of a tensor of numbers that stays inside the model.
using WeightWriter = std::function<absl::Status(const Weight&, onnx::TensorProto&)>;

// Unless `data_location` is empty, large weights are added to `encoded.data`, the file of that name. Sets
// `encoded.warnings`, and leaves `encoded.model` to the caller.
absl::Status ExportModel(const Model& model, const WeightWriter& write, const std::string& data_location,
                         onnx::ModelProto& proto, EncodedModel& encoded);
// Takes values without names too.
absl::Status ExportNode(const Node& node, const WeightWriter& write, onnx::NodeProto& proto);

// The binary form, of any size.
absl::StatusOr<EncodedModel> EncodeBinary(const Model& model, const std::string& data_location);

}  // namespace onnxopt::io
