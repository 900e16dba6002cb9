// Graphs that compute more than they use, or copy what they could read in place.
#include "tests/random_graphs/recipes.h"
#include "tests/random_graphs/spellings.h"

namespace onnxopt::random_graphs {
namespace {

Value* Product(Draft& d, Value* x, int64_t outputs) {
  Value* y = d.Op("MatMul", {x, d.Weights(ElementOf(x), {StaticSize(x, -1), outputs})});
  return d.dice.Chance(0.7) ? d.InAnyOrder("Add", y, d.Weights(ElementOf(x), {outputs})) : y;
}

Value* Pick(Draft& d, Value* x, int64_t axis) {
  const int64_t first = d.dice.OneOf({0, 0, -1, -1, 1, -2});
  if (d.dice.Coin())
    return Slice(d, x, {first}, {d.dice.OneOf<int64_t>({first + 1, first + 2, kToTheEnd})}, {axis});
  Value* indices = d.dice.Chance(0.7) ? d.Constant(Tensor::Scalar(first)) : d.Vector({first, 0});
  return d.Op("Gather", {x, indices}, {{"axis", axis}});
}

Value* PartlyUsed(Draft& d, Value* x) {
  if (d.dice.Coin()) x = d.Input(d.workshop().float_type, {d.AnySize(), d.dice.Coin() ? d.AnySize() : 16, 8});
  Require(IsFloat(ElementOf(x)) && x->rank() >= 2);
  x = Product(d, x, 12);
  if (d.dice.Coin()) x = Elementwise(d, x);
  Require(IsFloat(ElementOf(x)));
  if (x->rank() == 3 && d.dice.Coin()) x = d.Op("Reshape", {x, d.Vector({0, 0, 3, 4})});
  if (d.dice.Chance(0.3)) x = AnyTranspose(d, x);
  if (d.dice.Chance(0.3)) x = d.Op("Softmax", {x}, {{"axis", AnyAxis(d, x)}});
  const int64_t axis = AnyAxis(d, x);
  if (d.dice.Chance(0.3)) {
    const Values parts = Split(d, x, axis, {1, StaticSize(x, axis) - 2, 1});
    if (d.dice.Coin()) d.Offer(parts[1]);
    if (d.dice.Coin()) d.Offer(parts[2]);
    return parts[0];
  }
  if (d.dice.Chance(0.2)) d.Offer(Pick(d, x, axis));
  return Pick(d, x, axis);
}

Value* Weighted(Draft& d, Value* scores, Value* values) {
  if (d.dice.Coin()) scores = Scale(d, scores, 0.5);
  if (d.dice.Coin()) {
    Value* keep = d.Partner(DataType::kBool, ShapeOf(scores));
    Value* mask = d.Op("Where", {keep, d.Scalar(scores, 0), d.Scalar(scores, -INFINITY)});
    scores = d.InAnyOrder("Add", scores, mask);
  }
  Value* p = d.Op("Softmax", {scores}, {{"axis", d.dice.Chance(0.9) ? int64_t{3} : 2}});
  if (d.dice.Chance(0.7)) p = d.Op("Where", {d.Op("IsNaN", {p}), d.Scalar(p, 0), p});
  return d.Op("MatMul", {p, values});
}

// Its keys and values are projected from the tokens.
Value* ProjectedAttention(Draft& d, Value*) {
  const Dim batch = d.dice.Coin() ? d.AnySize() : 1, length = d.dice.Coin() ? d.AnySize() : 40;
  Value* tokens = d.Input(d.workshop().float_type, {batch, length, 32});
  const auto heads = [&](const Ints& perm) {
    return Transpose(d, d.Op("Reshape", {Product(d, tokens, 32), d.Vector({0, 0, 2, 16})}), perm);
  };
  Value* queries =
      d.dice.Coin() ? d.Input(ElementOf(tokens), {batch, 2, d.AnySize(), 16}) : heads({0, 2, 1, 3});
  Value* y = Weighted(d, d.Op("MatMul", {queries, heads({0, 2, 3, 1})}), heads({0, 2, 1, 3}));
  return d.dice.Coin() ? Pick(d, y, 2) : y;
}

Value* GroupedAttention(Draft& d, Value*) {
  const DataType type = d.workshop().float_type;
  const Dim batch = d.AnySize(), length = d.dice.Coin() ? d.AnySize() : 16;
  const int64_t groups = d.dice.Integer(1, 2), run = d.dice.Integer(2, 3);
  Value* stretch = d.dice.Coin() ? SizeOf(d, d.Input(type, {length}), 0) : d.Vector({1});
  const auto repeated = [&] {
    // The repeats may also come before the groups, which is another order of heads.
    const int64_t axis = d.dice.Chance(0.9) ? 2 : 1;
    Value* cache = Unsqueeze(d, d.Input(type, {batch, groups, length, 8}), {axis});
    Ints sizes(3, 1);
    sizes[axis] = run;
    Value* all = d.dice.Chance(0.8)
                     ? d.Op("Expand", {cache, Concat(d, {d.Vector(sizes), stretch, d.Vector({1})}, 0)})
                     : d.Op("Tile", {cache, Concat(d, {d.Vector(sizes), d.Vector({1, 1})}, 0)});
    return d.Op("Reshape", {all, d.Vector({0, groups * run, -1, 8})});
  };
  Value *queries = d.Input(type, {batch, groups * run, d.AnySize(), 8}), *keys = SwapLastAxes(d, repeated());
  if (d.dice.Coin()) std::tie(queries, keys) = std::pair(Scale(d, queries, 0.6), Scale(d, keys, 0.6));
  return Weighted(d, d.Op("MatMul", {queries, keys}), repeated());
}

Value* RepeatedOperand(Draft& d, Value* x) {
  x = d.FloatOfRank(x, d.dice.Integer(2, 3));
  const int64_t axis = d.dice.Integer(0, x->rank());
  x = Unsqueeze(d, x, {axis});
  Values sizes(x->rank(), d.Vector({1}));
  sizes[axis] = SizeOrConstant(d, d.Input(ElementOf(x), {d.AnySize()}), 0);
  x = d.Op(d.dice.OneOf({"Expand", "Tile"}), {x, Concat(d, sizes, 0)});
  return Product(d, d.dice.Coin() ? AnyTranspose(d, x) : x, 16);
}

Value* MatrixChain(Draft& d, Value*) {
  const auto size = [&] { return Dim(d.dice.OneOf({2, 32, 32})); };
  Dim inner = size();
  Value* y = d.Input(d.workshop().float_type, {d.dice.Chance(0.2) ? d.AnySize() : 1, size(), inner});
  for (int factors = d.dice.Integer(2, 3); factors > 0; --factors) {
    Shape shape = {inner, size()};
    inner = shape.back();
    if (d.dice.Coin()) shape.insert(shape.begin(), ShapeOf(y)[0]);
    y = d.Op("MatMul", {y, d.Input(ElementOf(y), shape)});
  }
  return y;
}

Value* RelativeLookup(Draft& d, Value*) {
  Require(d.opset() >= 12 && !d.workshop().dynamic_sizes.empty());
  Value* x = d.Input(d.workshop().float_type, {d.dice.OneOf(d.workshop().dynamic_sizes), 4});
  const auto number = [&](int64_t value) { return d.Constant(Tensor::Scalar(value)); };
  Value* positions = d.Op("Range", {number(0), Squeeze(d, SizeOf(d, x, 0), {0}), number(1)});
  Value* distances = d.Op("Sub", {Unsqueeze(d, positions, {1}), d.Vector({0, 3})});
  if (d.dice.Chance(0.7)) distances = d.Op("Add", {distances, number(150)});
  Value* scores = d.Op("MatMul", {x, d.Weights(ElementOf(x), {4, 300})});
  return d.Op("GatherElements", {scores, distances}, {{"axis", int64_t{1}}});
}

// The normalizations that the target runs faster in other spellings.
Value* SlowNorm(Draft& d, Value* x) {
  x = d.FloatOfRank(x, 3);
  if (d.dice.Chance(0.3)) return d.Op("Softmax", {x}, {{"axis", int64_t{0}}});
  if (d.dice.Coin()) return d.Op("Pow", {d.Op("Pow", {x, d.Scalar(x, 2)}), d.Scalar(x, 0.5)});
  Value* sum = d.Op("Add", {x, d.Operand(ElementOf(x), ShapeOf(x))});
  return d.Op("LayerNormalization", {sum, d.Weights(ElementOf(x), {StaticSize(x, -1)})});
}

}  // namespace

Recipes WastefulRecipes() {
  return {{PartlyUsed, 4},  {ProjectedAttention, 3}, {GroupedAttention, 3}, {RepeatedOperand, 1},
          {MatrixChain, 1}, {RelativeLookup, 1},     {SlowNorm, 1}};
}

}  // namespace onnxopt::random_graphs
