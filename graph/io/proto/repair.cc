// ONNX Runtime turns the main graph's Constant nodes and sparse initializers into initializers before it
// checks the model, and keeps one of each name. It is strict in subgraphs and functions, so those stay as
// they are.
#include "graph/io/proto/repair.h"

#include <map>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "graph/io/proto/free_names.h"
#include "graph/io/proto/import_graph.h"
#include "onnx/defs/schema.h"

namespace onnxopt::io {
namespace {

using google::protobuf::erase_if;
using onnx::AttributeProto;
using onnx::TensorProto;

// Of several tensors with one name, ONNX Runtime 1.26 and 1.32 compute with the last. But they first copy
// over it each earlier one that is inline and larger than this.
constexpr int64_t kSmallTensorBytes = 127;

bool IsConstant(const onnx::NodeProto& node) {
  return node.op_type() == "Constant" && CanonicalDomain(node.domain()).empty() && node.output_size() == 1 &&
         !node.attribute().empty();
}

// Makes a number, a string or a list of them into a tensor, which is all that opsets before 12 take.
void SpellAsTensor(AttributeProto& value) {
  TensorProto tensor;
  const auto fill = [&](TensorProto::DataType type, auto& field, bool is_list, const auto& list, auto one) {
    tensor.set_data_type(type);
    if (is_list) tensor.add_dims(list.size());
    if (is_list) field = list;
    if (!is_list) field.Add(std::move(one));
  };
  const AttributeProto::AttributeType type = value.type();
  if (type == AttributeProto::FLOAT || type == AttributeProto::FLOATS) {
    fill(TensorProto::FLOAT, *tensor.mutable_float_data(), type == AttributeProto::FLOATS, value.floats(),
         value.f());
  } else if (type == AttributeProto::INT || type == AttributeProto::INTS) {
    fill(TensorProto::INT64, *tensor.mutable_int64_data(), type == AttributeProto::INTS, value.ints(),
         value.i());
  } else if (type == AttributeProto::STRING || type == AttributeProto::STRINGS) {
    fill(TensorProto::STRING, *tensor.mutable_string_data(), type == AttributeProto::STRINGS, value.strings(),
         value.s());
  } else {
    return;
  }
  value.Clear();
  value.set_name("value");
  value.set_type(AttributeProto::TENSOR);
  *value.mutable_t() = std::move(tensor);
}

// Only a Constant's first attribute counts.
void TrimConstants(onnx::GraphProto& graph, int64_t opset) {
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    if (!IsConstant(node) || !node.attribute(0).name().starts_with("value")) continue;
    node.clear_input();
    node.mutable_attribute()->DeleteSubrange(1, node.attribute_size() - 1);
    if (opset < 12) SpellAsTensor(*node.mutable_attribute(0));
  }
}

// A Constant that shares its name with an input, an initializer or another Constant becomes an initializer.
void LiftClashingConstants(onnx::GraphProto& graph) {
  absl::flat_hash_map<std::string, int> definitions;
  for (const auto& input : graph.input()) ++definitions[input.name()];
  for (const auto& initializer : graph.initializer()) ++definitions[initializer.name()];
  for (const auto& sparse : graph.sparse_initializer()) ++definitions[sparse.values().name()];
  for (const auto& node : graph.node()) {
    if (IsConstant(node)) ++definitions[node.output(0)];
  }
  erase_if(*graph.mutable_node(), [&](const onnx::NodeProto& node) {
    if (!IsConstant(node) || definitions[node.output(0)] == 1) return false;
    AttributeProto value = node.attribute(0);
    SpellAsTensor(value);
    if (value.has_t()) {
      (*graph.add_initializer() = value.t()).set_name(node.output(0));
    } else if (value.has_sparse_tensor()) {
      (*graph.add_sparse_initializer() = value.sparse_tensor()).mutable_values()->set_name(node.output(0));
    }
    return value.has_t() || value.has_sparse_tensor();
  });
}

bool IsLargeAndInline(const TensorProto& tensor) {
  const Ints shape(tensor.dims().begin(), tensor.dims().end());
  return tensor.data_location() != TensorProto::EXTERNAL && tensor.data_type() != TensorProto::STRING &&
         CheckedByteSize(static_cast<DataType>(tensor.data_type()), shape).value_or(0) > kSmallTensorBytes;
}

void KeepOneInitializerOfEachName(onnx::GraphProto& graph) {
  // Null stands for a sparse one, which comes after all others.
  absl::flat_hash_map<std::string, std::vector<const TensorProto*>> by_name;
  for (const TensorProto& tensor : graph.initializer()) by_name[tensor.name()].push_back(&tensor);
  for (const auto& sparse : graph.sparse_initializer()) by_name[sparse.values().name()].push_back(nullptr);
  absl::flat_hash_set<const TensorProto*> kept;
  for (const auto& [name, all] : by_name) {
    const auto copied = std::find_if(all.rbegin() + 1, all.rend(), [](const TensorProto* tensor) {
      return tensor && IsLargeAndInline(*tensor);
    });
    kept.insert(copied == all.rend() ? all.back() : *copied);
  }
  erase_if(*graph.mutable_initializer(), [&](const TensorProto& tensor) { return !kept.contains(&tensor); });
  absl::flat_hash_set<std::string_view> dense;
  for (const TensorProto& tensor : graph.initializer()) dense.insert(tensor.name());
  erase_if(*graph.mutable_sparse_initializer(),
           [&](const onnx::SparseTensorProto& sparse) { return dense.contains(sparse.values().name()); });
}

bool HoldsNothing(const TensorProto& tensor) {
  return tensor.data_location() != TensorProto::EXTERNAL && tensor.raw_data().empty() &&
         tensor.float_data().empty() && tensor.double_data().empty() && tensor.int32_data().empty() &&
         tensor.int64_data().empty() && tensor.uint64_data().empty() && tensor.string_data().empty();
}

// An initializer that nothing reads may lack its name or its numbers.
void DropBrokenUnusedInitializers(onnx::GraphProto& graph) {
  absl::flat_hash_set<std::string_view> used;
  for (const auto& node : graph.node())
    ForEachNameRead(node, [&](std::string_view name) { used.insert(name); });
  for (const auto& input : graph.input()) used.insert(input.name());
  for (const auto& output : graph.output()) used.insert(output.name());
  erase_if(*graph.mutable_initializer(), [&](const TensorProto& tensor) {
    if (used.contains(tensor.name())) return false;
    return tensor.name().empty() || (HoldsNothing(tensor) && !ReadWeight(tensor, {}).ok());
  });
}

// For each domain that is not imported, the first opset in which all its nodes have their newest meaning.
void FindMissingImports(const onnx::GraphProto& graph, const std::set<std::string>& imported,
                        std::map<std::string, int>& missing) {
  for (const onnx::NodeProto& node : graph.node()) {
    if (const std::string domain = CanonicalDomain(node.domain()); !imported.contains(domain)) {
      const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(node.op_type(), domain);
      missing[domain] = std::max(missing[domain], schema ? schema->since_version() : 1);
    }
    for (const AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) FindMissingImports(attribute.g(), imported, missing);
      for (const onnx::GraphProto& inner : attribute.graphs()) FindMissingImports(inner, imported, missing);
    }
  }
}

void AddMissingImports(onnx::ModelProto& model) {
  std::set<std::string> imported;
  for (const auto& opset : model.opset_import()) imported.insert(CanonicalDomain(opset.domain()));
  // A model without any is older than imports, or is truncated.
  if (imported.empty()) return;
  std::map<std::string, int> missing;
  FindMissingImports(model.graph(), imported, missing);
  for (const auto& [domain, version] : missing) {
    onnx::OperatorSetIdProto& opset = *model.add_opset_import();
    opset.set_domain(domain);
    opset.set_version(version);
  }
}

void KeepLastFunctionOfEachName(onnx::ModelProto& model) {
  const auto key = [](const onnx::FunctionProto& function) {
    return std::tuple(CanonicalDomain(function.domain()), function.name(), function.overload());
  };
  std::map<std::tuple<std::string, std::string, std::string>, const onnx::FunctionProto*> last;
  for (const onnx::FunctionProto& function : model.functions()) last[key(function)] = &function;
  erase_if(*model.mutable_functions(),
           [&](const onnx::FunctionProto& function) { return last[key(function)] != &function; });
}

}  // namespace

void Repair(onnx::ModelProto& model) {
  AddMissingImports(model);
  KeepLastFunctionOfEachName(model);
  int64_t opset = 1;
  for (const auto& imported : model.opset_import()) {
    if (CanonicalDomain(imported.domain()).empty()) opset = imported.version();
  }
  onnx::GraphProto& graph = *model.mutable_graph();
  TrimConstants(graph, opset);
  LiftClashingConstants(graph);
  KeepOneInitializerOfEachName(graph);
  DropBrokenUnusedInitializers(graph);
}

}  // namespace onnxopt::io
