#include "graph/io/proto/call_check.h"

#include "absl/container/flat_hash_map.h"
#include "graph/io/limits.h"
#include "graph/io/proto/dependency_order.h"

namespace onnxopt::io {

absl::Status CheckCalls(const Model& model) {
  if (model.functions.empty()) return absl::OkStatus();
  std::vector<const Function*> functions;
  absl::flat_hash_map<const Function*, int> indices;
  for (const auto& function : model.functions) {
    indices[function.get()] = static_cast<int>(functions.size());
    functions.push_back(function.get());
  }

  // The main graph counts as one more caller, whose own nodes are free.
  const size_t main = functions.size();
  std::vector<std::vector<int>> callees(main + 1);
  std::vector<int64_t> node_counts(main + 1);
  absl::Status status;
  for (size_t caller = 0; caller <= main; ++caller) {
    ForEachNode(caller == main ? *model.graph : functions[caller]->body, [&](const Node& node) {
      node_counts[caller] += caller != main;
      const Function* callee = model.functions.Find(node);
      if (!callee) return;
      callees[caller].push_back(indices[callee]);
      const Graph& body = callee->body;
      if (node.inputs().size() > body.inputs().size() || node.outputs().size() > body.outputs().size()) {
        status.Update(Invalid(Describe(node), ": it has ", node.inputs().size(), " inputs and ",
                              node.outputs().size(), " outputs, but the function has ", body.inputs().size(),
                              " and ", body.outputs().size()));
      }
    });
  }
  ABSL_RETURN_IF_ERROR(status);

  const DependencyOrder sorted = SortByDependencies(callees);
  if (sorted.on_cycle) {
    return Invalid("function '", functions[*sorted.on_cycle]->name, "' is recursive, which ONNX forbids");
  }
  std::vector<int> depths(main + 1);
  for (int caller : sorted.order) {
    for (int callee : callees[caller]) {
      depths[caller] = std::max(depths[caller], depths[callee] + 1);
      node_counts[caller] = std::min(node_counts[caller] + node_counts[callee], kMaxCalledNodes + 1);
    }
    if (depths[caller] > kMaxCallDepth) {
      return OverBudget("function calls are nested more than ", kMaxCallDepth, " deep, which is the limit");
    }
  }
  if (node_counts[main] > kMaxCalledNodes) {
    return OverBudget("function calls expand to more than ", kMaxCalledNodes, " nodes, which is the limit");
  }
  return absl::OkStatus();
}

}  // namespace onnxopt::io
