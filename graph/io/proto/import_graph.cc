#include "graph/io/proto/import_graph.h"

#include "absl/container/flat_hash_map.h"
#include "graph/io/limits.h"
#include "graph/io/node_check.h"
#include "graph/io/proto/dependency_order.h"
#include "graph/io/proto/free_names.h"
#include "graph/io/proto/type_proto.h"

namespace onnxopt::io {
namespace {

using onnx::AttributeProto;
template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

std::string DescribeProto(const onnx::NodeProto& proto) {
  Graph scratch;
  Node* node = scratch.AddNode(
      {.op = proto.op_type(), .domain = CanonicalDomain(proto.domain()), .name = proto.name()}, {});
  for (const std::string& name : proto.output()) {
    if (!name.empty()) node->AddOutput(name);
  }
  return Describe(*node);
}

// Some old exporters leave the type out.
AttributeProto::AttributeType TypeOf(const AttributeProto& proto) {
  if (proto.type() != AttributeProto::UNDEFINED) return proto.type();
  if (proto.has_f()) return AttributeProto::FLOAT;
  if (proto.has_i()) return AttributeProto::INT;
  if (proto.has_s()) return AttributeProto::STRING;
  if (proto.has_t()) return AttributeProto::TENSOR;
  if (proto.has_g()) return AttributeProto::GRAPH;
  if (!proto.floats().empty()) return AttributeProto::FLOATS;
  if (!proto.ints().empty()) return AttributeProto::INTS;
  if (!proto.strings().empty()) return AttributeProto::STRINGS;
  if (!proto.graphs().empty()) return AttributeProto::GRAPHS;
  return AttributeProto::UNDEFINED;
}

absl::StatusOr<AttributeValue> ReadValue(AttributeProto& proto, const TensorSource& tensors) {
  if (!proto.ref_attr_name().empty()) return AttributeReference{proto.ref_attr_name(), proto.type()};
  switch (TypeOf(proto)) {
    case AttributeProto::INT:
      return proto.i();
    case AttributeProto::FLOAT:
      return proto.f();
    case AttributeProto::STRING:
      return proto.s();
    case AttributeProto::TENSOR:
      return ReadWeight(proto.t(), tensors);
    case AttributeProto::INTS:
      return Ints(proto.ints().begin(), proto.ints().end());
    case AttributeProto::FLOATS:
      return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case AttributeProto::STRINGS:
      return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
    default:
      break;
  }
  for (auto& tensor : *proto.mutable_tensors()) {
    ABSL_RETURN_IF_ERROR(EmbedExternalData(tensor, tensors.external));
  }
  for (auto& sparse : *proto.mutable_sparse_tensors()) {
    ABSL_RETURN_IF_ERROR(EmbedExternalData(sparse, tensors.external));
  }
  if (proto.has_sparse_tensor()) {
    ABSL_RETURN_IF_ERROR(EmbedExternalData(*proto.mutable_sparse_tensor(), tensors.external));
    ABSL_RETURN_IF_ERROR(ReadSparseWeight(proto.sparse_tensor()).status());
  }
  proto.clear_name();
  proto.clear_t();
  OpaqueAttribute opaque{proto.SerializeAsString()};
  proto.Clear();
  return opaque;
}

void ClearValue(AttributeProto& proto) {
  if (proto.has_t()) ClearWeight(*proto.mutable_t());
  if (proto.has_t() && proto.t().ByteSizeLong() == 0) proto.clear_t();
  if (proto.doc_string().empty()) proto.clear_doc_string();
  proto.clear_name();
  proto.clear_type();
  proto.clear_ref_attr_name();
  proto.clear_i();
  proto.clear_f();
  proto.clear_s();
  proto.clear_g();
  proto.clear_ints();
  proto.clear_floats();
  proto.clear_strings();
  proto.clear_graphs();
}

bool HoldsGraphs(const AttributeProto& proto) {
  return proto.ref_attr_name().empty() &&
         (proto.type() == AttributeProto::GRAPH ||
          (proto.type() == AttributeProto::GRAPHS && !proto.graphs().empty()));
}

// Null where it says nothing but a name.
std::optional<Declaration> ReadDeclaration(const onnx::ValueInfoProto& proto) {
  if (!proto.has_type() && proto.doc_string().empty() && proto.metadata_props().empty() &&
      proto.unknown_fields().empty()) {
    return std::nullopt;
  }
  Declaration declaration = ReadType(proto.type());
  declaration.serialized = proto.SerializeAsString();
  return declaration;
}

// Hands out names for the values of subgraphs, around those of the outermost graph.
class UniqueNames {
 public:
  void Reserve(std::string_view name) { repeats_.try_emplace(name); }
  std::string Take(const std::string& wanted) {
    std::string name = wanted;
    while (!repeats_.try_emplace(name).second) name = absl::StrCat(wanted, "_", ++repeats_[wanted]);
    return name;
  }

 private:
  absl::flat_hash_map<std::string, int> repeats_;
};

// Imports one graph, and is its scope.
class GraphImporter {
 public:
  GraphImporter(const ImportContext& context, UniqueNames& names, Graph& graph,
                const GraphImporter* outer = nullptr)
      : context_(context),
        names_(names),
        graph_(graph),
        outer_(outer),
        depth_(outer ? outer->depth_ + 1 : 0) {}

  absl::Status Import(onnx::GraphProto& proto) {
    if (depth_ > kMaxSubgraphDepth) return NestedTooDeeply();
    ABSL_RETURN_IF_ERROR(ImportInputs(proto));
    ABSL_RETURN_IF_ERROR(ImportInitializers(proto));
    ABSL_RETURN_IF_ERROR(ImportNodes(*proto.mutable_node()));
    Declare(proto.value_info());
    for (const auto& output : proto.output()) {
      ABSL_ASSIGN_OR_RETURN(Value * value, ImportOutput(output.name()));
      if (!value->is_input()) DeclareEnd(output, *value);
    }
    for (auto& annotation : *proto.mutable_quantization_annotation()) {
      FollowRenaming(*annotation.mutable_tensor_name());
      for (auto& entry : *annotation.mutable_quant_parameter_tensor_names()) {
        FollowRenaming(*entry.mutable_value());
      }
    }
    graph_.name = proto.name();
    proto.clear_name();
    proto.clear_node();
    proto.clear_input();
    proto.clear_output();
    proto.clear_value_info();
    proto.clear_initializer();
    proto.clear_sparse_initializer();
    if (proto.doc_string().empty()) proto.clear_doc_string();
    graph_.unmodelled = proto.SerializeAsString();
    return absl::OkStatus();
  }

  absl::Status Import(onnx::FunctionProto& proto) {
    for (const std::string& name : proto.input()) ABSL_RETURN_IF_ERROR(Define(graph_.AddInput(name)));
    ABSL_RETURN_IF_ERROR(ImportNodes(*proto.mutable_node()));
    Declare(proto.value_info());
    for (const std::string& name : proto.output()) ABSL_RETURN_IF_ERROR(ImportOutput(name).status());
    proto.clear_node();
    proto.clear_input();
    proto.clear_output();
    proto.clear_value_info();
    return absl::OkStatus();
  }

 private:
  // The value comes with the name that the file gives it.
  absl::Status Define(Value* value) {
    if (value->name.empty()) return Invalid("an input or initializer has no name");
    if (!values_.try_emplace(value->name, value).second) {
      return Invalid("the value '", value->name, "' is defined twice");
    }
    if (outer_) value->name = names_.Take(value->name);
    return absl::OkStatus();
  }

  Value* FindHere(std::string_view name) const {
    const auto found = values_.find(name);
    return found == values_.end() ? nullptr : found->second;
  }

  Value* Find(std::string_view name) const {
    Value* value = FindHere(name);
    return value || !outer_ ? value : outer_->Find(name);
  }

  void FollowRenaming(std::string& name) const {
    if (const Value* value = Find(name)) name = value->name;
  }

  absl::StatusOr<int> OpsetOf(const std::string& domain) const {
    const auto found = std::ranges::find(context_.opsets, domain, &OpsetImport::domain);
    if (found != context_.opsets.end()) return found->version;
    return Invalid("no opset is imported for its domain '", domain.empty() ? "ai.onnx" : domain, "'");
  }

  void Declare(const Repeated<onnx::ValueInfoProto>& infos) {
    for (const auto& info : infos) {
      Value* value = FindHere(info.name());
      if (value && !value->declared) value->declared = ReadDeclaration(info);
    }
  }

  void DeclareEnd(const onnx::ValueInfoProto& info, Value& value) const {
    if (std::optional<Declaration> declared = ReadDeclaration(info)) value.declared = std::move(declared);
    // The types at a subgraph's ends may change from one trip to the next, so none is made up later.
    if (outer_ && !value.declared) value.declared.emplace();
  }

  absl::Status ImportInputs(const onnx::GraphProto& proto) {
    absl::flat_hash_set<std::string_view> constants;
    if (context_.initializers_are_constants) {
      for (const auto& initializer : proto.initializer()) constants.insert(initializer.name());
    }
    for (const auto& input : proto.input()) {
      if (constants.contains(input.name())) continue;
      Value* value = graph_.AddInput(input.name());
      ABSL_RETURN_IF_ERROR(Define(value));
      DeclareEnd(input, *value);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Value*> AddInitializer(const std::string& name, absl::StatusOr<Weight> weight) {
    if (!weight.ok()) return Within(absl::StrCat("weight '", name, "'"), weight.status());
    if (Value* input = FindHere(name); input && !input->weight) {
      input->weight = *std::move(weight);
      return input;
    }
    Value* value = graph_.AddInitializer(name, *std::move(weight));
    ABSL_RETURN_IF_ERROR(Define(value));
    return value;
  }

  absl::Status ImportInitializers(onnx::GraphProto& proto) {
    for (auto& tensor : *proto.mutable_initializer()) {
      ABSL_ASSIGN_OR_RETURN(Value * value,
                            AddInitializer(tensor.name(), ReadWeight(tensor, context_.tensors)));
      ClearWeight(tensor);
      tensor.clear_name();
      value->unmodelled = tensor.SerializeAsString();
    }
    for (auto& sparse : *proto.mutable_sparse_initializer()) {
      const absl::Status embedded = EmbedExternalData(sparse, context_.tensors.external);
      ABSL_ASSIGN_OR_RETURN(
          Value * value,
          AddInitializer(sparse.values().name(), embedded.ok() ? ReadSparseWeight(sparse) : embedded));
      value->sparse = sparse.SerializeAsString();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<int>> SortNodes(const Repeated<onnx::NodeProto>& nodes) {
    absl::flat_hash_map<std::string_view, int> producers;
    producers.reserve(nodes.size());
    bool has_subgraphs = false;
    for (int i = 0; i < nodes.size(); ++i) {
      for (const std::string& name : nodes[i].output()) {
        if (!name.empty() && (values_.contains(name) || !producers.try_emplace(name, i).second)) {
          return Invalid(DescribeProto(nodes[i]), ": the value '", name, "' is defined twice");
        }
      }
      for (const auto& attribute : nodes[i].attribute()) {
        has_subgraphs |= attribute.has_g() || !attribute.graphs().empty();
      }
    }
    if (!outer_ && has_subgraphs) {
      for (const auto& [name, value] : values_) names_.Reserve(name);
      for (const auto& [name, producer] : producers) names_.Reserve(name);
    }
    std::vector<std::vector<int>> needs(nodes.size());
    for (int i = 0; i < nodes.size(); ++i) {
      ForEachNameRead(nodes[i], [&](std::string_view name) {
        if (const auto found = producers.find(name); found != producers.end())
          needs[i].push_back(found->second);
      });
    }
    DependencyOrder sorted = SortByDependencies(needs);
    if (sorted.on_cycle) {
      return Invalid(DescribeProto(nodes[*sorted.on_cycle]), " is on a cycle: it needs its own result");
    }
    return std::move(sorted.order);
  }

  absl::Status ImportNodes(Repeated<onnx::NodeProto>& nodes) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<int> order, SortNodes(nodes));
    values_.reserve(values_.size() + order.size());
    for (int index : order) {
      const absl::Status status = ImportNode(nodes[index]);
      if (!status.ok()) return Within(DescribeProto(nodes[index]), status);
    }
    return absl::OkStatus();
  }

  absl::Status ImportNode(onnx::NodeProto& proto) {
    Node& node = *graph_.AddNode({.op = proto.op_type(),
                                  .domain = CanonicalDomain(proto.domain()),
                                  .overload = proto.overload(),
                                  .name = proto.name()},
                                 {});
    if (node.op.empty()) return Invalid("it names no operator");
    ABSL_ASSIGN_OR_RETURN(node.opset, OpsetOf(node.domain));
    for (auto& attribute : *proto.mutable_attribute()) attribute.set_type(TypeOf(attribute));
    ABSL_RETURN_IF_ERROR(CheckAgainstSchema(proto, node));
    for (const std::string& name : proto.input()) {
      Value* value = name.empty() ? nullptr : Find(name);
      if (!value && !name.empty()) return Invalid("its input '", name, "' is not defined");
      node.AddInput(value);
    }
    ABSL_RETURN_IF_ERROR(ImportAttributes(*proto.mutable_attribute(), node));
    for (const std::string& name : proto.output()) {
      if (name.empty()) {
        node.SkipOutput();
      } else {
        ABSL_RETURN_IF_ERROR(Define(node.AddOutput(name)));
      }
    }
    for (auto& configuration : *proto.mutable_device_configurations()) {
      for (auto& spec : *configuration.mutable_sharding_spec()) FollowRenaming(*spec.mutable_tensor_name());
    }
    proto.clear_input();
    proto.clear_output();
    proto.clear_name();
    proto.clear_op_type();
    proto.clear_domain();
    proto.clear_overload();
    if (proto.doc_string().empty()) proto.clear_doc_string();
    node.unmodelled = proto.SerializeAsString();
    return absl::OkStatus();
  }

  // Leaves in `protos` only the unmodelled fields of attributes that hold graphs, under their names.
  absl::Status ImportAttributes(Repeated<AttributeProto>& protos, Node& node) {
    int kept = 0;
    for (int i = 0; i < protos.size(); ++i) {
      AttributeProto& proto = protos[i];
      const std::string name = proto.name();
      if (node.attributes.Has(name) || node.subgraph(name)) {
        return Invalid("it has the attribute '", name, "' twice");
      }
      if (!HoldsGraphs(proto)) {
        proto.clear_g();
        proto.clear_graphs();
        ABSL_ASSIGN_OR_RETURN(Attribute attribute, ImportAttribute(proto, context_.tensors));
        node.attributes.Set(std::move(attribute));
        continue;
      }
      const bool in_list = proto.type() == AttributeProto::GRAPHS;
      for (int j = 0; j < (in_list ? proto.graphs_size() : 1); ++j) {
        GraphImporter inner(context_, names_, *node.AddSubgraph(name, in_list), this);
        const absl::Status status = inner.Import(in_list ? *proto.mutable_graphs(j) : *proto.mutable_g());
        if (!status.ok()) return Within(absl::StrCat("in ", name), status);
      }
      ClearValue(proto);
      if (proto.ByteSizeLong() == 0) continue;
      proto.set_name(name);
      protos.SwapElements(i, kept++);
    }
    protos.DeleteSubrange(kept, protos.size() - kept);
    return absl::OkStatus();
  }

  absl::StatusOr<Value*> ImportOutput(const std::string& name) {
    Value* value = Find(name);
    if (!value) return Invalid("the output '", name, "' is not defined");
    if (value->graph() != &graph_) {
      ABSL_ASSIGN_OR_RETURN(const int opset, OpsetOf(""));
      value = graph_.AddNode({.op = "Identity", .opset = opset}, {&value, 1})->AddOutput(names_.Take(name));
    }
    graph_.AddOutput(value);
    return value;
  }

  const ImportContext& context_;
  UniqueNames& names_;
  Graph& graph_;
  const GraphImporter* outer_;
  int depth_;
  absl::flat_hash_map<std::string, Value*> values_;  // by their names in the file
};

}  // namespace

absl::StatusOr<Attribute> ImportAttribute(AttributeProto& proto, const TensorSource& tensors) {
  std::string name = proto.name();
  absl::StatusOr<AttributeValue> value = ReadValue(proto, tensors);
  if (!value.ok()) return Within(absl::StrCat("attribute '", name, "'"), value.status());
  ClearValue(proto);
  return Attribute{std::move(name), *std::move(value), proto.SerializeAsString()};
}

absl::Status ImportGraph(onnx::GraphProto& proto, const ImportContext& context, Graph& graph) {
  UniqueNames names;
  return GraphImporter(context, names, graph).Import(proto);
}

absl::Status ImportBody(onnx::FunctionProto& proto, const ImportContext& context, Graph& body) {
  UniqueNames names;
  return GraphImporter(context, names, body).Import(proto);
}

}  // namespace onnxopt::io
