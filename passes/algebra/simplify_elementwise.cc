// Identities of element-wise operators that hold for NaN and infinity too, such as
//   Neg(Neg(x)) -> x        Where(Not(c), a, b) -> Where(c, b, a)        Add(a, Neg(b)) -> Sub(a, b)
// Each function below states its own.
#include "graph/numbers.h"
#include "passes/algebra/matching.h"
#include "passes/session.h"

namespace onnxopt {
namespace {

using algebra::HaveSameShape;
using algebra::UniformElement;

constexpr int kFirstOpsetWithOrEqual = 12;

// The truth value that `value` holds as 0 or 1.
Value* TruthBehind(Value* value) {
  if (value->type.element == DataType::kBool) return value;
  const Node* cast = ProducedBy(value, "Cast");
  const bool exact =
      cast && cast->input(0)->type.element == DataType::kBool && IsPlainNumber(value->type.element);
  return exact ? cast->input(0) : nullptr;
}

bool IsIndexType(const Value& value) {
  return value.type.element == DataType::kInt64 || value.type.element == DataType::kInt32;
}

// f(f(x)) is x or f(x).
Value* Repeated(const Node& node, Patch&) {
  const Node* first = ProducedBy(node.input(0), node.op);
  if (first && IsOneOf(node, {"Neg", "Not", "BitwiseNot"})) return first->input(0);
  return first && IsOneOf(node, {"Relu", "Abs", "Floor", "Ceil", "Round", "Sign"}) ? node.input(0) : nullptr;
}

// And(x, x) -> x
Value* WithItself(const Node& node, Patch&) {
  return IsOneOf(node, {"And", "Or", "Min", "Max"}) && node.inputs().size() == 2 &&
                 node.input(0) == node.input(1)
             ? node.input(0)
             : nullptr;
}

// Not(Less(a, b)) -> GreaterOrEqual(a, b), for integers only: both are false for NaN.
Value* NegatedComparison(const Node& node, Patch& patch) {
  const Node* test = node.Is("Not") && SoleReader(node.input(0)) ? node.input(0)->producer() : nullptr;
  if (!test || node.opset < kFirstOpsetWithOrEqual) return nullptr;
  for (const auto& [one, other] : {std::pair("Less", "GreaterOrEqual"), {"Greater", "LessOrEqual"}}) {
    if (IsOneOf(*test, {one, other}) && IsIndexType(*test->input(0)))
      return patch.Op(test->Is(one) ? other : one, algebra::InputsOf(*test));
  }
  return nullptr;
}

// Greater(Cast(c), 0) -> c and Equal(Cast(c), 0) -> Not(c), for a truth value c.
Value* TestedTruth(const Node& node, Patch& patch) {
  if (!IsOneOf(node, {"Equal", "Greater", "Less"})) return nullptr;
  Value* truth = TruthBehind(node.input(0));
  const std::optional<double> limit = truth ? UniformElement(node.input(1)) : std::nullopt;
  if (!limit || !HaveSameShape(*truth, *node.output())) return nullptr;
  const auto holds = [&](double x) {
    return node.Is("Equal") ? x == *limit : node.Is("Less") ? x < *limit : x > *limit;
  };
  if (holds(0) == holds(1)) return nullptr;
  return holds(1) ? truth : patch.Op("Not", {truth});
}

// Where(Not(c), a, b) -> Where(c, b, a)        Where(c, a, Where(c, b, d)) -> Where(c, a, d)
// Where(c, true, false) -> c
Value* Selection(const Node& node, Patch& patch) {
  if (!node.Is("Where")) return nullptr;
  Value* condition = node.input(0);
  if (const Node* negation = ProducedBy(condition, "Not"))
    return patch.Op("Where", {negation->input(0), node.input(2), node.input(1)});
  for (const int side : {1, 2}) {
    const Node* inner = ProducedBy(node.input(side), "Where");
    if (!inner || inner->input(0) != condition) continue;
    const bool keeps_shape = inner->input(3 - side)->rank() == 0 ||
                             HaveSameShape(*condition, *inner->output()) ||
                             HaveSameShape(*inner->input(side), *inner->output());
    if (!keeps_shape) continue;
    std::vector<Value*> inputs = algebra::InputsOf(node);
    inputs[side] = inner->input(side);
    return patch.Op("Where", inputs);
  }
  const bool is_condition = node.output()->type.element == DataType::kBool &&
                            HaveSameShape(*condition, *node.output()) && UniformElement(node.input(1)) == 1 &&
                            UniformElement(node.input(2)) == 0;
  return is_condition ? condition : nullptr;
}

// Add(a, Neg(b)) -> Sub(a, b)        Sub(a, Neg(b)) -> Add(a, b)
Value* NegatedTerm(const Node& node, Patch& patch) {
  if (!IsOneOf(node, {"Add", "Sub"})) return nullptr;
  for (int side = 1; side >= (node.Is("Add") ? 0 : 1); --side) {
    const Node* negation = ProducedBy(node.input(side), "Neg");
    if (negation && SoleReader(node.input(side)))
      return patch.Op(node.Is("Add") ? "Sub" : "Add", {node.input(1 - side), negation->input(0)});
  }
  return nullptr;
}

// Mul(x, 1 / Sqrt(v)) -> Div(x, Sqrt(v)). The reciprocal of a root cannot overflow, as others can.
Value* ReciprocalFactor(const Node& node, Patch& patch) {
  // ONNX Runtime may make a normalization of the quotient, which fails where the last axis is 0 or
  // broadcasts.
  if (node.output()->rank() > 0 && node.output()->type.shape->back().lower_bound() < 2) return nullptr;
  for (int side = 0; node.Is("Mul") && side < 2; ++side) {
    const Node* inverse = SoleReader(node.input(side)) ? node.input(side)->producer() : nullptr;
    if (!inverse ||
        !(inverse->Is("Reciprocal") || (inverse->Is("Div") && UniformElement(inverse->input(0)) == 1)))
      continue;
    Value* root = inverse->inputs().back();
    if (ProducedBy(root, "Sqrt") && HaveSameShape(*root, *inverse->output()))
      return patch.Op("Div", {node.input(1 - side), root});
  }
  return nullptr;
}

// Mul(Mul(x, m), m) -> Mul(x, m), for a mask m of 0 and 1.
Value* RepeatedMask(const Node& node, Patch&) {
  for (int side = 0; node.Is("Mul") && side < 2; ++side) {
    const Node* first = ProducedBy(node.input(side), "Mul");
    Value* mask = node.input(1 - side);
    if (first && std::ranges::count(first->inputs(), mask) > 0 && TruthBehind(mask)) return node.input(side);
  }
  return nullptr;
}

// Add(Add(x, a), b) -> Add(x, a + b) for integer constants, and likewise for Mul, and any Min or Max.
Value* ChainedConstants(const Node& node, Patch& patch) {
  const bool is_associative =
      IsOneOf(node, {"Min", "Max"}) || (IsOneOf(node, {"Add", "Mul"}) && IsIndexType(*node.output()));
  const std::optional<WithConstant> outer = is_associative ? SplitConstant(node) : std::nullopt;
  const Node* first = outer && SoleReader(outer->variable) ? ProducedBy(outer->variable, node.op) : nullptr;
  const std::optional<WithConstant> inner = first ? SplitConstant(*first) : std::nullopt;
  if (!inner || !(algebra::HasOneElement(*inner->constant) || algebra::HasOneElement(*outer->constant)))
    return nullptr;
  return patch.Op(node.op, {inner->variable, patch.Op(node.op, {inner->constant, outer->constant})});
}

// Clip(Relu(x), a, b) -> Clip(x, a, b) for a >= 0        Relu(Clip(x, a, b)) -> Clip(x, a, b) for a, b >= 0
Value* ClippedRelu(const Node& node, Patch& patch) {
  const auto stays_above_zero = [](const Node& clip) {
    if (clip.opset < 11) return clip.attributes.Float("min", -1) >= 0 && clip.attributes.Float("max", 0) >= 0;
    return UniformElement(clip.input(1)).value_or(-1) >= 0 &&
           (!clip.input(2) || UniformElement(clip.input(2)).value_or(-1) >= 0);
  };
  if (const Node* clip = ProducedBy(node.input(0), "Clip"); clip && node.Is("Relu"))
    return stays_above_zero(*clip) ? node.input(0) : nullptr;
  const Node* relu = ProducedBy(node.input(0), "Relu");
  if (!relu || !node.Is("Clip") || !SoleReader(node.input(0)) || !stays_above_zero(node)) return nullptr;
  std::vector<Value*> inputs = algebra::InputsOf(node);
  inputs[0] = relu->input(0);
  return algebra::Reapply(patch, node, inputs)->output();
}

// Clip(Clip(x, a, b), c, d) -> Clip(x, Clip(a, c, d), Clip(b, c, d)), for constant limits.
Value* NestedClips(const Node& node, Patch& patch) {
  const Node* first = node.Is("Clip") && node.opset >= 11 ? ProducedBy(node.input(0), "Clip") : nullptr;
  if (!first || !SoleReader(node.input(0))) return nullptr;
  for (const Value* limit : {first->input(1), first->input(2), node.input(1), node.input(2)}) {
    if (limit && !limit->constant()) return nullptr;
  }
  std::vector<Value*> inputs = {first->input(0)};
  for (const int side : {1, 2}) {
    Value* inner = first->input(side);
    inputs.push_back(inner ? patch.Op("Clip", {inner, node.input(1), node.input(2)}) : node.input(side));
  }
  while (!inputs.back()) inputs.pop_back();
  return patch.Op("Clip", inputs);
}

// A Min or a Max of x and a scalar constant, or a Relu.
struct Limit {
  Value* x;
  float bound;
  bool is_upper;
};

std::optional<Limit> LimitOf(const Node* node) {
  if (node && node->Is("Relu")) return Limit{node->input(0), 0, false};
  if (!node || !IsOneOf(*node, {"Min", "Max"})) return std::nullopt;
  const std::optional<WithConstant> operands = SplitConstant(*node);
  if (!operands || operands->constant->rank() != 0) return std::nullopt;
  const std::optional<double> bound = UniformElement(operands->constant);
  if (!bound) return std::nullopt;
  return Limit{operands->variable, static_cast<float>(*bound), node->Is("Min")};
}

// Min(Max(x, a), b) or Max(Min(x, b), a) -> Clip(x, a, b), for float constants a <= b.
Value* BothLimits(const Node& node, Patch& patch) {
  if (node.opset < 11 || node.output()->type.element != DataType::kFloat) return nullptr;
  const std::optional<Limit> outer = LimitOf(&node);
  if (!outer || !SoleReader(outer->x)) return nullptr;
  const std::optional<Limit> inner = LimitOf(outer->x->producer());
  if (!inner || inner->is_upper == outer->is_upper) return nullptr;
  const float low = (outer->is_upper ? inner : outer)->bound, high = (outer->is_upper ? outer : inner)->bound;
  if (!(low <= high)) return nullptr;
  return patch.Op("Clip",
                  {inner->x, patch.Constant(Tensor::Scalar(low)), patch.Constant(Tensor::Scalar(high))});
}

Outcome Simplify(Node& node, Patch& patch, Session& session) {
  if (!IsElementwise(node)) return Decline("it is not element-wise");
  for (const auto identity :
       {Repeated, WithItself, NegatedComparison, TestedTruth, Selection, NegatedTerm, ReciprocalFactor,
        RepeatedMask, ChainedConstants, ClippedRelu, NestedClips, BothLimits}) {
    // The others are exact.
    if (identity == ReciprocalFactor && session.sensitivity.LeadsToStep(node.output())) continue;
    if (Value* simpler = identity(node, patch)) {
      patch.ReplaceRoot(simpler);
      return kRewritten;
    }
  }
  return Decline("no identity fits");
}

}  // namespace

Pass SimplifyElementwise() {
  return {.name = "simplify-elementwise",
          .summary = "Applies identities of logic and arithmetic, such as double negation",
          .rule = Simplify};
}

}  // namespace onnxopt
