#include "verify/flatten.h"

#include "graph/clone.h"
#include "graph/inference/inference.h"
#include "verify/baseline.h"

namespace onnxopt {
namespace {

// Functions that each call the next twice would otherwise make a small file into billions of nodes.
constexpr int64_t kMaxAddedNodes = 100'000;
constexpr size_t kMaxNameLength = 2000;

// Returns the new nodes.
absl::StatusOr<std::vector<Node*>> Inline(const Function& function, Node& call) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Graph> body, Instantiate(function, call));
  const std::string prefix = absl::StrCat(Clock().Now(call).name, "/");
  if (prefix.size() > kMaxNameLength) return OverBudget("calls nest too deep");
  ForEachValue(*body, [&](Value& value) { value.name = prefix + value.name; });
  auto formal = body->inputs().begin();
  for (Value* actual : call.inputs()) {
    if (actual) (*formal++)->ReplaceAllUsesWith(actual);
  }
  std::vector<Node*> added;
  ForEachMutableNode(*body, [&](Node& node) { added.push_back(&node); });
  SpliceInPlaceOf(call, *body, std::max(VersionOf(function.opsets, ""), 16));
  return added;
}

}  // namespace

void SpliceInPlaceOf(Node& node, Graph& body, int opset) {
  Graph& graph = *node.graph();
  graph.Splice(body, &node);
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (!node.output(i)) continue;
    Node* exit = graph.AddNode({.op = "Identity", .opset = opset}, body.outputs().subspan(i, 1), &node);
    exit->AddOutput(node.output(i)->name)->declared = node.output(i)->declared;
    node.output(i)->ReplaceAllUsesWith(exit->output());
  }
  graph.Erase(&node);
}

std::optional<Model> WithoutCalls(const Model& model) {
  if (model.functions.empty()) return std::nullopt;
  Model copy = Clone(model);
  std::vector<Node*> nodes;
  ForEachMutableNode(*copy.graph, [&](Node& node) { nodes.push_back(&node); });
  const int64_t own = std::ssize(nodes);
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Function* function = copy.functions.Find(*nodes[i]);
    // A graph that is passed to a function goes with its call.
    if (!function || !nodes[i]->subgraphs().empty()) continue;
    const absl::StatusOr<std::vector<Node*>> added = Inline(*function, *nodes[i]);
    if (!added.ok() || std::ssize(nodes) - own > kMaxAddedNodes) return std::nullopt;
    nodes.insert(nodes.end(), added->begin(), added->end());
  }
  InferTypes(copy).IgnoreError();  // a contradiction is left for the run to report
  return copy;
}

}  // namespace onnxopt
