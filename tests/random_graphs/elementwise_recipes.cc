// Element-wise operators, Casts and reductions, with constants that are neutral or nearly so.
#include "tests/random_graphs/recipes.h"
#include "tests/random_graphs/spellings.h"

namespace onnxopt::random_graphs {
namespace {

using enum DataType;

// Narrower integers have few operators.
bool HasArithmetic(const Value* x) {
  return IsFloat(ElementOf(x)) || ElementOf(x) == kInt32 || ElementOf(x) == kInt64;
}

Value* Unary(Draft& d, Value* x) {
  if (ElementOf(x) == kBool) return d.Op("Not", {x});
  Require(HasArithmetic(x));
  const std::string op = IsFloat(ElementOf(x)) ? d.dice.OneOf({"Relu", "Relu", "Neg", "Abs", "Sigmoid",
                                                               "Tanh", "LeakyRelu", "Floor", "Reciprocal"})
                                               : d.dice.OneOf({"Neg", "Abs"});
  x = d.Op(op, {x});
  return d.dice.Chance(0.2) ? d.Op(op, {x}) : x;
}

Value* Binary(Draft& d, Value* x) {
  Value* other = d.dice.Chance(0.1) ? x : d.Partner(ElementOf(x), ShapeOf(x));
  if (ElementOf(x) == kBool) return d.InAnyOrder(d.dice.OneOf({"And", "Or", "Xor"}), x, other);
  Require(HasArithmetic(x));
  const bool ordered = d.dice.Chance(0.15) && (IsFloat(ElementOf(x)) || d.opset() >= 12);
  return d.InAnyOrder(ordered ? d.dice.OneOf({"Min", "Max"}) : d.dice.OneOf({"Add", "Sub", "Mul"}), x, other);
}

Value* NearlyNeutral(Draft& d, Value* x) {
  Ints shape(d.dice.Chance(0.6) ? 0 : d.dice.Integer(1, x->rank() + 1), 1);
  if (!shape.empty() && x->rank() > 0 && d.dice.Coin()) {
    const Dim last = ShapeOf(x).back();
    shape.back() = last == 1 ? 3 : last.constant().value_or(1);
  }
  if (ElementOf(x) == kBool)
    return d.InAnyOrder(d.dice.OneOf({"And", "Or"}), x, d.Filled(kBool, shape, d.dice.Coin()));
  Require(HasArithmetic(x));
  const bool is_float = IsFloat(ElementOf(x));
  const std::string op = is_float && d.dice.Chance(0.15) ? "Pow" : d.dice.OneOf({"Add", "Sub", "Mul", "Div"});
  double number = op == "Add" || op == "Sub" ? 0 : 1;
  if (d.dice.Chance(0.2) && op != "Div") number = op == "Pow" ? d.dice.OneOf({0, 2}) : d.dice.OneOf({0, -1});
  if (d.dice.Chance(0.2) && is_float && op != "Pow") number += d.dice.OneOf({1e-5, -1e-3});
  Value* constant = d.Filled(ElementOf(x), shape, number);
  // An integer must not be a divisor: it may be 0.
  return op == "Pow" || (op == "Div" && !is_float) ? d.Op(op, {x, constant}) : d.InAnyOrder(op, x, constant);
}

Value* Scales(Draft& d, Value* x) {
  Require(HasArithmetic(x));
  for (int64_t i = d.dice.Integer(1, 3); i > 0; --i) {
    Ints shape;
    for (int64_t axis = d.dice.Integer(0, x->rank()); axis < x->rank(); ++axis)
      shape.push_back(d.dice.Coin() ? ShapeOf(x)[axis].constant().value_or(1) : 1);
    const std::string op = d.dice.OneOf({"Add", "Sub", "Mul", "Mul", "Div"});
    Value* constant = op == "Div" ? d.Weights(ElementOf(x), shape, 0.5, 2) : d.Weights(ElementOf(x), shape);
    x = op == "Div" ? d.Op(op, {x, constant}) : d.InAnyOrder(op, x, constant);
  }
  return x;
}

// Whole numbers, scaled so that many of them land on a step again.
Value* ScalesBeforeStep(Draft& d, Value* x) {
  Require(ElementOf(x) == kFloat);
  x = d.Op("Floor", {Clip(d, d.Op("Mul", {x, d.Scalar(x, 64)}), -255, 255)});
  const double unit = d.dice.OneOf({255.0, 49.0, 10.0, 3.0});
  x = Scale(d, x, 1 / unit);
  if (d.dice.Chance(0.3)) x = d.Op("Sub", {d.Op("Add", {x, d.Scalar(x, 0.3)}), d.Scalar(x, 0.3)});
  if (x->rank() > 0 && d.dice.Chance(0.3))
    x = d.Op("MatMul", {Unsqueeze(d, x, {x->rank()}), d.Filled(kFloat, {1, 1}, 7)});
  x = Scale(d, x, unit * d.dice.OneOf({1.0, 0.5, 0.2}));
  if (d.dice.Chance(0.3)) x = d.dice.Coin() ? d.Op("Abs", {x}) : d.Op("Transpose", {x});
  if (d.dice.Chance(0.3)) return d.Op("Less", {x, d.Op("Ceil", {x})});
  return d.dice.Chance(0.3) ? Cast(d, x, kInt32) : d.Op(d.dice.OneOf({"Floor", "Ceil"}), {x});
}

Value* Casts(Draft& d, Value* x) {
  const DataType first = ElementOf(x);
  for (int64_t i = d.dice.Integer(1, 2); i > 0; --i) {
    const DataType type =
        d.dice.OneOf({kFloat, kFloat, kFloat16, kDouble, kInt32, kInt64, kBool, kInt8, kUint8});
    // A float outside an integer type's range has no defined result.
    if (IsFloat(ElementOf(x)) && IsInteger(type)) x = Clip(d, x, IsUnsigned(type) ? 0 : -100, 100);
    x = Cast(d, x, type);
  }
  if (d.dice.Chance(0.3)) return x;
  if (IsFloat(first) && d.dice.Chance(0.2)) return d.Op("CastLike", {x, d.Operand(first, {})});
  return Cast(d, x, IsFloat(first) ? first : d.workshop().float_type);
}

Value* Choice(Draft& d, Value* x) {
  Require(HasArithmetic(x));
  Value* other = d.Partner(ElementOf(x), ShapeOf(x));
  Value* condition = nullptr;
  if (d.dice.Coin()) {
    condition = d.Op(d.dice.OneOf({"Less", "Greater", "GreaterOrEqual"}), {x, other});
  } else {
    condition = d.dice.Chance(0.3) ? d.Filled(kBool, {}, d.dice.Coin()) : d.Partner(kBool, ShapeOf(x));
  }
  if (d.dice.Chance(0.3)) condition = d.Op("Not", {condition});
  if (d.dice.Chance(0.15)) return condition;
  return d.Op("Where", d.dice.Coin() ? Values{condition, x, other} : Values{condition, other, x});
}

// Truth values as numbers, and back.
Value* Masking(Draft& d, Value* x) {
  Require(HasArithmetic(x));
  Value* truth = d.Partner(kBool, ShapeOf(x));
  Value* mask = Cast(d, truth, ElementOf(x));
  switch (d.dice.Integer(0, 3)) {
    case 0:
      return d.InAnyOrder("Mul", d.InAnyOrder("Mul", x, mask), mask);
    case 1:
      Require(d.opset() >= 11);
      return d.InAnyOrder(d.dice.OneOf({"Equal", "Greater", "Less"}), mask,
                          d.Scalar(x, d.dice.OneOf({0, 0, 1})));
    case 2:
      return d.Op("Where", {truth, x, d.Op("Where", {truth, d.Partner(ElementOf(x), ShapeOf(x)), mask})});
    default:
      return d.InAnyOrder(d.dice.OneOf({"Add", "Sub"}), x, d.Op("Neg", {mask}));
  }
}

Value* Passage(Draft& d, Value* x) {
  if (!IsFloat(ElementOf(x)) || d.dice.Coin()) return d.Op("Identity", {x});
  if (d.dice.Chance(0.2)) return d.Op("Sum", {x, d.Partner(ElementOf(x), ShapeOf(x))});
  if (d.dice.Coin()) return d.Op(d.dice.OneOf({"Dropout", "Sum", "Max"}), {x});
  return Clip(d, d.dice.Coin() ? d.Op("Relu", {x}) : Clip(d, x, -1, 0.5), d.dice.OneOf({-2.f, 0.f, 0.75f}),
              1);
}

Value* Softmax(Draft& d, Value* x) {
  Require(IsFloat(ElementOf(x)));
  return d.Op(d.dice.OneOf({"Softmax", "LogSoftmax"}), {x},
              {{"axis", SpellAxis(d, AnyAxis(d, x), x->rank())}});
}

// The same node again, as a common subexpression.
Value* Twin(Draft& d, Value* x) {
  const Node* node = x->producer();
  Require(node && node->domain.empty() && node->subgraphs().empty() && node->outputs().size() == 1);
  Values inputs(node->inputs().begin(), node->inputs().end());
  if ((node->Is("Add") || node->Is("Mul") || node->Is("Sub")) && d.dice.Coin())
    std::swap(inputs[0], inputs[1]);
  return d.Op(node->op, inputs, node->attributes);
}

Value* ComputedWeight(Draft& d, Value* x) {
  Require(HasArithmetic(x));
  Value* weight = d.Grow(d.Weights(ElementOf(x), {d.dice.Integer(1, 3), d.dice.Integer(1, 4)}), 1);
  Require(ElementOf(weight) == ElementOf(x) && ConstantsOf(ShapeOf(weight)));
  return d.InAnyOrder("Add", x,
                      weight->rank() > 0
                          ? Reduce(d, "ReduceSum", weight, d.dice.Permutation(weight->rank()), false)
                          : weight);
}

}  // namespace

Value* Elementwise(Draft& d, Value* x) {
  Require(x->rank() >= 0);
  return d.dice.OneOf<Recipe>({Unary, Unary, Binary, Binary, Scales, Choice})(d, x);
}

Value* AnyReduction(Draft& d, Value* x) {
  Require(HasArithmetic(x));
  const char* op =
      IsFloat(ElementOf(x)) ? d.dice.OneOf({"ReduceSum", "ReduceMean", "ReduceMax"}) : "ReduceSum";
  const Ints axes = d.dice.Few(x->rank());
  const bool keep_axes = d.dice.Coin();
  Value* reduced = Reduce(d, op, x, axes, keep_axes);
  if (d.dice.Chance(0.7)) return reduced;
  return keep_axes ? Squeeze(d, reduced, axes) : Unsqueeze(d, reduced, axes);
}

Recipes ElementwiseRecipes() {
  return {{Unary, 4},          {Binary, 5},       {NearlyNeutral, 4},   {Scales, 4},  {Casts, 4},
          {Choice, 2},         {Masking, 2},      {Passage, 2},         {Softmax, 1}, {Twin, 2},
          {ComputedWeight, 1}, {AnyReduction, 3}, {ScalesBeforeStep, 2}};
}

}  // namespace onnxopt::random_graphs
