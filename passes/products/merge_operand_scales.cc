// y = MatMul(q * a, k * b)  ->  y = MatMul(q * (a b), k)
// A scale goes to the smaller operand, so that a step of a decoder does not scale its whole cache.
#include <cmath>

#include "passes/pipeline/session.h"
#include "patterns/arithmetic.h"
#include "patterns/constants.h"
#include "patterns/neighbours.h"

namespace onnxopt {
namespace {

// A more extreme scale may be what keeps its operand in range, as any scale may in float16.
constexpr double kMaxScale = 1 << 10;

Outcome Merge(Node& node, Patch& patch, Session& session) {
  if (node.output()->type.element != DataType::kFloat) return Decline("the type is not float32");
  std::vector<Value*> operands;
  double factor = 1;
  for (Value* input : node.inputs()) {
    const auto scaled = IsPrivate(input) && input->producer() ? AsScaled(*input->producer()) : std::nullopt;
    const bool is_moderate = scaled && std::abs(std::log(std::abs(scaled->factor))) <= std::log(kMaxScale);
    operands.push_back(is_moderate ? scaled->x : input);
    if (is_moderate) factor *= scaled->factor;
    if (input->constant()) return Decline("an operand is constant");
  }
  if (std::ranges::equal(operands, node.inputs()))
    return Decline("no operand has a moderate scale of its own");
  const auto size = [&](const Value* x) { return CountOf(session.estimator.ExtentsOf(*x)); };
  Value*& smaller = operands[size(operands[1]) < size(operands[0]) ? 1 : 0];
  smaller = patch.Op("Mul", {smaller, MakeConstant(patch, DataType::kFloat, {}, {factor})});
  patch.ReplaceRoot(patch.Op("MatMul", operands));
  return RewrittenOn(Terms::kIfFaster);
}

}  // namespace

Pass MergeOperandScales() {
  return {.name = "merge-operand-scales",
          .summary = "Moves the scales of a MatMul's operands to the smaller one",
          .rounds_differently = true,
          .ops = {"MatMul"},
          .rule = Merge};
}

}  // namespace onnxopt
