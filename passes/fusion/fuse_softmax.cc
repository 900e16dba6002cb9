// d = x - ReduceMax(x)  e = Exp(d)  s = ReduceSum(e)
//   e / s       ->  Softmax(x)
//   d - Log(s)  ->  LogSoftmax(x)
// Without the maximum the original overflows where Softmax does not, and Log(Softmax(x)) underflows where
// LogSoftmax does not. Both stay.
#include "passes/fusion/match.h"
#include "passes/session.h"

namespace onnxopt {
namespace {

// Earlier, Softmax worked on all the axes from its own to the last.
constexpr int kOpsetWithOneAxis = 13;

Outcome Fuse(Node& node, Patch& patch, Session& session) {
  const bool logarithm = node.Is("Sub");
  const Value* total = node.input(1);
  if (logarithm) {
    const Node* log = ProducedBy(total, "Log");
    if (!log) return Decline("it subtracts no logarithm");
    total = log->input(0);
  }
  const Node* sum = ProducedBy(total, "ReduceSum");
  const Node* exp = sum ? ProducedBy(sum->input(0), "Exp") : nullptr;
  if (!exp || node.input(0) != (logarithm ? exp->input(0) : exp->output()))
    return Decline("it does not normalize exponentials");
  const Node* shift = ProducedBy(exp->input(0), "Sub");
  const Node* max = shift ? ProducedBy(shift->input(1), "ReduceMax") : nullptr;
  if (!max || max->input(0) != shift->input(0)) return Decline("the maximum is not subtracted");
  Value* x = max->input(0);
  const std::optional<Ints> axes = match::KeptAxes(*sum);
  if (!axes || axes->size() != 1 || axes != match::KeptAxes(*max) || node.opset < match::kFirstOpset ||
      (node.opset < kOpsetWithOneAxis && axes->front() != x->rank() - 1)) {
    return Decline("the opset's Softmax cannot work on these axes");
  }
  if (!logarithm && session.sensitivity.LeadsToPole(node.output()))
    return Decline("a runtime's own kernel reaches 0 at other places, and a logarithm or a division follows");
  patch.ReplaceRoot(patch.Op(logarithm ? "LogSoftmax" : "Softmax", {x}, {{"axis", axes->front()}}));
  return kRewritten;
}

}  // namespace

Pass FuseSoftmax() {
  return {.name = "fuse-softmax",
          .summary = "Finds Softmax and LogSoftmax where they are spelled out",
          .stage = Stage::kFuse,
          .rounds_differently = true,
          .ops = {"Div", "Sub"},
          .rule = Fuse};
}

}  // namespace onnxopt
