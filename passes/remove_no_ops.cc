// y = Identity(x)  ->  x, and likewise for a Cast to the type that x has.
#include "passes/pass.h"

namespace onnxopt {
namespace {

Outcome Remove(Node& node, Patch& patch, Session&) {
  const DataType element = node.input(0)->type.element;
  if (!node.Is("Identity") && (element == DataType::kUndefined || element != node.output()->type.element)) {
    return Decline("it may change the type");
  }
  patch.ReplaceRoot(node.input(0));
  return kRewritten;
}

}  // namespace

Pass RemoveNoOps() {
  return {.name = "remove-no-ops",
          .summary = "Removes nodes that pass their input on unchanged",
          .ops = {"Identity", "Cast", "CastLike"},
          .rule = Remove};
}

}  // namespace onnxopt
