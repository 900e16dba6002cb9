// y = If(true) <then_branch = { p = Reshape(x, [batch, -1]) }>  ->  batch is at least 1, everywhere
// Inference finds the input sizes that cannot be 0, and those that must be equal. What a branch forces holds
// only inside it, and a size that is yet to be folded forces nothing, so this looks again once other passes
// have inlined or folded. It changes no node.
#include "graph/inference/inference.h"
#include "passes/pipeline/session.h"

namespace onnxopt {
namespace {

absl::Status LookAgain(Session& session) {
  int64_t changes = 0;
  for (const auto& [pass, count] : session.result.rewrites)
    changes += pass == "inline-branches" || pass == "fold-constants" ? count : 0;
  const bool is_dynamic = std::ranges::any_of(session.model.graph->inputs(), [](const Value* input) {
    return input->type.shape && !ConstantsOf(*input->type.shape);
  });
  if (!is_dynamic || std::exchange(session.changes_when_inferred, changes) == changes)
    return absl::OkStatus();
  return InferTypes(session.model);
}

}  // namespace

Pass RuleOutEmpty() {
  return {.name = "rule-out-empty",
          .summary = "Finds the input sizes that the simplified graph keeps from being 0, or makes equal",
          .analysis = LookAgain};
}

}  // namespace onnxopt
