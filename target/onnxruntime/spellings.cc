// docs/benchmarks.md gives the gain of each.
#include "target/onnxruntime/spellings.h"

#include <algorithm>
#include <cmath>

#include "graph/op_traits.h"
#include "graph/windows.h"
#include "patterns/axes.h"
#include "patterns/constants.h"
#include "patterns/gelu.h"
#include "patterns/neighbours.h"
#include "patterns/pattern.h"
#include "patterns/reapply.h"

namespace onnxopt {
namespace {

// The blocked layout takes a number of channels only if it is a multiple of this.
constexpr int64_t kChannelAlignment = 4;
constexpr int64_t kBlock = 16, kFilterSet = 4 * kBlock, kManySets = 8;
// On a smaller tensor, further nodes cost more than a better kernel saves.
constexpr int64_t kLargeTensor = 1 << 13;
constexpr int64_t kShortAxis = 32;

bool MayBeLarge(const Value& x) {
  return x.type.shape && Product(*x.type.shape).upper_bound() >= kLargeTensor;
}

// It fuses a Gelu only where the factors stand in certain orders.
Value* FusableGelu(const Node& node, Builder& builder) {
  static constexpr Pattern kFused[] = {
      "Mul(Mul(x, Add(Erf(Div(x, Scalar)), 1)), 0.5)", "Mul(Mul(x, 0.5), Add(Erf(Div(x, Scalar)), 1))",
      "Mul(Mul(x, 0.5), Add(Tanh(Mul(Add(x, Mul(Pow(x, 3), Scalar)), Scalar)), 1))"};
  const std::optional<Gelu> gelu = GeluOf(node);
  if (!gelu || std::ranges::any_of(kFused, [&](const Pattern& p) { return Find(node.output(), p).found; }))
    return nullptr;
  Value* x = gelu->x;
  const auto with = [&](std::string op, Value* value, double number) {
    return builder.Op(std::move(op), {value, MakeConstant(builder, DataType::kFloat, {}, {number})});
  };
  if (!gelu->uses_tanh) {
    Value* gate = with("Add", builder.Op("Erf", {with("Div", x, std::numbers::sqrt2)}), 1);
    return builder.Op("Mul", {with("Mul", x, 0.5), gate});
  }
  Value* cubic = builder.Op("Add", {x, with("Mul", with("Pow", x, 3), kGeluCubic)});
  return builder.Op(
      "Mul", {with("Mul", x, 0.5), with("Add", builder.Op("Tanh", {with("Mul", cubic, kGeluSlope)}), 1)});
}

bool IsOnlyNormalized(const Value& x) {
  if (const Node* reader = SoleReader(&x)) return reader->Is("LayerNormalization") && reader->input(0) == &x;
  return x.uses().size() == 2 && std::ranges::any_of(x.uses(), [&](const Use& use) {
           return Find(use.node->output(), "Sub(x, ReduceMean(x))")["x"] == &x;
         });
}

// From an Add and a LayerNormalization it makes a SkipLayerNormalization, which is slower than both in 1.32.
Value* UnfusableResidual(const Node& node, Builder& builder) {
  if (!node.Is("Add") || node.output()->rank() != 3 || !IsOnlyNormalized(*node.output())) return nullptr;
  const auto is_whole = [](const Value* input) { return input->rank() == 3; };
  return node.opset >= 8 && std::ranges::all_of(node.inputs(), is_whole) ? builder.Op("Sum", InputsOf(node))
                                                                         : nullptr;
}

// The number of filters for each channel of a depthwise Conv that could run in the blocked layout, or 0.
int64_t DepthMultiplierOf(const Node& node) {
  const Weight* weight = node.Is("Conv") ? node.input(1)->constant() : nullptr;
  const int64_t groups = node.attributes.Int("group", 1);
  if (!weight || weight->shape().size() < 3 || weight->shape()[1] != 1 || groups < 2) return 0;
  const int64_t filters = weight->shape()[0];
  return filters >= kBlock && filters % kChannelAlignment == 0 ? filters / groups : 0;
}

// Its fast depthwise kernel takes one filter for each channel.
Value* WithRepeatedChannels(const Node& node, Builder& builder) {
  const int64_t multiplier = DepthMultiplierOf(node);
  if (multiplier < 2) return nullptr;
  Ints channels(node.input(1)->constant()->shape()[0]);
  for (int64_t filter = 0; filter < std::ssize(channels); ++filter) channels[filter] = filter / multiplier;
  std::vector<Value*> inputs = InputsOf(node);
  inputs[0] = builder.Op("Gather", {inputs[0], builder.Vector(channels)}, {{"axis", int64_t{1}}});
  return Reapply(builder, node, inputs, {{"group", std::ssize(channels)}})->output();
}

// Threads share the blocked kernel's work by rows, and by sets of filters. So an image of one row must have
// many sets, or so few filters that the other kernel gains little from threads either.
bool GainsAsOneRow(const Node& node) {
  const Weight* weight = node.Is("Conv") && node.output()->rank() == 3 ? node.input(1)->constant() : nullptr;
  const int64_t groups = node.attributes.Int("group", 1);
  if (!weight || weight->shape().size() != 3 || groups < 1) return false;
  if (DepthMultiplierOf(node) == 1) return true;
  const int64_t filters = weight->shape()[0] / groups, channels = weight->shape()[1];
  if (filters % kBlock != 0 || channels % kBlock != 0 || weight->shape()[2] == 1) return false;
  return filters == kBlock || groups * ((filters - 1) / kFilterSet + 1) >= kManySets;
}

// Only images reach the blocked layout.
Value* AsImageOfOneRow(const Node& node, Builder& builder) {
  if (!GainsAsOneRow(node) || PadsToSame(node)) return nullptr;
  const std::optional<std::vector<AxisWindow>> windows = AxisWindowsOf(node);
  if (!windows) return nullptr;
  const AxisWindow& window = windows->front();
  std::vector<Value*> inputs = InputsOf(node);
  for (const int i : {0, 1}) inputs[i] = builder.Unsqueeze(inputs[i], {2});
  const Attributes attributes = {{"kernel_shape", Ints{1, node.input(1)->constant()->shape()[2]}},
                                 {"strides", Ints{1, window.stride}},
                                 {"dilations", Ints{1, window.dilation}},
                                 {"pads", Ints{0, window.pad_before, 0, window.pad_after}},
                                 {"group", node.attributes.Int("group", 1)}};
  return builder.Squeeze(builder.Op("Conv", inputs, attributes), {2});
}

// Its Softmax transposes another axis to the end and back, and then pays for each short row.
Value* SpelledOutSoftmax(const Node& node, Builder& builder) {
  Value* x = node.input(0);
  const std::optional<int> axis = node.Is("Softmax") && node.opset >= 13 ? AxisOf(node, -1) : std::nullopt;
  if (!axis || *axis == x->rank() - 1 || !MayBeLarge(*x)) return nullptr;
  const Shape& shape = *x->type.shape;
  const int64_t size = shape[*axis].constant().value_or(0);
  if (size < 1 || size > kShortAxis ||
      Product(std::span(shape).subspan(*axis + 1)).upper_bound() < kShortAxis)
    return nullptr;
  Value* largest = node.opset < 18 ? builder.Op("ReduceMax", {x}, {{"axes", Ints{*axis}}})
                                   : builder.Op("ReduceMax", {x, builder.Vector({*axis})});
  Value* powers = builder.Op("Exp", {builder.Op("Sub", {x, largest})});
  return builder.Op("Div", {powers, builder.ReduceSum(powers, {*axis}, /*keep_axes=*/true)});
}

// Over the last axes, its ReduceSum is vectorized and its ReduceL2 is not.
Value* SpelledOutNorm(const Node& node, Builder& builder) {
  Value* x = node.input(0);
  const std::optional<Ints> axes = node.Is("ReduceL2") ? ReducedAxes(node) : std::nullopt;
  if (!axes || axes->front() != x->rank() - std::ssize(*axes) || !MayBeLarge(*x)) return nullptr;
  const bool keeps_axes = node.attributes.Int("keepdims", 1);
  return builder.Op("Sqrt", {builder.ReduceSum(builder.Op("Mul", {x, x}), *axes, keeps_axes)});
}

// Whether it is +0 or more, or else NaN.
bool IsNeverNegative(Value* value, int steps = 4) {
  if (const std::optional<double> number = ScalarOf(value)) return !std::signbit(*number);
  const Node* node = value->producer();
  if (!node || steps == 0) return false;
  if (HasTrait(*node, kDropsSigns) || Find(value, "Pow(x, 2)") || Find(value, "Mul(x, x)")) return true;
  const auto is_term = [&](Value* input) { return IsNeverNegative(input, steps - 1); };
  if (node->Is("Add")) return std::ranges::all_of(node->inputs(), is_term);
  return IsOneOf(*node, {"ReduceSum", "ReduceMean"}) && is_term(node->input(0));
}

// A square before a mean stays, since it looks for that in a normalization.
Value* WithoutPow(const Node& node, Builder& builder) {
  if (!node.Is("Pow") || !MayBeLarge(*node.output())) return nullptr;
  Value* x = node.input(0);
  const std::optional<double> exponent = ScalarOperand(node, 1);
  if (exponent == 0.5 && IsNeverNegative(x)) return builder.Op("Sqrt", {x});
  const auto averages = [](const Use& use) { return use.node->Is("ReduceMean"); };
  return exponent == 2 && std::ranges::none_of(node.output()->uses(), averages) ? builder.Op("Mul", {x, x})
                                                                                : nullptr;
}

}  // namespace

Value* FasterSpelling(const Node& node, Builder& builder) {
  if (!node.output() || node.output()->type.element != DataType::kFloat ||
      node.opset < kFirstBroadcastingOpset)
    return nullptr;
  for (const auto spelling : {FusableGelu, UnfusableResidual, WithRepeatedChannels, AsImageOfOneRow,
                              SpelledOutSoftmax, SpelledOutNorm, WithoutPow}) {
    if (Value* faster = spelling(node, builder)) return faster;
  }
  return nullptr;
}

}  // namespace onnxopt
