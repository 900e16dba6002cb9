// Gives nodes the spelling that the target runs fastest. The spellings are the target's.
#include "passes/pipeline/session.h"

namespace onnxopt {
namespace {

Outcome Apply(Node& node, Patch& patch, Session& session) {
  Value* faster = session.options.target.respell(node, patch);
  if (!faster) return Decline("the target has no faster spelling");
  patch.ReplaceRoot(faster);
  // The gain is a kernel or a fusion that the estimate does not tell apart.
  return RewrittenOn(Terms::kAtAnyCost);
}

}  // namespace

Pass Respell() {
  return {.name = "respell",
          .summary = "Chooses the spellings that reach the target's fast kernels",
          .rounds_differently = true,
          .rule = Apply};
}

}  // namespace onnxopt
