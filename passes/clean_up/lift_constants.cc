// c = Constant<value=v>()  ->  an initializer c
#include "passes/pass.h"

namespace onnxopt {
namespace {

Outcome Lift(Node& node, Patch& patch, Session&) {
  if (!node.output() || !node.output()->constant()) return Decline("it is sparse");
  patch.ReplaceRoot(patch.Constant(*node.output()->constant()));
  return kRewritten;
}

}  // namespace

Pass LiftConstants() {
  return {.name = "lift-constants",
          .summary = "Turns Constant nodes into initializers",
          .ops = {"Constant"},
          .rule = Lift};
}

}  // namespace onnxopt
