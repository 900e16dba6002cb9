// y = If(true) <then_branch = { p = Reshape(x, [batch, -1]) }>  ->  batch is at least 1, everywhere
// Inference finds the input sizes that cannot be 0, and those that must be equal. What a branch forces holds
// only inside it, so this looks again after one was inlined. It changes no node.
#include "graph/inference/inference.h"
#include "passes/session.h"

namespace onnxopt {
namespace {

absl::Status LookAgain(Session& session) {
  const auto inlined = session.result.rewrites.find("inline-branches");
  if (inlined == session.result.rewrites.end() ||
      std::exchange(session.inlined_when_inferred, inlined->second) == inlined->second) {
    return absl::OkStatus();
  }
  return InferTypes(session.model);
}

}  // namespace

Pass RuleOutEmpty() {
  return {.name = "rule-out-empty",
          .summary = "Finds the input sizes that an inlined branch keeps from being 0, or makes equal",
          .analysis = LookAgain};
}

}  // namespace onnxopt
