// y = If(true) <then_branch = { p = Neg(x) }, ...>  ->  y = Neg(x)
// The condition may be a constant, or follow from the sizes. A Loop that runs once becomes its body, and one
// that never runs its first state.
#include "graph/clone.h"
#include "graph/node_arguments.h"
#include "passes/pass.h"

namespace onnxopt {
namespace {

std::optional<int64_t> KnownScalar(const Value* value) {
  const std::optional<Ints> elements = KnownInts(value);
  return elements && elements->size() == 1 ? std::optional((*elements)[0]) : std::nullopt;
}

void ReplaceOutputs(const Node& node, Patch& patch, std::span<Value* const> results) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (node.output(i) && !node.output(i)->uses().empty()) patch.Replace(node.output(i), results[i]);
  }
}

Outcome InlineIf(Node& node, Patch& patch) {
  const std::optional<int64_t> condition = KnownScalar(node.input(0));
  if (!condition) return Decline("only a run can tell the condition");
  const Graph* branch = node.subgraph(*condition ? "then_branch" : "else_branch");
  if (!branch || branch->outputs().size() != node.outputs().size()) return Decline("the branch does not fit");
  ReplaceOutputs(node, patch, Cloner().CloneBody(*branch, patch.draft()));
  return RewrittenOn(Terms::kRequired);
}

Outcome InlineLoop(Node& node, Patch& patch) {
  const Graph* body = node.subgraph("body");
  if (!body || node.inputs().size() < 2 || body->inputs().size() != node.inputs().size() ||
      body->outputs().size() != node.outputs().size() + 1) {
    return Decline("the body does not fit");
  }
  const std::span<Value* const> state = node.inputs().subspan(2);
  if (state.size() > node.outputs().size() ||
      !std::ranges::all_of(state, [](const Value* value) { return value && value->type.is_tensor(); })) {
    return Decline("its state is not all tensors");
  }
  const std::optional<int64_t> trips = KnownScalar(node.input(0));
  const std::optional<int64_t> starts = node.input(1) ? KnownScalar(node.input(1)) : 1;
  if (starts == 0 || trips == 0) {
    const auto is_read = [](const Value* output) { return output && !output->uses().empty(); };
    if (std::ranges::any_of(node.outputs().subspan(state.size()), is_read))
      return Decline("runtimes differ on the shape of an empty scan output");
    ReplaceOutputs(node, patch, state);
    return RewrittenOn(Terms::kRequired);
  }
  if (trips != 1 || starts != 1) return Decline("it may run more than once");
  if (body->inputs()[0]->rank() != 0 || body->inputs()[1]->rank() != 0)
    return Decline("its counter or condition is not a scalar");
  Cloner cloner;
  cloner.Map(body->inputs()[0], patch.Constant(Tensor::Scalar<int64_t>(0)));
  cloner.Map(body->inputs()[1], patch.Constant(Tensor::Scalar(true)));
  for (size_t i = 0; i < state.size(); ++i) cloner.Map(body->inputs()[i + 2], state[i]);
  std::vector<Value*> results = cloner.CloneBody(*body, patch.draft());
  results.erase(results.begin());
  for (Value*& scanned : std::span(results).subspan(state.size())) scanned = patch.Unsqueeze(scanned, {0});
  ReplaceOutputs(node, patch, results);
  return RewrittenOn(Terms::kRequired);
}

Outcome Inline(Node& node, Patch& patch, Session&) {
  const Outcome outcome = node.Is("If") ? InlineIf(node, patch) : InlineLoop(node, patch);
  return outcome.declined.empty() && patch.replacements().empty() ? Decline("nothing reads it") : outcome;
}

}  // namespace

Pass InlineBranches() {
  return {.name = "inline-branches",
          .summary = "Inlines an If whose condition is decided, and a Loop that runs at most once",
          .ops = {"If", "Loop"},
          .rule = Inline};
}

}  // namespace onnxopt
