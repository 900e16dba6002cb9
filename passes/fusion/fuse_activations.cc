// x * (1 + Erf(x / sqrt 2)) / 2, or its tanh form  ->  Gelu(x)
// Clip(a x + b, 0, c) / c                          ->  HardSigmoid(x)
// x * HardSigmoid<1/6, 1/2>(x)                     ->  HardSwish(x)
// x * Tanh(Softplus(x))                            ->  Mish(x)
// 1 / (1 + Exp(-x))                                ->  Sigmoid(x)
// Max(x, a x), Where(x > 0, x, a x), PRelu(x, a)   ->  LeakyRelu(x)
// Factors may stand in any order. x * Sigmoid(x) stays: ONNX Runtime runs it faster than Swish.
#include <cmath>
#include <numbers>

#include "graph/op_traits.h"
#include "passes/fusion/match.h"
#include "passes/session.h"

namespace onnxopt {
namespace {

using match::IsPolynomial;

constexpr int kHardSwishOpset = 14, kMishOpset = 18, kGeluOpset = 20;
constexpr double kTanhSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kTanhCubic = 0.044715;

// The node of this operator from which the value is computed with scalars alone.
const Node* Behind(const Value* value, std::string_view op) {
  for (int step = 0; step < 4 && value->producer(); ++step) {
    const Node& node = *value->producer();
    if (node.Is(op)) return &node;
    if (!IsOneOf(node, {"Add", "Mul", "Div"})) break;
    value = node.input(node.input(0)->constant() ? 1 : 0);
  }
  return nullptr;
}

Value* Gelu(Patch& patch, Value* x, const Value* gate, double scale) {
  const auto gates = [&](const Node* curve, const match::Polynomial& argument) {
    const std::optional<match::Polynomial> line =
        curve ? match::PolynomialIn(gate, curve->output()) : std::nullopt;
    // The gate must close exactly where the curve is -1, or a large x would leak through.
    return line && (*line)[0] == (*line)[1] &&
           IsPolynomial(gate, curve->output(), {0.5 / scale, 0.5 / scale}) &&
           IsPolynomial(curve->input(0), x, argument);
  };
  if (patch.opset() < kGeluOpset) return nullptr;
  if (gates(Behind(gate, "Erf"), {0, 1 / std::numbers::sqrt2})) return patch.Op("Gelu", {x});
  if (gates(Behind(gate, "Tanh"), {0, kTanhSlope, 0, kTanhSlope * kTanhCubic}))
    return patch.Op("Gelu", {x}, {{"approximate", std::string("tanh")}});
  return nullptr;
}

// The upper bound of a Clip whose lower one is 0.
std::optional<double> CeilingOf(const Node* clip) {
  if (!clip) return std::nullopt;
  const auto bound = [&](std::string_view name, int input) {
    const float* attribute = clip->attributes.Get<float>(name);
    return attribute ? std::optional<double>(*attribute) : match::Scalar(clip->input(input));
  };
  const std::optional<double> high = bound("max", 2);
  return bound("min", 1) == 0 && high > 0 && std::isfinite(*high) ? high : std::nullopt;
}

Value* EmitHardSigmoid(Patch& patch, Value* x, double alpha, double beta) {
  return patch.Op("HardSigmoid", {x},
                  {{"alpha", static_cast<float>(alpha)}, {"beta", static_cast<float>(beta)}});
}

Value* HardSigmoid(Patch& patch, const Node* clip, double scale) {
  const std::optional<double> high = CeilingOf(clip);
  if (!high || !match::IsAbout(scale, 1 / *high, clip->output()->type.element)) return nullptr;
  Value* x = clip->input(0);
  for (int step = 0; step < 2 && IsPrivate(x) && x->producer(); ++step) {
    const Node& node = *x->producer();
    if (const std::optional<match::Scaled> scaled = match::AsScaled(node)) {
      x = scaled->x;
    } else if (node.Is("Add") && (match::ScalarOperand(node, 0) || match::ScalarOperand(node, 1))) {
      x = node.input(match::ScalarOperand(node, 1) ? 0 : 1);
    }
  }
  const std::optional<match::Polynomial> line = match::PolynomialIn(clip->input(0), x);
  const bool gains = x != clip->input(0) || clip != &patch.root();
  if (!line || !gains || !std::isnormal(static_cast<float>((*line)[1] / *high))) return nullptr;
  return EmitHardSigmoid(patch, x, (*line)[1] / *high, (*line)[0] / *high);
}

Value* HardSwish(Patch& patch, Value* x, const Value* gate, double scale) {
  const DataType type = x->type.element;
  if (const Node* hard = ProducedBy(gate, "HardSigmoid")) {
    const bool fits = scale == 1 && hard->input(0) == x && hard->attributes.Float("beta", 0.5f) == 0.5f &&
                      match::IsAbout(hard->attributes.Float("alpha", 0.2f), 1.0 / 6, type);
    return fits && patch.opset() >= kHardSwishOpset ? patch.Op("HardSwish", {x}) : nullptr;
  }
  const Node* clip = ProducedBy(gate, "Clip");
  const std::optional<double> high = CeilingOf(clip);
  if (!high || !match::IsAbout(scale, 1 / *high, type) ||
      !IsPolynomial(clip->input(0), x, {*high / 2, *high / 6})) {
    return nullptr;
  }
  if (patch.opset() >= kHardSwishOpset) return patch.Op("HardSwish", {x});
  return patch.Op("Mul", {x, EmitHardSigmoid(patch, x, 1.0 / 6, 0.5)});
}

Value* Mish(Patch& patch, Value* x, const Value* gate, double scale) {
  const Node* tanh = ProducedBy(gate, "Tanh");
  const Node* softplus = tanh ? ProducedBy(tanh->input(0), "Softplus") : nullptr;
  const bool fits = softplus && softplus->input(0) == x && scale == 1;
  return fits && patch.opset() >= kMishOpset ? patch.Op("Mish", {x}) : nullptr;
}

Value* Sigmoid(Patch& patch, const Value* divisor, double scale) {
  const Node* exp = Behind(divisor, "Exp");
  if (!exp || scale != 1 || !IsPolynomial(divisor, exp->output(), {1, 1})) return nullptr;
  const Node* negation = exp->input(0)->producer();
  if (!negation || !IsOneOf(*negation, {"Neg", "Mul"})) return nullptr;
  for (Value* x : negation->inputs()) {
    if (match::PolynomialIn(exp->input(0), x) == match::Polynomial{0, -1}) return patch.Op("Sigmoid", {x});
  }
  return nullptr;
}

Value* FromProduct(const Node& node, Patch& patch) {
  const match::Factors factors = match::FactorsOf(node);
  const std::vector<Value*>& over = factors.over;
  if (over.empty() && factors.under.size() == 1) return Sigmoid(patch, factors.under[0], factors.scale);
  if (!factors.under.empty() || !std::isnormal(factors.scale)) return nullptr;
  if (over.size() == 1) return HardSigmoid(patch, ProducedBy(over[0], "Clip"), factors.scale);
  if (over.size() != 2) return nullptr;
  for (const auto gated : {Gelu, HardSwish, Mish}) {
    for (const int i : {0, 1}) {
      if (Value* fused = gated(patch, over[i], over[1 - i], factors.scale)) return fused;
    }
  }
  return nullptr;
}

// a, where the value is a x.
std::optional<double> SlopeOf(const Value* value, const Value* x) {
  const std::optional<match::Scaled> scaled =
      value->producer() ? match::AsScaled(*value->producer()) : std::nullopt;
  return scaled && scaled->x == x ? std::optional(scaled->factor) : std::nullopt;
}

Value* LeakyRelu(const Node& node, Patch& patch) {
  const auto emit = [&](Value* x, std::optional<double> slope) {
    const bool fits = slope > 0 && slope < 1;
    return fits ? patch.Op("LeakyRelu", {x}, {{"alpha", static_cast<float>(*slope)}}) : nullptr;
  };
  if (node.Is("PRelu")) return emit(node.input(0), match::ScalarOperand(node, 1));
  if (node.Is("Max")) {
    if (node.inputs().size() != 2) return nullptr;
    const int plain = SlopeOf(node.input(1), node.input(0)) ? 0 : 1;
    return emit(node.input(plain), SlopeOf(node.input(1 - plain), node.input(plain)));
  }
  const Node* test = node.input(0)->producer();
  if (!test || !HasTrait(*test, kCompares) || test->Is("Equal")) return nullptr;
  const int side = match::ScalarOperand(*test, 1) == 0 ? 0 : 1;
  if (match::ScalarOperand(*test, 1 - side) != 0) return nullptr;
  const bool holds_above_zero = test->op.starts_with("Greater") == (side == 0);
  const int plain = holds_above_zero ? 1 : 2;
  Value* x = test->input(side);
  return node.input(plain) == x ? emit(x, SlopeOf(node.input(3 - plain), x)) : nullptr;
}

Outcome Fuse(Node& node, Patch& patch, Session& session) {
  if (node.opset < match::kFirstOpset || !match::IsFloatOrHalf(node.output()))
    return Decline("the type is neither float nor float16");
  Value* fused = IsOneOf(node, {"Max", "Where", "PRelu"}) ? LeakyRelu(node, patch)
                 : node.Is("Clip")                        ? HardSigmoid(patch, &node, 1)
                                                          : FromProduct(node, patch);
  if (!fused) return Decline("it is no activation that the opset has");
  if (IsOneOf(*fused->producer(), {"Sigmoid", "HardSigmoid"}) &&
      session.sensitivity.LeadsToPole(node.output()))
    return Decline("a runtime's own kernel reaches 0 at other places, and a logarithm or a division follows");
  patch.ReplaceRoot(fused);
  return kRewritten;
}

}  // namespace

Pass FuseActivations() {
  return {
      .name = "fuse-activations",
      .summary = "Finds Gelu, HardSwish, HardSigmoid, Mish, Sigmoid and LeakyRelu where they are spelled out",
      .stage = Stage::kFuse,
      .rounds_differently = true,
      .ops = {"Mul", "Div", "Reciprocal", "Clip", "Max", "Where", "PRelu"},
      .rule = Fuse};
}

}  // namespace onnxopt
