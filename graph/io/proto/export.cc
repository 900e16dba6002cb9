#include "graph/io/proto/export.h"

#include "graph/io/limits.h"
#include "graph/io/proto/free_names.h"
#include "graph/io/proto/skeleton.h"
#include "graph/io/proto/tensor_proto.h"
#include "graph/io/proto/type_proto.h"

namespace onnxopt::io {
namespace {

using google::protobuf::erase_if;
using onnx::AttributeProto;
template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

// Smaller weights stay in the model, where other tools' shape inference can read them.
constexpr int64_t kExternalBytes = 1024;
// A page, so that runtimes can map each weight.
constexpr int64_t kExternalAlignment = 4096;

template <typename Message>
absl::Status Restore(const std::string& serialized, Message& proto) {
  if (serialized.empty() || proto.MergeFromString(serialized)) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("the unmodelled fields of a ", proto.GetTypeName(), " are damaged"));
}

void WriteOpsets(const std::vector<OpsetImport>& opsets, Repeated<onnx::OperatorSetIdProto>& protos) {
  for (const OpsetImport& opset : opsets) {
    onnx::OperatorSetIdProto& proto = *protos.Add();
    proto.set_domain(opset.domain);
    proto.set_version(opset.version);
  }
}

bool SaysAnything(const std::optional<Declaration>& declared) {
  return declared && (declared->element != DataType::kUndefined || !declared->serialized.empty());
}

absl::Status WriteInfo(const std::string& name, const Declaration& declaration, onnx::ValueInfoProto& proto) {
  ABSL_RETURN_IF_ERROR(Restore(declaration.serialized, proto));
  proto.set_name(name);
  WriteType(declaration, *proto.mutable_type());
  if (proto.type().ByteSizeLong() == 0) proto.clear_type();
  return absl::OkStatus();
}

absl::Status WriteEnd(const Value& value, onnx::ValueInfoProto& proto) {
  if (value.graph()->owner() ? value.declared.has_value() : SaysAnything(value.declared)) {
    return WriteInfo(value.name, *value.declared, proto);
  }
  if (value.type.element == DataType::kUndefined && value.weight) {
    return WriteInfo(value.name, DeclarationOf({value.weight->type(), DimsOf(value.weight->shape())}), proto);
  }
  return WriteInfo(value.name, DeclarationOf(value.type), proto);
}

// A function's inputs and outputs have no other place for their types, so there they count too.
absl::Status WriteValueInfos(const Graph& graph, bool with_ends, Repeated<onnx::ValueInfoProto>& protos) {
  absl::Status status;
  const auto add = [&](const Value* value) {
    if (value && SaysAnything(value->declared) && (with_ends || !(value->is_input() || value->is_output()))) {
      status.Update(WriteInfo(value->name, *value->declared, *protos.Add()));
    }
  };
  std::ranges::for_each(graph.inputs(), add);
  for (const Value& initializer : graph.initializers()) add(&initializer);
  for (const Node& node : graph.nodes()) std::ranges::for_each(node.outputs(), add);
  return status;
}

// Whether the training graphs and bindings still fit the names of the model's graph.
bool Fits(const onnx::TrainingInfoProto& training, const absl::flat_hash_set<std::string_view>& names) {
  const absl::flat_hash_set<std::string_view> own = DefinedNames(training.algorithm());
  bool fits = std::ranges::none_of(own, [&](std::string_view name) { return names.contains(name); });
  const auto require = [&](std::string_view name) { fits &= names.contains(name) || own.contains(name); };
  ForEachFreeName(training.algorithm(), require);
  for (const auto& binding : training.initialization_binding()) require(binding.key());
  for (const auto& binding : training.update_binding()) {
    require(binding.key());
    require(binding.value());
  }
  return fits;
}

class Exporter {
 public:
  Exporter(const WeightWriter& write, std::string data_location, EncodedModel& encoded)
      : write_(write), data_location_(std::move(data_location)), encoded_(encoded) {}

  absl::Status Export(const Model& model, onnx::ModelProto& proto) {
    ABSL_RETURN_IF_ERROR(Restore(model.unmodelled, proto));
    proto.set_ir_version(model.ir_version);
    WriteOpsets(model.opsets, *proto.mutable_opset_import());
    ABSL_RETURN_IF_ERROR(Export(*model.graph, *proto.mutable_graph()));
    for (const auto& function : model.functions)
      ABSL_RETURN_IF_ERROR(Export(*function, *proto.add_functions()));
    if (nameless_) {
      return absl::InternalError(absl::StrCat(Describe(*nameless_), " has a value without a name"));
    }
    if (!proto.training_info().empty()) {
      const absl::flat_hash_set<std::string_view> names = DefinedNames(proto.graph());
      if (!std::ranges::all_of(proto.training_info(), [&](const auto& step) { return Fits(step, names); })) {
        proto.clear_training_info();
        encoded_.warnings.push_back("training_info is left out: it names values that have been rewritten");
      }
    }
    if (stale_annotations_ > 0) {
      encoded_.warnings.push_back(
          absl::StrCat("quantization or sharding annotations are left out where their "
                       "values have been rewritten: ",
                       stale_annotations_, " in all"));
    }
    return absl::OkStatus();
  }

  absl::Status Export(const Node& node, onnx::NodeProto& proto) {
    ABSL_RETURN_IF_ERROR(Restore(node.unmodelled, proto));
    // These are the unmodelled fields of attributes that hold graphs.
    const std::vector<AttributeProto> remarks(proto.attribute().begin(), proto.attribute().end());
    proto.clear_attribute();
    proto.set_op_type(node.op);
    if (!node.name.empty()) proto.set_name(node.name);
    if (!node.domain.empty()) proto.set_domain(node.domain);
    if (!node.overload.empty()) proto.set_overload(node.overload);
    const auto name_of = [&](const Value* value) -> std::string_view {
      if (value && value->name.empty()) nameless_ = &node;
      return value ? std::string_view(value->name) : "";
    };
    for (const Value* input : node.inputs()) proto.add_input(name_of(input));
    for (const Value* output : node.outputs()) proto.add_output(name_of(output));
    for (const Attribute& attribute : node.attributes) {
      ABSL_RETURN_IF_ERROR(Export(attribute, node.Is("Constant"), *proto.add_attribute()));
    }
    AttributeProto* holder = nullptr;
    for (const Subgraph& subgraph : node.subgraphs()) {
      if (!holder || holder->name() != subgraph.attribute) {
        holder = proto.add_attribute();
        const auto remark = std::ranges::find(remarks, subgraph.attribute, &AttributeProto::name);
        if (remark != remarks.end()) *holder = *remark;
        holder->set_name(subgraph.attribute);
        holder->set_type(subgraph.in_list ? AttributeProto::GRAPHS : AttributeProto::GRAPH);
      }
      ABSL_RETURN_IF_ERROR(
          Export(*subgraph.graph, subgraph.in_list ? *holder->add_graphs() : *holder->mutable_g()));
    }
    for (auto& configuration : *proto.mutable_device_configurations()) {
      stale_annotations_ += erase_if(*configuration.mutable_sharding_spec(), [&](const auto& spec) {
        return std::ranges::count(proto.input(), spec.tensor_name()) == 0 &&
               std::ranges::count(proto.output(), spec.tensor_name()) == 0;
      });
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Export(const Weight& weight, bool may_be_external, onnx::TensorProto& proto) {
    proto.set_data_type(static_cast<int32_t>(weight.type()));
    proto.mutable_dims()->Assign(weight.shape().begin(), weight.shape().end());
    if (weight.type() == DataType::kString) return WriteStrings(weight, proto);
    if (data_location_.empty() || !may_be_external || weight.byte_size() < kExternalBytes) {
      return write_(weight, proto);
    }
    Content& data = encoded_.data;
    data.Append(std::string(-data.size() & (kExternalAlignment - 1), '\0'));
    const auto add = [&](std::string_view key, const absl::AlphaNum& value) {
      onnx::StringStringEntryProto& entry = *proto.add_external_data();
      entry.set_key(key);
      entry.set_value(value.Piece());
    };
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    add("location", data_location_);
    add("offset", data.size());
    add("length", weight.byte_size());
    data.AppendWeight(weight);
    return absl::OkStatus();
  }

  absl::Status Export(const Attribute& attribute, bool may_be_external, AttributeProto& proto) {
    ABSL_RETURN_IF_ERROR(Restore(attribute.unmodelled, proto));
    proto.set_name(attribute.name);
    const AttributeValue& value = attribute.value;
    if (const auto* weight = std::get_if<Weight>(&value)) {
      proto.set_type(AttributeProto::TENSOR);
      return Export(*weight, may_be_external, *proto.mutable_t());
    }
    proto.clear_t();
    if (const auto* integer = std::get_if<int64_t>(&value)) {
      proto.set_type(AttributeProto::INT);
      proto.set_i(*integer);
    } else if (const auto* real = std::get_if<float>(&value)) {
      proto.set_type(AttributeProto::FLOAT);
      proto.set_f(*real);
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      proto.set_type(AttributeProto::STRING);
      proto.set_s(*text);
    } else if (const auto* integers = std::get_if<Ints>(&value)) {
      proto.set_type(AttributeProto::INTS);
      proto.mutable_ints()->Assign(integers->begin(), integers->end());
    } else if (const auto* reals = std::get_if<std::vector<float>>(&value)) {
      proto.set_type(AttributeProto::FLOATS);
      proto.mutable_floats()->Assign(reals->begin(), reals->end());
    } else if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) {
      proto.set_type(AttributeProto::STRINGS);
      proto.mutable_strings()->Assign(texts->begin(), texts->end());
    } else if (const auto* reference = std::get_if<AttributeReference>(&value)) {
      if (reference->type != 0) proto.set_type(static_cast<AttributeProto::AttributeType>(reference->type));
      proto.set_ref_attr_name(reference->name);
    } else {
      return Restore(std::get<OpaqueAttribute>(value).serialized, proto);
    }
    return absl::OkStatus();
  }

  absl::Status ExportInitializer(const Value& value, onnx::GraphProto& graph) {
    if (!value.sparse.empty()) {
      onnx::SparseTensorProto& sparse = *graph.add_sparse_initializer();
      ABSL_RETURN_IF_ERROR(Restore(value.sparse, sparse));
      sparse.mutable_values()->set_name(value.name);
      return absl::OkStatus();
    }
    onnx::TensorProto& tensor = *graph.add_initializer();
    ABSL_RETURN_IF_ERROR(Restore(value.unmodelled, tensor));
    tensor.set_name(value.name);
    return Export(*value.weight, /*may_be_external=*/true, tensor);
  }

  absl::Status Export(const Graph& graph, onnx::GraphProto& proto) {
    ABSL_RETURN_IF_ERROR(Restore(graph.unmodelled, proto));
    // ONNX demands a name.
    proto.set_name(graph.name.empty() ? "graph" : graph.name);
    for (const Value* input : graph.inputs()) {
      ABSL_RETURN_IF_ERROR(WriteEnd(*input, *proto.add_input()));
      if (input->weight) {
        ABSL_RETURN_IF_ERROR(ExportInitializer(*input, proto));
      }
    }
    for (const Value& initializer : graph.initializers()) {
      ABSL_RETURN_IF_ERROR(ExportInitializer(initializer, proto));
    }
    for (const Node& node : graph.nodes()) ABSL_RETURN_IF_ERROR(Export(node, *proto.add_node()));
    for (const Value* output : graph.outputs()) ABSL_RETURN_IF_ERROR(WriteEnd(*output, *proto.add_output()));
    if (!proto.quantization_annotation().empty()) DropStaleAnnotations(proto);
    return WriteValueInfos(graph, /*with_ends=*/false, *proto.mutable_value_info());
  }

  void DropStaleAnnotations(onnx::GraphProto& proto) {
    absl::flat_hash_set<std::string_view> names = DefinedNames(proto);
    ForEachFreeName(proto, [&](std::string_view name) { names.insert(name); });
    stale_annotations_ += erase_if(*proto.mutable_quantization_annotation(), [&](const auto& annotation) {
      return !names.contains(annotation.tensor_name()) ||
             std::ranges::any_of(annotation.quant_parameter_tensor_names(),
                                 [&](const auto& entry) { return !names.contains(entry.value()); });
    });
  }

  absl::Status Export(const Function& function, onnx::FunctionProto& proto) {
    ABSL_RETURN_IF_ERROR(Restore(function.unmodelled, proto));
    proto.set_name(function.name);
    proto.set_domain(function.domain);
    if (!function.overload.empty()) proto.set_overload(function.overload);
    WriteOpsets(function.opsets, *proto.mutable_opset_import());
    for (const std::string& name : function.attributes_without_default) proto.add_attribute(name);
    for (const Attribute& fallback : function.defaults) {
      ABSL_RETURN_IF_ERROR(Export(fallback, /*may_be_external=*/false, *proto.add_attribute_proto()));
    }
    const Graph& body = function.body;
    if (!body.initializers().empty()) {
      return absl::InternalError(absl::StrCat("function '", function.name, "' has initializers"));
    }
    for (const Value* input : body.inputs()) proto.add_input(input->name);
    for (const Node& node : body.nodes()) ABSL_RETURN_IF_ERROR(Export(node, *proto.add_node()));
    for (const Value* output : body.outputs()) proto.add_output(output->name);
    return WriteValueInfos(body, /*with_ends=*/true, *proto.mutable_value_info());
  }

  const WeightWriter& write_;
  std::string data_location_;
  EncodedModel& encoded_;
  size_t stale_annotations_ = 0;
  // In a file, an empty name would silently mean that the value is left out.
  const Node* nameless_ = nullptr;
};

}  // namespace

absl::Status ExportModel(const Model& model, const WeightWriter& write, const std::string& data_location,
                         onnx::ModelProto& proto, EncodedModel& encoded) {
  return Exporter(write, data_location, encoded).Export(model, proto);
}

absl::Status ExportNode(const Node& node, const WeightWriter& write, onnx::NodeProto& proto) {
  EncodedModel unused;
  return Exporter(write, "", unused).Export(node, proto);
}

absl::StatusOr<EncodedModel> EncodeBinary(const Model& model, const std::string& data_location) {
  std::vector<Weight> weights;
  const WeightWriter write_ticket = [&](const Weight& weight, onnx::TensorProto& tensor) {
    tensor.set_raw_data(Ticket(weights.size()));
    weights.push_back(weight);
    return absl::OkStatus();
  };
  google::protobuf::Arena arena;
  auto& proto = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  EncodedModel encoded;
  ABSL_RETURN_IF_ERROR(ExportModel(model, write_ticket, data_location, proto, encoded));
  if (proto.ByteSizeLong() > kMaxModelBytes) {
    return OverBudget("the model is larger than 2 GiB, ONNX's limit, even without its weights");
  }
  ABSL_ASSIGN_OR_RETURN(encoded.model, FillInRawData(proto.SerializeAsString(), weights));
  return encoded;
}

}  // namespace onnxopt::io
