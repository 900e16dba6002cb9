// Less(constant, x)  ->  Greater(x, constant), and likewise for the other comparisons
// Sum(a, b)          ->  Add(a, b)
// Where two operators say the same, the other rules need to know only one. The operands of an operator that
// commutes stay where they are, since patterns match them in both orders.
#include "graph/op_traits.h"
#include "passes/pass.h"
#include "patterns/constants.h"

namespace onnxopt {
namespace {

Outcome Restate(Node& node, Patch& patch, Session&) {
  if (!IsElementwise(node) || node.opset < kFirstBroadcastingOpset || node.inputs().size() != 2)
    return Decline("it is no binary operator that broadcasts");
  Value *a = node.input(0), *b = node.input(1);
  if (node.Is("Sum")) {
    patch.ReplaceRoot(patch.Op("Add", {a, b}));
    return kRewritten;
  }
  if (HasTrait(node, kCommutes) || !a->constant() || b->constant())
    return Decline("it has its canonical form");
  const std::string mirrored = node.op.starts_with("Less") ? "Greater" : "Less";
  patch.ReplaceRoot(patch.Op(node.op.ends_with("OrEqual") ? mirrored + "OrEqual" : mirrored, {b, a}));
  return kRewritten;
}

}  // namespace

Pass Canonicalize() {
  return {.name = "canonicalize",
          .summary = "Puts the constant of a comparison on the right, and turns a Sum of two into an Add",
          .undoes_spellings = true,
          .ops = OperatorsAnd(kCompares, {"Sum"}),
          .rule = Restate};
}

}  // namespace onnxopt
