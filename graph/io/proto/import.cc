#include "graph/io/proto/import.h"

#include "graph/io/proto/call_check.h"
#include "graph/io/proto/import_graph.h"
#include "graph/io/proto/repair.h"
#include "onnx/onnx_pb.h"

namespace onnxopt::io {
namespace {

// Where a domain is imported twice the last one counts, as in ONNX's checker.
absl::StatusOr<std::vector<OpsetImport>> ReadOpsets(
    const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& protos) {
  std::vector<OpsetImport> opsets;
  for (const auto& proto : protos) {
    const std::string domain = CanonicalDomain(proto.domain());
    if (proto.version() < (domain.empty() ? 1 : 0) || !std::in_range<int>(proto.version())) {
      return Invalid("the domain '", domain.empty() ? "ai.onnx" : domain, "' has no opset ", proto.version());
    }
    auto found = std::ranges::find(opsets, domain, &OpsetImport::domain);
    if (found == opsets.end()) found = opsets.insert(found, {domain});
    found->version = static_cast<int>(proto.version());
  }
  return opsets;
}

absl::Status EmbedTrainingData(onnx::TrainingInfoProto& training, ExternalData* external) {
  for (onnx::GraphProto* graph : {training.has_initialization() ? training.mutable_initialization() : nullptr,
                                  training.has_algorithm() ? training.mutable_algorithm() : nullptr}) {
    if (!graph) continue;
    for (auto& tensor : *graph->mutable_initializer()) {
      ABSL_RETURN_IF_ERROR(Within("training_info", EmbedExternalData(tensor, external)));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<Function>> ImportFunction(onnx::FunctionProto& proto,
                                                         const TensorSource& source) {
  auto function = std::make_shared<Function>();
  function->domain = CanonicalDomain(proto.domain());
  function->name = proto.name();
  function->overload = proto.overload();
  ABSL_ASSIGN_OR_RETURN(function->opsets, ReadOpsets(proto.opset_import()));
  function->attributes_without_default.assign(proto.attribute().begin(), proto.attribute().end());
  for (auto& fallback : *proto.mutable_attribute_proto()) {
    ABSL_ASSIGN_OR_RETURN(Attribute attribute, ImportAttribute(fallback, source));
    function->defaults.Set(std::move(attribute));
  }
  ABSL_RETURN_IF_ERROR(ImportBody(proto, {function->opsets, source}, function->body));
  proto.clear_domain();
  proto.clear_name();
  proto.clear_overload();
  proto.clear_opset_import();
  proto.clear_attribute();
  proto.clear_attribute_proto();
  if (proto.doc_string().empty()) proto.clear_doc_string();
  function->unmodelled = proto.SerializeAsString();
  return function;
}

absl::StatusOr<Model> ImportModel(onnx::ModelProto& proto, const TensorSource& source) {
  if (!proto.has_graph()) return Invalid("it holds no graph: it is truncated, or is not an ONNX model");
  if (proto.ir_version() < 1) return Invalid("it states no ir_version, so it is not an ONNX model");
  Repair(proto);
  Model model{.ir_version = std::max<int64_t>(proto.ir_version(), 4)};
  ABSL_ASSIGN_OR_RETURN(model.opsets, ReadOpsets(proto.opset_import()));
  if (model.opsets.empty()) {
    // The imports follow the graph in the file. They came with IR version 3.
    if (proto.ir_version() >= 3) return Invalid("it has no opset_import, and may be truncated");
    model.opsets.push_back({"", 1});
  }
  const ImportContext context{model.opsets, source, proto.ir_version() < 4};
  ABSL_RETURN_IF_ERROR(ImportGraph(*proto.mutable_graph(), context, *model.graph));
  for (auto& function_proto : *proto.mutable_functions()) {
    const std::string place = absl::StrCat("function '", function_proto.name(), "'");
    ABSL_ASSIGN_OR_RETURN(auto function, Within(place, ImportFunction(function_proto, source)));
    model.functions.Add(std::move(function));
  }
  ABSL_RETURN_IF_ERROR(CheckCalls(model));
  for (auto& training : *proto.mutable_training_info()) {
    ABSL_RETURN_IF_ERROR(EmbedTrainingData(training, source.external));
  }
  proto.clear_ir_version();
  proto.clear_opset_import();
  proto.clear_graph();
  proto.clear_functions();
  model.unmodelled = proto.SerializeAsString();
  return model;
}

absl::StatusOr<Model> ImportSkeleton(const Skeleton& skeleton, ExternalData* external) {
  google::protobuf::Arena arena;
  auto& proto = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  if (!proto.ParseFromString(skeleton.bytes)) return Invalid("the file is not an ONNX model, or is damaged");
  return ImportModel(proto, {skeleton.raw_data, external});
}

}  // namespace onnxopt::io
