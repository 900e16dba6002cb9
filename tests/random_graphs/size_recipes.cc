// Arithmetic on sizes, as exporters write it, and the operators that read its results.
#include "tests/random_graphs/recipes.h"
#include "tests/random_graphs/spellings.h"

namespace onnxopt::random_graphs {
namespace {

using enum DataType;

// A vector of one element, which may be negative.
Value* Expression(Draft& d, Value* x, int64_t depth) {
  if (depth == 0) {
    if (d.dice.Chance(0.1)) return Unsqueeze(d, d.Op("Size", {x}), {0});
    if (d.dice.Chance(0.2)) x = d.dice.OneOf(d.pool());
    return SizeOf(d, x, AnyAxis(d, x));
  }
  Value* a = Expression(d, x, depth - 1);
  const auto other = [&] {
    return d.dice.Chance(0.3) ? Expression(d, x, 0) : d.Vector({d.dice.Integer(-1, 3)});
  };
  switch (d.dice.Integer(0, 7)) {
    case 0:
      return d.Op(d.dice.OneOf({"Div", "Mod"}), {a, d.Vector({d.dice.OneOf({1, 2, 2, 3, -2})})});
    case 1:
      Require(d.opset() >= 12);
      return d.Op(d.dice.OneOf({"Min", "Max"}), {a, other()});
    case 2:
      return d.Op("Where", {d.Op(d.dice.OneOf({"Equal", "Less", "Greater"}), {a, other()}), other(), a});
    case 3: {
      const DataType type = d.dice.OneOf({kInt32, kFloat, kFloat, kBool, kUint8});
      a = Cast(d, a, type);
      if (type == kFloat && d.dice.Coin())
        a = d.Op(d.dice.OneOf({"Floor", "Ceil", "Identity"}), {Scale(d, a, 0.5)});
      return Cast(d, a, kInt64);
    }
    case 4:
      return d.Op(d.dice.OneOf({"Neg", "Abs"}), {a});
    default:
      return d.InAnyOrder(d.dice.OneOf({"Add", "Sub", "Mul"}), a, other());
  }
}

Value* AnyExpression(Draft& d, Value* x) { return Expression(d, x, d.dice.Integer(0, 3)); }

Value* AsNumbers(Draft& d, Value* x) {
  Value* numbers = AnyExpression(d, x);
  if (IsFloat(ElementOf(x)) && d.dice.Coin()) return d.InAnyOrder("Mul", x, Cast(d, numbers, ElementOf(x)));
  numbers = Concat(d, {numbers, d.Op("Shape", {x})}, 0);
  if (d.dice.Chance(0.3))
    numbers = Reduce(d, d.dice.OneOf({"ReduceProd", "ReduceSum"}), numbers, {0}, d.dice.Coin());
  return numbers;
}

Value* ComputedSlice(Draft& d, Value* x) {
  Require(d.opset() >= 10);
  const int64_t axis = AnyAxis(d, x);
  Value* start = d.dice.Chance(0.6) ? d.Vector({d.dice.OneOf({0, 0, 1})}) : AnyExpression(d, x);
  Value* end = d.dice.Coin() ? SizeOf(d, x, axis) : AnyExpression(d, x);
  return d.Op("Slice", {x, start, end, d.Vector({axis})});
}

Value* Positions(Draft& d, Value* x) {
  const int64_t axis = AnyAxis(d, x);
  const auto number = [&](int64_t value) { return d.Constant(Tensor::Scalar(value)); };
  if (d.dice.Chance(0.4)) {
    return d.Op("Range", {number(d.dice.Integer(-1, 2)), Squeeze(d, AnyExpression(d, x), {0}),
                          number(d.dice.OneOf({1, 1, 2, -1}))});
  }
  Value* all =
      d.Op("Range", {number(d.dice.OneOf({0, 0, 1})), Squeeze(d, SizeOf(d, x, axis), {0}), number(1)});
  return d.Op("Gather", {x, all}, {{"axis", axis}});
}

// Sizes in other places than they came from, so that one which is 0 copies another.
Value* ShuffledReshape(Draft& d, Value* x) {
  Require(x->rank() >= 2);
  Values target;
  for (const int64_t axis : d.dice.Permutation(x->rank())) target.push_back(SizeOrConstant(d, x, axis));
  if (d.dice.Coin()) target[AnyAxis(d, x)] = d.Vector({-1});
  if (d.dice.Chance(0.3)) target = {Expression(d, x, 0), d.Vector({-1})};
  Attributes attributes;
  if (d.opset() >= 14 && d.dice.Chance(0.3)) attributes.Set("allowzero", int64_t{1});
  return d.Op("Reshape", {x, Concat(d, target, 0)}, attributes);
}

// The sizes of another input, which may carry the same names as those of x.
Value* SizesOfNamesake(Draft& d, Value* x) {
  Require(x->rank() > 0);
  Value* namesake = d.Input(ElementOf(x), ShapeOf(x));
  if (d.dice.Chance(0.3)) return d.Op("Expand", {x, d.Op("Shape", {namesake})});
  const int64_t axis = AnyAxis(d, x);
  if (d.dice.Coin())
    d.Offer(d.dice.Coin() ? Concat(d, {x, namesake}, AnyAxis(d, x)) : d.Op("Add", {x, namesake}));
  return d.Op("Sub", {SizeOf(d, x, axis), SizeOf(d, namesake, axis)});
}

// PyTorch's expand, where -1 keeps a size.
Value* ComputedExpand(Draft& d, Value* x) {
  Value* small = d.dice.Coin() ? x : d.Partner(ElementOf(x), ShapeOf(x));
  Values parts;
  for (int axis = 0; axis < x->rank(); ++axis)
    parts.push_back(d.dice.Chance(0.3) ? d.Vector({-1}) : SizeOrConstant(d, x, axis));
  Value* sizes = d.Op("Reshape", {Concat(d, parts, 0), d.Vector({-1})});
  Value* ones = d.Op("ConstantOfShape", {d.Op("Shape", {sizes})}, {{"value", Tensor::Vector({1})}});
  Value* kept = d.Op("Equal", {sizes, d.Op("Mul", {ones, d.Scalar(ones, -1)})});
  Value* expanded = d.Op("Expand", {small, d.Op("Where", {kept, ones, sizes})});
  return IsFloat(ElementOf(x)) && d.dice.Coin() ? d.InAnyOrder("Add", x, expanded) : expanded;
}

Value* FilledLike(Draft& d, Value* x) {
  Require(ElementOf(x) == kFloat && x->rank() > 0);
  Value* like = d.dice.Coin() ? x : d.Partner(kFloat, ShapeOf(x));
  Require(like->rank() > 0);
  const Tensor fill = Tensor::Of<float>({1}, {d.dice.OneOf({0.f, 1.f, 2.f})});
  Value* filled = d.Op("ConstantOfShape", {d.Op("Shape", {like})}, {{"value", fill}});
  return d.dice.Chance(0.3) ? filled : d.InAnyOrder(d.dice.OneOf({"Add", "Mul"}), x, filled);
}

// A Squeeze without axes leaves the rank to the run.
Value* ThroughUnknownRank(Draft& d, Value* x) {
  Require(IsFloat(ElementOf(x)) && x->rank() > 0);
  Value* y = d.Op("Squeeze", {x});
  y = d.dice.Coin() ? d.Op("Transpose", {y})
                    : d.InAnyOrder("Mul", y, d.Filled(ElementOf(x), Ints(d.dice.Integer(0, 1), 1), 1));
  return d.Op("Reshape", {y, d.dice.Coin() ? d.Op("Shape", {x}) : d.Vector({-1})});
}

// x[:, first:last] = u, as PyTorch exports it.
Value* Assignment(Draft& d, Value* x) {
  const std::vector<Dim>& dynamic = d.workshop().dynamic_sizes;
  if (!dynamic.empty() && d.dice.Chance(0.3))
    x = d.Input(ElementOf(x), {d.dice.OneOf(dynamic), d.dice.Integer(2, 6), d.AnySize()});
  // A grid of static sizes is folded before anything else sees it.
  Require(x->rank() >= 2 && StaticSize(x, 1) >= 2 && (!ShapeOf(x)[0].is_constant() || d.dice.Chance(0.2)));
  const auto number = [&](int64_t value) { return d.Constant(Tensor::Scalar(value)); };
  const int64_t size = StaticSize(x, 1), first = d.dice.Integer(-size, size - 2);
  Ints columns = {first, first + 1};
  if (d.dice.Chance(0.2)) std::swap(columns[0], columns[1]);
  Shape shape = ShapeOf(x);
  shape[1] = 2;
  Value* updates =
      d.dice.Chance(0.75) ? d.Op("Abs", {Slice(d, x, {0}, {2}, {1})}) : d.Operand(ElementOf(x), shape);
  Value* sizes = Slice(d, d.Op("Shape", {updates}), {0}, {2}, {0});
  Value* rows = d.Op("Range", {number(0), Squeeze(d, SizeOf(d, updates, 0), {0}), number(1)});
  const auto spread = [&](Value* indices) { return Unsqueeze(d, d.Op("Expand", {indices, sizes}), {2}); };
  Value* grid = Concat(d, {spread(Unsqueeze(d, rows, {1})), spread(d.Vector(columns))}, 2);
  return d.dice.Chance(0.8) ? d.Op("ScatterND", {x, grid, updates})
                            : d.Op("GatherND", {x, Unsqueeze(d, rows, {1})});
}

Value* ThroughSequence(Draft& d, Value* x) {
  const int64_t axis = AnyAxis(d, x), size = StaticSize(x, axis);
  const auto number = [&](int64_t value) { return d.Constant(Tensor::Scalar(value)); };
  Values inputs = {x};
  if (d.dice.Coin()) inputs.push_back(d.dice.Coin() ? number(2) : d.Vector({1, size - 1}));
  Value* parts = d.Op(
      "SplitToSequence", inputs,
      {{"axis", SpellAxis(d, axis, x->rank())}, {"keepdims", int64_t{inputs.size() > 1 || d.dice.Coin()}}});
  Value* part = d.Op("SequenceAt", {parts, number(d.dice.OneOf({0, -1}))});
  if (d.dice.Coin()) return part;
  if (d.dice.Coin()) parts = d.Op("SequenceConstruct", {part});
  parts = d.Op("SequenceInsert", {parts, part, number(d.dice.OneOf({0, 1, -1}))});
  const bool stacks = part->rank() < x->rank();
  return d.Op("ConcatFromSequence", {parts}, {{"axis", axis}, {"new_axis", int64_t{stacks}}});
}

}  // namespace

Recipes SizeRecipes() {
  return {{AsNumbers, 3},       {ComputedSlice, 3},      {Positions, 2},  {ComputedExpand, 2},
          {FilledLike, 2},      {ThroughUnknownRank, 1}, {Assignment, 4}, {ThroughSequence, 1},
          {ShuffledReshape, 2}, {SizesOfNamesake, 2}};
}

}  // namespace onnxopt::random_graphs
