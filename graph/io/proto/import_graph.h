// From the messages of a graph or a function's body to nodes and values.
#pragma once

#include <string>
#include <vector>

#include "graph/io/proto/tensor_proto.h"
#include "graph/model.h"

namespace onnxopt::io {

struct ImportContext {
  const std::vector<OpsetImport>& opsets;
  const TensorSource& tensors;
  // Below IR version 4, every initializer had to be listed as an input too.
  bool initializers_are_constants = false;
};

// These clear what they have read from the message.
absl::Status ImportGraph(onnx::GraphProto& proto, const ImportContext& context, Graph& graph);
absl::Status ImportBody(onnx::FunctionProto& proto, const ImportContext& context, Graph& body);
// An attribute that holds graphs becomes opaque.
absl::StatusOr<Attribute> ImportAttribute(onnx::AttributeProto& proto, const TensorSource& tensors);

inline std::string CanonicalDomain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

}  // namespace onnxopt::io
