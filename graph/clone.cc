#include "graph/clone.h"

namespace onnxopt {

Value* Cloner::CopyOf(Value* value) const {
  const auto found = copies_.find(value);
  return found == copies_.end() ? value : found->second;
}

Value* Cloner::Adopt(const Value& original, Value* copy) {
  copy->type = original.type;
  copy->declared = original.declared;
  copy->unmodelled = original.unmodelled;
  copy->sparse = original.sparse;
  if (original.weight) copy->weight = original.weight;
  Map(&original, copy);
  return copy;
}

Value* Cloner::CloneInput(const Value& input, Graph& into) { return Adopt(input, into.AddInput(input.name)); }

Value* Cloner::CloneInitializer(const Value& initializer, Graph& into) {
  return Adopt(initializer, into.AddInitializer(initializer.name, *initializer.weight));
}

Attributes Cloner::Bind(const Attributes& attributes) const {
  Attributes bound;
  for (const Attribute& attribute : attributes) {
    const auto* reference = std::get_if<AttributeReference>(&attribute.value);
    if (!reference) {
      bound.Set(attribute);
    } else if (const Attribute* given = call_->attributes.Find(reference->name)) {
      bound.Set(attribute.name, given->value);
    } else if (const Attribute* fallback = function_->defaults.Find(reference->name)) {
      bound.Set(attribute.name, fallback->value);
    }
  }
  return bound;
}

Node* Cloner::CloneNode(const Node& node, Graph& into) {
  Node* copy = into.AddNode(node, {});
  for (Value* input : node.inputs()) copy->AddInput(CopyOf(input));
  for (const Subgraph& subgraph : node.subgraphs()) {
    CloneGraph(*subgraph.graph, *copy->AddSubgraph(subgraph.attribute, subgraph.in_list));
  }
  if (call_) {
    copy->attributes = Bind(node.attributes);
    for (const Attribute& attribute : node.attributes) {
      const auto* reference = std::get_if<AttributeReference>(&attribute.value);
      if (const Graph* passed = reference ? call_->subgraph(reference->name) : nullptr) {
        Cloner().CloneGraph(*passed, *copy->AddSubgraph(attribute.name));
      }
    }
  }
  for (const Value* output : node.outputs()) {
    if (output) {
      Adopt(*output, copy->AddOutput(output->name));
    } else {
      copy->SkipOutput();
    }
  }
  return copy;
}

std::vector<Value*> Cloner::CloneBody(const Graph& graph, Graph& into) {
  for (const Value& initializer : graph.initializers()) CloneInitializer(initializer, into);
  for (const Node& node : graph.nodes()) CloneNode(node, into);
  std::vector<Value*> outputs;
  for (Value* output : graph.outputs()) outputs.push_back(CopyOf(output));
  return outputs;
}

void Cloner::CloneGraph(const Graph& graph, Graph& into) {
  into.name = graph.name;
  into.unmodelled = graph.unmodelled;
  into.known_sizes = graph.known_sizes;
  for (const Value* input : graph.inputs()) CloneInput(*input, into);
  for (Value* output : CloneBody(graph, into)) into.AddOutput(output);
}

Model Clone(const Model& model) {
  Model copy{.ir_version = model.ir_version,
             .opsets = model.opsets,
             .functions = model.functions,
             .sizes = model.sizes,
             .unmodelled = model.unmodelled,
             .source_files = model.source_files};
  Cloner().CloneGraph(*model.graph, *copy.graph);
  return copy;
}

absl::StatusOr<std::unique_ptr<Graph>> Instantiate(const Function& function, const Node& call) {
  const Graph& body = function.body;
  if (call.inputs().size() > body.inputs().size() || call.outputs().size() > body.outputs().size()) {
    return Invalid("function '", function.name, "' takes ", body.inputs().size(), " inputs and gives ",
                   body.outputs().size(), " outputs, but the call has ", call.inputs().size(), " and ",
                   call.outputs().size());
  }
  auto instance = std::make_unique<Graph>();
  Cloner cloner(function, call);
  for (size_t i = 0; i < body.inputs().size(); ++i) {
    if (call.input(i)) {
      cloner.CloneInput(*body.inputs()[i], *instance);
    } else {
      cloner.Map(body.inputs()[i], nullptr);
    }
  }
  for (Value* output : cloner.CloneBody(body, *instance)) {
    if (!output) return Invalid("function '", function.name, "' returns an input that the call leaves out");
    instance->AddOutput(output);
  }
  return instance;
}

}  // namespace onnxopt
