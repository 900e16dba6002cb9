// Activations, normalizations and attention from elementary operators, with near misses that must not fuse.
#include <cmath>
#include <numbers>

#include "tests/random_graphs/recipes.h"
#include "tests/random_graphs/spellings.h"

namespace onnxopt::random_graphs {
namespace {

bool Misses(Draft& d) { return d.dice.Chance(0.04); }
double About(Draft& d, double number) {
  return Misses(d) ? number * d.dice.OneOf({1.02, 1.001, -1.0}) : number;
}
// Now and then another value of the same shape.
Value* Again(Draft& d, Value* x) { return Misses(d) ? d.Op("Abs", {x}) : x; }

Value* Plus(Draft& d, Value* x, double number) {
  return d.InAnyOrder("Add", x, d.Filled(ElementOf(x), Ints(Misses(d) ? x->rank() + 1 : 0, 1), number));
}

Value* Square(Draft& d, Value* x) {
  return d.dice.Coin() ? d.Op("Mul", {x, x}) : d.Op("Pow", {x, d.Scalar(x, Misses(d) ? 4 : 2)});
}

// a * b * factor, grouped in any way.
Value* ProductOf(Draft& d, Value* a, Value* b, double factor) {
  if (d.dice.Coin()) std::swap(a, b);
  return d.dice.Coin() ? Scale(d, d.Op("Mul", {a, b}), factor) : d.InAnyOrder("Mul", Scale(d, a, factor), b);
}

Value* Gelu(Draft& d, Value* x) {
  Require(IsFloat(ElementOf(x)));
  Value* curve = nullptr;
  if (d.dice.Coin()) {
    curve = d.Op("Erf", {Scale(d, x, About(d, 1 / std::numbers::sqrt2))});
  } else {
    Value* cube = d.dice.Coin() ? d.Op("Pow", {x, d.Scalar(x, 3)}) : d.InAnyOrder("Mul", Square(d, x), x);
    Value* sum = d.InAnyOrder("Add", Again(d, x), Scale(d, cube, About(d, 0.044715)));
    curve = d.Op("Tanh", {Scale(d, sum, About(d, std::sqrt(2 / std::numbers::pi)))});
  }
  Value* gate = Plus(d, curve, About(d, 1));
  return ProductOf(d, Again(d, x), gate, About(d, 0.5));
}

Value* Activation(Draft& d, Value* x) {
  Require(IsFloat(ElementOf(x)));
  const double slope = d.dice.OneOf({0.1, 0.1, 1.5, -0.5, 0.0});
  const auto sloped = [&] { return d.InAnyOrder("Mul", Again(d, x), d.Scalar(x, slope)); };
  const auto ramp = [&] { return Clip(d, Plus(d, x, About(d, 3)), Misses(d) ? -1 : 0, Misses(d) ? 5 : 6); };
  switch (d.dice.Integer(0, 7)) {
    case 0:
      return Scale(d, ramp(), About(d, 1.0 / 6));
    case 1: {
      Value* gate = ramp();
      return ProductOf(d, Again(d, x), gate, About(d, 1.0 / 6));
    }
    case 2:
      return d.InAnyOrder("Mul", x,
                          d.Op("HardSigmoid", {x}, {{"alpha", static_cast<float>(About(d, 1.0 / 6))}}));
    case 3:
      return d.InAnyOrder("Mul", x, d.Op("Tanh", {d.Op("Softplus", {Again(d, x)})}));
    case 4: {
      Value* divisor = Plus(d, d.Op("Exp", {d.Op("Neg", {x})}), Misses(d) ? 2 : 1);
      return d.dice.Coin() ? d.Op("Reciprocal", {divisor}) : d.Op("Div", {d.Scalar(x, About(d, 1)), divisor});
    }
    case 5:
      return d.InAnyOrder("Max", x, sloped());
    case 6:
      return d.Op("PRelu", {x, d.Scalar(x, slope)});
    default:
      return d.Op("Where", {d.Op(Misses(d) ? "Less" : "Greater", {x, d.Scalar(x, 0)}), x, sloped()});
  }
}

Value* GainAndBias(Draft& d, Value* y, const Shape& shape) {
  for (const char* op : {"Mul", "Add"}) {
    if (d.dice.Chance(0.7))
      y = d.InAnyOrder(
          op, y, d.dice.Chance(0.2) ? d.Partner(ElementOf(y), ShapeOf(y)) : d.Operand(ElementOf(y), shape));
  }
  return y;
}

Value* LayerNorm(Draft& d, Value* x) {
  Require(IsFloat(ElementOf(x)) && x->rank() > 0);
  const DataType type = ElementOf(x);
  const bool widens = type == DataType::kFloat16 && d.dice.Chance(0.7);
  if (widens) x = Cast(d, x, DataType::kFloat);
  Ints axes(x->rank() > 1 && d.dice.Chance(0.2) ? 2 : 1);
  std::iota(axes.begin(), axes.end(), x->rank() - std::ssize(axes));
  const Shape normalized(ShapeOf(x).begin() + axes[0], ShapeOf(x).end());
  const auto mean = [&](Value* of) {
    return Reduce(d, "ReduceMean", of, Misses(d) ? d.dice.Few(x->rank()) : axes, true);
  };
  Value* center = d.dice.Chance(0.6) ? mean(x) : nullptr;
  Value* base = center ? d.Op("Sub", {Again(d, x), center}) : x;
  Value* radicand = Plus(d, mean(Square(d, base)), d.dice.OneOf({1e-3, 0.1}));
  Value* y = nullptr;
  if (d.dice.Coin()) {
    y = d.Op("Div", {Again(d, base), d.Op("Sqrt", {radicand})});
  } else {
    Value* inverse = d.dice.Coin() ? d.Op("Reciprocal", {d.Op("Sqrt", {radicand})})
                                   : d.Op("Pow", {radicand, d.Scalar(x, -0.5)});
    if (center && !widens && d.dice.Coin()) {
      Value* factor = d.Op("Mul", {inverse, d.Operand(type, normalized)});
      return d.Op("Add", {d.Op("Mul", {x, factor}),
                          d.Op("Sub", {d.Operand(type, normalized), d.Op("Mul", {center, factor})})});
    }
    y = d.InAnyOrder("Mul", base, inverse);
  }
  return GainAndBias(d, widens ? Cast(d, y, type) : y, normalized);
}

Value* GroupNorm(Draft& d, Value* x) {
  if (x->rank() < 3) x = d.Input(d.workshop().float_type, {d.AnySize(), 4, 3, d.AnySize()});
  Require(IsFloat(ElementOf(x)) && StaticSize(x, 1) % 2 == 0);
  Value* grouped = d.Op("Reshape", {x, d.Vector({0, 2, -1})});
  Value* normal =
      d.Op("InstanceNormalization", {grouped, d.Weights(ElementOf(x), {2}), d.Weights(ElementOf(x), {2})},
           {{"epsilon", 0.01f}});
  Shape channels(x->rank() - 1, 1);
  channels[0] = ShapeOf(x)[1];
  return GainAndBias(d, d.Op("Reshape", {normal, d.Op("Shape", {x})}), channels);
}

Value* Softmax(Draft& d, Value* x) {
  Require(IsFloat(ElementOf(x)));
  const int64_t axis = AnyAxis(d, x);
  Value* shifted = d.Op("Sub", {x, Reduce(d, "ReduceMax", x, {Misses(d) ? AnyAxis(d, x) : axis}, true)});
  Value* powers = d.Op("Exp", {shifted});
  Value* sum = Reduce(d, "ReduceSum", powers, {axis}, true);
  return d.dice.Coin() ? d.Op("Div", {powers, sum}) : d.Op("Sub", {Again(d, shifted), d.Op("Log", {sum})});
}

Value* Rotary(Draft& d, Value* x) {
  const DataType type = ElementOf(x);
  Require(IsFloat(type) && x->rank() == 4 && StaticSize(x, 3) % 2 == 0);
  const int64_t depth = StaticSize(x, 3), half = depth / 2;
  const Shape& shape = ShapeOf(x);
  const Shape table = d.dice.OneOf<Shape>({{shape[2], half},
                                           {shape[0], 1, shape[2], half},
                                           {1, shape[1], 1, half},
                                           {1, shape[1], shape[2], half}});
  // A table that is an input of its own may widen x, whatever the names of its sizes.
  const bool from_x = table.size() == 4 && table[0] == shape[0] && table[1] == 1 && d.dice.Chance(0.7);
  const auto make_table = [&](const char* op) {
    return from_x ? d.Op(op, {Slice(d, x, {0, 0}, {1, half}, {1, 3})}) : d.Operand(type, table);
  };
  Value *cos = make_table("Cos"), *sin = make_table("Sin");
  Values halves = d.dice.Coin()
                      ? Split(d, x, 3, {half, half})
                      : Values{Slice(d, x, {0}, {half}, {3}), Slice(d, x, {half}, {kToTheEnd}, {3})};
  if (Misses(d)) std::swap(halves[0], halves[1]);
  const auto times = [&](Value* a, Value* b) { return d.InAnyOrder("Mul", a, b); };
  if (d.dice.Coin()) {
    return Concat(d,
                  {d.Op("Sub", {times(halves[0], cos), times(halves[1], sin)}),
                   d.Op("Add", {times(halves[1], cos), times(halves[0], sin)})},
                  3);
  }
  const auto twice = [&](Value* part) { return Concat(d, {part, Again(d, part)}, part->rank() - 1); };
  return d.Op("Add",
              {times(x, twice(cos)), times(Concat(d, {d.Op("Neg", {halves[1]}), halves[0]}, 3), twice(sin))});
}

Value* RotaryOnAnyInput(Draft& d, Value* x) {
  Require(d.opset() >= 23 || d.dice.Chance(0.2));
  if (x->rank() != 4) x = d.Input(d.workshop().float_type, {d.AnySize(), 2, d.AnySize(), 6});
  if (StaticSize(x, 3) != 6 || d.dice.Coin()) return Rotary(d, x);
  return Concat(d, {Rotary(d, Slice(d, x, {0}, {4}, {3})), Slice(d, x, {4}, {6}, {3})}, 3);
}

// [batch, tokens, heads * depth] as [batch, heads, tokens, depth].
Value* SplitHeads(Draft& d, Value* x, int64_t heads) {
  return Transpose(d, d.Op("Reshape", {x, d.Vector({0, 0, heads, StaticSize(x, 2) / heads})}), {0, 2, 1, 3});
}

Value* RepeatHeads(Draft& d, Value* x) {
  Value* repeated = d.Op("Expand", {Unsqueeze(d, x, {Misses(d) ? 1 : 2}), d.Vector({1, 1, 2, 1, 1})});
  return d.Op(
      "Reshape",
      {repeated,
       Concat(d, {d.Vector({0, 2 * StaticSize(x, 1)}), SizeOf(d, x, 2), d.Vector({StaticSize(x, 3)})}, 0)});
}

Value* Mask(Draft& d, Value* scores) {
  const DataType type = ElementOf(scores);
  if (d.dice.Coin())
    return d.InAnyOrder(d.dice.OneOf({"Add", "Add", "Sub"}), scores, d.Partner(type, ShapeOf(scores)));
  const double lowest = type == DataType::kFloat16 ? -65504 : std::numeric_limits<float>::lowest();
  Value* fill =
      d.Scalar(scores, d.dice.OneOf({lowest, -1e4, -std::numeric_limits<double>::infinity(), -1.0}));
  Value* condition = d.Partner(DataType::kBool, ShapeOf(scores));
  if (d.dice.Chance(0.7)) return d.Op("Add", {scores, d.Op("Where", {condition, d.Scalar(scores, 0), fill})});
  return d.Op("Where", d.dice.Coin() ? Values{condition, scores, fill} : Values{condition, fill, scores});
}

Value* Attention(Draft& d, Value* x) {
  const bool from_tokens = d.dice.Coin(), grouped = from_tokens && d.dice.Chance(0.3);
  Value* q = from_tokens ? d.Input(d.workshop().float_type, {d.AnySize(), d.AnySize(), 8})
                         : d.FloatOfRank(x, d.dice.Integer(3, 4));
  const DataType type = ElementOf(q);
  Shape keys = ShapeOf(q);
  if (d.dice.Coin()) keys.rbegin()[1] = d.AnySize();
  if (d.dice.Chance(0.1)) keys[d.dice.Integer(0, q->rank() - 3)] = 1;
  if (grouped) keys.back() = 4;
  const bool attends_to_itself = d.dice.Chance(0.6);
  const int64_t heads = from_tokens ? d.dice.OneOf({2, 4}) : 0;
  const std::optional<Dim> past =
      from_tokens && d.dice.Chance(0.3) ? std::optional(d.AnySize()) : std::nullopt;
  const auto key_or_value = [&] {
    // Inputs of their own may have another batch, whatever its name.
    Value* y =
        attends_to_itself ? d.Op("Tanh", {grouped ? Slice(d, q, {0}, {4}, {2}) : q}) : d.Operand(type, keys);
    if (from_tokens) y = SplitHeads(d, y, grouped ? heads / 2 : heads);
    if (past) {
      Shape cache = ShapeOf(y);
      cache[2] = *past;
      y = d.Offer(Concat(d, {d.Input(type, cache), y}, 2));
    }
    return grouped ? RepeatHeads(d, y) : y;
  };
  Value *k = key_or_value(), *v = key_or_value();
  if (from_tokens) q = SplitHeads(d, q, heads);
  if (d.dice.Chance(0.1)) q = Rotary(d, q);
  if (d.dice.Chance(0.3)) q = Scale(d, q, About(d, 0.5));
  Value* scores = d.opset() >= 12 && d.dice.Chance(0.2)
                      ? d.Op("Einsum", {q, k}, {{"equation", std::string("...qd,...kd->...qk")}})
                      : d.Op("MatMul", {q, SwapLastAxes(d, k)});
  for (int64_t i = d.dice.Integer(0, 2); i > 0; --i)
    scores = d.dice.Coin() ? Scale(d, scores, About(d, 0.25)) : Mask(d, scores);
  Value* weights = d.Op("Softmax", {scores},
                        {{"axis", SpellAxis(d, scores->rank() - (Misses(d) ? 2 : 1), scores->rank())}});
  Value* y = d.Op("MatMul", {weights, v});
  if (!from_tokens || y->rank() != 4) return y;
  return d.Op("Reshape", {Transpose(d, y, {0, 2, 1, 3}), d.Vector({0, 0, 8})});
}

}  // namespace

Recipes SpelledOutRecipes() {
  return {{Gelu, 2},    {Activation, 3},       {LayerNorm, 3}, {GroupNorm, 1},
          {Softmax, 1}, {RotaryOnAnyInput, 3}, {Attention, 5}};
}

}  // namespace onnxopt::random_graphs
