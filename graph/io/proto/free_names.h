// Which names a serialized graph defines, and which it takes from outside.
#pragma once

#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "onnx/onnx_pb.h"

namespace onnxopt::io {

using NameVisitor = absl::FunctionRef<void(std::string_view)>;

// Not counting its subgraphs.
inline absl::flat_hash_set<std::string_view> DefinedNames(const onnx::GraphProto& graph) {
  absl::flat_hash_set<std::string_view> names;
  for (const auto& input : graph.input()) names.insert(input.name());
  for (const auto& initializer : graph.initializer()) names.insert(initializer.name());
  for (const auto& sparse : graph.sparse_initializer()) names.insert(sparse.values().name());
  for (const auto& node : graph.node()) names.insert(node.output().begin(), node.output().end());
  names.erase("");
  return names;
}

inline void ForEachFreeName(const onnx::GraphProto& graph, NameVisitor visit);

// Its inputs, and what its subgraphs capture. A name may come more than once.
inline void ForEachNameRead(const onnx::NodeProto& node, NameVisitor visit) {
  for (const std::string& name : node.input()) {
    if (!name.empty()) visit(name);
  }
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_g()) ForEachFreeName(attribute.g(), visit);
    for (const auto& graph : attribute.graphs()) ForEachFreeName(graph, visit);
  }
}

inline void ForEachFreeName(const onnx::GraphProto& graph, NameVisitor visit) {
  const absl::flat_hash_set<std::string_view> defined = DefinedNames(graph);
  const auto visit_if_free = [&](std::string_view name) {
    if (!defined.contains(name)) visit(name);
  };
  for (const auto& node : graph.node()) ForEachNameRead(node, visit_if_free);
  for (const auto& output : graph.output()) visit_if_free(output.name());
}

}  // namespace onnxopt::io
