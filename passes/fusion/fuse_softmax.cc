// d = x - ReduceMax(x)  e = Exp(d)  s = ReduceSum(e)
//   e / s       ->  Softmax(x), also as e * Reciprocal(s)
//   d - Log(s)  ->  LogSoftmax(x)
// Without the maximum the original overflows where Softmax does not, and Log(Softmax(x)) underflows where
// LogSoftmax does not. Both stay.
#include "passes/fusion/match.h"
#include "passes/session.h"

namespace onnxopt {
namespace {

// Earlier, Softmax worked on all the axes from its own to the last.
constexpr int kOpsetWithOneAxis = 13;

// The exponentials that the node normalizes, and their sum.
struct Normalization {
  const Node *exp, *sum;
};

std::optional<Normalization> SumOfExponentials(const Value* value) {
  const Node* sum = ProducedBy(value, "ReduceSum");
  const Node* exp = sum ? ProducedBy(sum->input(0), "Exp") : nullptr;
  if (!exp) return std::nullopt;
  return Normalization{exp, sum};
}

// e / s, or e times the reciprocal of s.
std::optional<Normalization> AsQuotient(const Node& node) {
  const match::Factors factors = match::FactorsOf(node);
  if (factors.scale != 1 || factors.over.size() != 1 || factors.under.size() != 1) return std::nullopt;
  const std::optional<Normalization> found = SumOfExponentials(factors.under[0]);
  return found && found->exp->output() == factors.over[0] ? found : std::nullopt;
}

// d - Log(s)
std::optional<Normalization> AsDifference(const Node& sub) {
  const Node* log = ProducedBy(sub.input(1), "Log");
  if (!log) return std::nullopt;
  const std::optional<Normalization> found = SumOfExponentials(log->input(0));
  return found && found->exp->input(0) == sub.input(0) ? found : std::nullopt;
}

Outcome Fuse(Node& node, Patch& patch, Session& session) {
  const bool logarithm = node.Is("Sub");
  const std::optional<Normalization> found = logarithm ? AsDifference(node) : AsQuotient(node);
  if (!found) return Decline("it does not normalize exponentials");
  const auto [exp, sum] = *found;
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
          .ops = {"Div", "Mul", "Sub"},
          .rule = Fuse};
}

}  // namespace onnxopt
