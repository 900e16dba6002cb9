#include "passes/prepare/inlining.h"

#include <deque>

#include "graph/clone.h"
#include "graph/inference/inference.h"
#include "graph/io/node_check.h"
#include "graph/io/schema.h"
#include "passes/pipeline/session.h"

namespace onnxopt {
namespace {

using FunctionSet = absl::flat_hash_set<const Function*>;

// Functions that each call the next twice would otherwise make a small file into billions of nodes.
int64_t MaxInlinedNodes(const Model& model) {
  int64_t written = std::ssize(model.graph->nodes());
  for (const auto& function : model.functions) written += std::ssize(function->body.nodes());
  return std::min<int64_t>(100'000 + 200 * written, 1'000'000);
}

FunctionSet FunctionsHolding(const Functions& functions, const NodeTest& is_wanted) {
  absl::flat_hash_map<const Function*, std::vector<const Function*>> callers;
  std::vector<const Function*> pending;
  for (const auto& function : functions) {
    ForEachNode(function->body, [&](const Node& node) {
      if (is_wanted(node)) pending.push_back(function.get());
      if (const Function* callee = functions.Find(node)) callers[callee].push_back(function.get());
    });
  }
  FunctionSet found;
  while (!pending.empty()) {
    const Function* function = pending.back();
    pending.pop_back();
    if (found.insert(function).second)
      pending.insert(pending.end(), callers[function].begin(), callers[function].end());
  }
  return found;
}

// Why the body would mean something else under the model's opsets. Empty where it would not.
std::string OpsetConflict(const Function& function, const Model& model) {
  std::string conflict;
  ForEachNode(function.body, [&](const Node& node) {
    const int version = VersionOf(model.opsets, node.domain);
    if (version == 0 || version == node.opset || model.functions.Find(node)) return;
    const int since = SinceVersion(node);
    if (since == 0 || since != SinceVersion({.op = node.op, .domain = node.domain, .opset = version})) {
      conflict = absl::StrCat("function '", function.name, "' uses ", node.op, " of opset ", node.opset,
                              ", but the model imports ", version, "; convert both to one opset");
    }
  });
  return conflict;
}

// The call may have left out an input or an attribute that a node cannot do without.
absl::Status CheckInstance(const Graph& body) {
  absl::Status status;
  ForEachNode(body, [&](const Node& node) {
    if (!status.ok() || (node.output() && node.output()->constant())) return;
    status = Within(Describe(node), io::CheckAgainstSchema(node));
  });
  return status;
}

absl::Status DraftBody(const Function& function, Node& call, Patch& patch) {
  Model& model = patch.model();
  for (const OpsetImport& opset : function.opsets) {
    if (VersionOf(model.opsets, opset.domain) == 0) model.opsets.push_back(opset);
  }
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<Graph> body, Instantiate(function, call));
  ABSL_RETURN_IF_ERROR(CheckInstance(*body));
  Cloner cloner;
  auto formal = body->inputs().begin();
  for (Value* actual : call.inputs()) {
    if (actual) cloner.Map(*formal++, actual);
  }
  const std::vector<Value*> results = cloner.CloneBody(*body, patch.draft());
  ForEachValue(patch.draft(), [&](Value& value) {
    if (value.producer() && value.producer()->Is("Einsum") && value.producer()->name.empty())
      value.producer()->name = value.name;
    value.name.clear();
  });
  ForEachMutableNode(patch.draft(), [&](Node& node) { node.opset = VersionOf(model.opsets, node.domain); });
  for (Node& node : patch.draft().nodes()) ABSL_RETURN_IF_ERROR(InferNode(node, model));
  for (size_t i = 0; i < call.outputs().size(); ++i) {
    if (call.output(i)) patch.Replace(call.output(i), results[i]);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status InlineFunctionsHolding(Session& session, const NodeTest& is_wanted) {
  Model& model = session.model;
  const FunctionSet wanted = FunctionsHolding(model.functions, is_wanted);
  std::deque<Node*> calls;
  const auto collect = [&](Node& node) {
    if (wanted.contains(model.functions.Find(node))) calls.push_back(&node);
  };
  ForEachMutableNode(*model.graph, collect);
  const int64_t limit = MaxInlinedNodes(model);
  for (int64_t added = 0; !calls.empty() && !session.stopped(); calls.pop_front()) {
    Node& call = *calls.front();
    if (call.is_erased()) continue;
    const Function& function = *model.functions.Find(call);
    if (const std::string conflict = OpsetConflict(function, model); !conflict.empty()) {
      for (const Function* kept : wanted) session.ledger.KeepFunction(*kept, conflict);
      continue;
    }
    if ((added += std::ssize(function.body.nodes()) + 1) > limit) {
      return Invalid("inlining functions passes the limit of ", limit, " nodes");
    }
    Patch patch(model, call);
    ABSL_RETURN_IF_ERROR(Within(Describe(call), DraftBody(function, call, patch)));
    const size_t known_calls = calls.size();
    ForEachMutableNode(patch.draft(), collect);
    ABSL_ASSIGN_OR_RETURN(const bool applied, session.Commit(patch, Terms::kRequired));
    if (applied && session.rewriter.IsDead(call)) session.rewriter.Erase(call);
    if (!applied) calls.resize(known_calls);
    if (!applied)
      session.ledger.KeepFunction(function,
                                  "a call of its function could not be inlined; inline it in the exporter");
  }
  RemoveUncalledFunctions(session, [&](const Function& function) { return wanted.contains(&function); });
  return absl::OkStatus();
}

void RemoveUncalledFunctions(Session& session, const std::function<bool(const Function&)>& may_go) {
  Functions& functions = session.model.functions;
  if (functions.empty()) return;
  FunctionSet staying;
  std::vector<const Graph*> pending = {session.model.graph.get()};
  const auto keep = [&](const Function* function) {
    if (function && staying.insert(function).second) pending.push_back(&function->body);
  };
  for (const auto& function : functions) keep(may_go(*function) ? nullptr : function.get());
  while (!pending.empty()) {
    const Graph* graph = pending.back();
    pending.pop_back();
    ForEachNode(*graph, [&](const Node& node) { keep(functions.Find(node)); });
  }
  if (std::ssize(staying) == functions.end() - functions.begin()) return;
  session.Commit(
      [&] { functions.RemoveIf([&](const Function& function) { return !staying.contains(&function); }); });
}

}  // namespace onnxopt
