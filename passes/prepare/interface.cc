#include "passes/prepare/interface.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graph/clone.h"
#include "graph/op_traits.h"

namespace onnxopt {
namespace {

void Rebuild(Model& model, bool freeze_defaults, const std::function<bool(const Value&)>& keeps_output) {
  auto graph = std::make_unique<Graph>();
  graph->name = model.graph->name;
  graph->unmodelled = model.graph->unmodelled;
  Cloner cloner;
  for (const Value* input : model.graph->inputs()) {
    if (freeze_defaults && input->weight) {
      Value* constant = cloner.CloneInitializer(*input, *graph);
      if (!input->is_output()) constant->declared.reset();
    } else {
      cloner.CloneInput(*input, *graph);
    }
  }
  for (Value* output : cloner.CloneBody(*model.graph, *graph)) {
    if (keeps_output(*output)) graph->AddOutput(output);
  }
  model.graph = std::move(graph);
}

bool Blocks(const Use& use) {
  const Node& node = *use.node;
  if (node.is_sink() || IsQuantization(node)) return false;
  return IsOneOf(node, {"Einsum", "BatchNormalization"}) ||
         (use.index > 0 && IsOneOf(node, {"Reshape", "Expand", "Slice"})) ||
         std::ranges::all_of(node.inputs(), [](const Value* input) { return !input || input->weight; });
}

}  // namespace

absl::Status KeepOutputs(Model& model, const std::vector<std::string>& names) {
  std::vector<std::string> outputs;
  for (const Value* output : model.graph->outputs()) outputs.push_back(output->name);
  for (const std::string& name : names) {
    if (std::ranges::count(outputs, name) == 0)
      return Invalid("there is no output '", name, "'; the outputs are ", absl::StrJoin(outputs, ", "));
  }
  Rebuild(model, /*freeze_defaults=*/false,
          [&](const Value& output) { return std::ranges::count(names, output.name) > 0; });
  return absl::OkStatus();
}

void FreezeDefaults(Model& model) {
  Rebuild(model, /*freeze_defaults=*/true, [](const Value&) { return true; });
}

int CountBlockingDefaults(const Model& model) {
  return static_cast<int>(std::ranges::count_if(model.graph->inputs(), [](const Value* input) {
    return input->weight && std::ranges::any_of(input->uses(), Blocks);
  }));
}

}  // namespace onnxopt
