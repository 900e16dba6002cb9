// Between TensorProto and Weight.
#pragma once

#include <span>
#include <string>
#include <utility>

#include "graph/io/files/external_data.h"
#include "graph/io/proto/proto_fwd.h"
#include "graph/weight.h"

namespace onnxopt::io {

// Where a tensor's bytes lie when they are not in its message.
struct TensorSource {
  std::span<const SharedBytes> raw_data;  // by ticket, for a tensor of a skeleton
  ExternalData* external = nullptr;
};

absl::StatusOr<Weight> ReadWeight(const onnx::TensorProto& proto, const TensorSource& source);
// Leaves only what a Weight does not model, such as the name.
void ClearWeight(onnx::TensorProto& proto);
// Moves external data into the message, for a tensor that is kept serialized.
absl::Status EmbedExternalData(onnx::TensorProto& proto, ExternalData* external);
absl::Status EmbedExternalData(onnx::SparseTensorProto& proto, ExternalData* external);
// Checks it at once, but makes it dense only when it is loaded.
absl::StatusOr<Weight> ReadSparseWeight(const onnx::SparseTensorProto& proto);
// A serialized TensorProto's name and tensor.
absl::StatusOr<std::pair<std::string, Tensor>> ParseTensor(std::string_view bytes, ExternalData* external);

// Each of these sets the elements alone; the first two take no strings.
absl::Status WriteRawData(const Weight& weight, onnx::TensorProto& proto);
// As the text parser would fill float_data and its kin. It reads every NaN as the plain one, so where there
// is another, raw_data is set too.
absl::Status WriteTypedData(const Weight& weight, onnx::TensorProto& proto);
absl::Status WriteStrings(const Weight& weight, onnx::TensorProto& proto);

}  // namespace onnxopt::io
