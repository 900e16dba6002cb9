// y = Reshape(x, [batch, -1])  ->  batch is at least 1, everywhere in the model
// Some input sizes make every run fail when they are 0. The other passes then need not keep those runs
// working, and can put a -1 beside such a size. This changes no node.
#include <ranges>
#include <set>

#include "graph/dim_bounds.h"
#include "graph/inference/inference.h"
#include "passes/algebra/reshaping.h"
#include "passes/session.h"

namespace onnxopt {
namespace {

void AddNonzeroSymbols(const Node& node, std::set<int>& ids) {
  for (const Dim& size : algebra::NonzeroSizesAt(node)) {
    for (const Symbol* symbol : size.symbols()) {
      if (ExactDiv(size, Dim(*symbol))) ids.insert(symbol->id);
    }
  }
  // A Pad cannot take away more than there is.
  if (!node.Is("Pad") || !node.output()->type.shape || !node.input(0)->type.shape) return;
  for (const Dim& size : *node.output()->type.shape) {
    const bool is_new = std::ranges::count(*node.input(0)->type.shape, size) == 0;
    if (is_new && size.symbol() == nullptr && size.complexity() == 1 &&
        size.Evaluate([](const Symbol&) { return 0; }).value_or(0) < 0) {
      ids.insert(size.symbols()[0]->id);
    }
  }
}

// Only nodes that every run reaches count: those of the main graph that an output depends on.
std::set<int> NonzeroSymbols(const Graph& graph) {
  absl::flat_hash_set<const Value*> needed(graph.outputs().begin(), graph.outputs().end());
  std::set<int> ids;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (std::ranges::none_of(node.outputs(), [&](const Value* output) { return needed.contains(output); }))
      continue;
    for (const Value* input : node.inputs()) {
      if (input) needed.insert(input);
    }
    AddNonzeroSymbols(node, ids);
  }
  return ids;
}

absl::Status RuleOut(Session& session) {
  const Graph& graph = *session.model.graph;
  const std::set<int> ids = NonzeroSymbols(graph);
  bool learned = false;
  for (Value* input : graph.inputs()) {
    if (!input->type.shape || !input->type.is_tensor()) continue;
    for (Dim& size : *input->type.shape) {
      if (!size.symbol() || !ids.contains(size.symbol()->id)) continue;
      size = NonzeroSize(*size.symbol());
      learned = true;
    }
  }
  if (!learned) return absl::OkStatus();
  ForEachValue(graph, [](Value& value) {
    if (value.producer()) value.type = {};
  });
  return InferTypes(session.model);
}

}  // namespace

Pass RuleOutEmpty() {
  return {.name = "rule-out-empty",
          .summary = "Finds the input sizes at which the model cannot run if they are 0",
          .prepare = RuleOut};
}

}  // namespace onnxopt
