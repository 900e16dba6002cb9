#include "verify/dependencies.h"

#include "graph/op_traits.h"
#include "verify/steps.h"

namespace onnxopt {

Dependencies::Dependencies(const Model& model) {
  const std::vector<Value*>& inputs = model.graph->inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    // A part that is cut out of a model gets the results of Shape as inputs.
    const bool holds_sizes = inputs[i]->type.contents.has_value();
    sources_[inputs[i]] = {holds_sizes ? 0 : uint64_t{1} << (i % 64), holds_sizes, true};
  }
  Follow(*model.graph);
  ForEachNode(*model.graph, [&](const Node& node) {
    const bool branches = IsOneOf(node, {"If", "Loop"});
    if (!branches && !IsOneOf(node, {"And", "Or"})) return;
    MarkDeciding(node.input(0));
    MarkDeciding(node.input(1));
    if (branches) deciding_.insert(&node);
    if (const Graph* body = node.subgraph("body"); body && !body->outputs().empty())
      MarkDeciding(body->outputs()[0]);
  });
}

Dependencies::Sources Dependencies::Of(const Value* value) const {
  const auto found = sources_.find(value);
  return found == sources_.end() ? Sources() : found->second;
}

void Dependencies::Follow(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    Sources sources{.varies = IsRandom(node)};
    const bool only_moves = HasTrait(node, kReshapes | kRepeats);
    for (const Value* value : ReadValues(node)) {
      sources.Add(only_moves && value != node.input(0) ? Sources{.varies = Of(value).varies} : Of(value));
    }
    if (HasTrait(node, kReadsSizes)) {
      // Elements decide a size only through the likes of NonZero, which inference cannot express.
      const auto is_of_inputs = [](const Dim& dim) {
        return std::ranges::all_of(
            dim.symbols(), [](const Symbol* symbol) { return symbol->kind == Symbol::Kind::kInputSize; });
      };
      const std::optional<Shape>& shape = node.input(0)->type.shape;
      if (shape && std::ranges::all_of(*shape, is_of_inputs)) sources.inputs = 0;
      sources.sizes = sources.varies;
    } else if (HasTrait(node, kGivesCounts)) {
      sources.sizes = sources.varies;
    } else if (HasTrait(node, kSums) || node.Is("Softmax")) {
      sources.sizes = false;
    }
    for (const Subgraph& subgraph : node.subgraphs()) {
      for (const Value* input : subgraph.graph->inputs())
        sources_[input] = {sources.inputs, sources.sizes, true};
      Follow(*subgraph.graph);
      for (const Value* output : subgraph.graph->outputs()) sources.Add(Of(output));
    }
    for (const Value* output : node.outputs()) {
      const bool is_known = output && output->type.contents && ConstantsOf(*output->type.contents);
      if (output && !is_known) sources_[output] = sources;
    }
  }
}

// Back to the comparisons and casts that make truth values of numbers.
void Dependencies::MarkDeciding(const Value* condition) {
  constexpr size_t kMaxFollowed = 64;
  std::vector<const Value*> pending = {condition};
  for (size_t i = 0; i < std::min(pending.size(), kMaxFollowed); ++i) {
    const Node* node = pending[i] ? pending[i]->producer() : nullptr;
    if (!node || HasTrait(*node, kReadsSizes) || !deciding_.insert(node).second) continue;
    pending.insert(pending.end(), node->inputs().begin(), node->inputs().end());
    for (const Subgraph& subgraph : node->subgraphs())
      pending.insert(pending.end(), subgraph.graph->outputs().begin(), subgraph.graph->outputs().end());
  }
}

}  // namespace onnxopt
