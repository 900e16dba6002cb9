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
  Graph& graph = *call.graph();
  graph.Splice(*body, &call);
  for (size_t i = 0; i < call.outputs().size(); ++i) {
    if (!call.output(i)) continue;
    const Operation identity{.op = "Identity", .opset = std::max(VersionOf(function.opsets, ""), 16)};
    Value* result =
        graph.AddNode(identity, body->outputs().subspan(i, 1), &call)->AddOutput(call.output(i)->name);
    result->declared = call.output(i)->declared;
    call.output(i)->ReplaceAllUsesWith(result);
  }
  graph.Erase(&call);
  return added;
}

}  // namespace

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
