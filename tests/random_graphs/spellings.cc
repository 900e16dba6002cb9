#include "tests/random_graphs/spellings.h"

#include "graph/node_arguments.h"

namespace onnxopt::random_graphs {
namespace {

Value* WithAxes(Draft& d, const std::string& op, Value* x, Ints axes, int64_t rank, int input_from_opset,
                Attributes attributes = {}) {
  Require(!axes.empty());
  for (int64_t& axis : axes) axis = SpellAxis(d, axis, rank);
  if (d.opset() >= input_from_opset) return d.Op(op, {x, d.Vector(axes)}, std::move(attributes));
  attributes.Set("axes", axes);
  return d.Op(op, {x}, std::move(attributes));
}

}  // namespace

void FailAtZero(Draft& d, Value* size) {
  Value* row = d.Op("ConstantOfShape", {size});
  d.Op("Gather", {row, d.Vector({0})});
}

int64_t AnyAxis(Draft& d, const Value* x) {
  Require(x->rank() > 0);
  return d.dice.Integer(0, x->rank() - 1);
}

int64_t SpellAxis(Draft& d, int64_t axis, int64_t rank) {
  return d.opset() >= 11 && d.dice.Chance(0.3) ? axis - rank : axis;
}

Value* Cast(Draft& d, Value* x, DataType type) {
  return d.Op("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
}

Value* Transpose(Draft& d, Value* x, const Ints& perm) {
  Require(!perm.empty());
  if (std::ranges::is_sorted(perm, std::greater()) && d.dice.Coin()) return d.Op("Transpose", {x});
  return d.Op("Transpose", {x}, {{"perm", perm}});
}

Value* SwapLastAxes(Draft& d, Value* x) {
  Require(x->rank() >= 2);
  Ints perm(x->rank());
  std::iota(perm.begin(), perm.end(), 0);
  std::swap(perm.rbegin()[0], perm.rbegin()[1]);
  return Transpose(d, x, perm);
}

Value* Squeeze(Draft& d, Value* x, Ints axes) {
  return WithAxes(d, "Squeeze", x, std::move(axes), x->rank(), 13);
}

Value* Unsqueeze(Draft& d, Value* x, Ints axes) {
  const int64_t rank = std::ssize(ShapeOf(x)) + std::ssize(axes);
  return WithAxes(d, "Unsqueeze", x, std::move(axes), rank, 13);
}

Value* Reduce(Draft& d, const std::string& op, Value* x, Ints axes, bool keep_axes) {
  Value* reduced = WithAxes(d, op, x, std::move(axes), x->rank(), op == "ReduceSum" ? 13 : 18,
                            {{"keepdims", int64_t{keep_axes}}});
  // ONNX Runtime ignores a negative axis on an empty input, and so gets the original wrong.
  const Ints spelled = IntsArgument(*reduced->producer(), "axes", 1).value_or(Ints{0});
  const Dim count = Product(ShapeOf(x));
  if (std::ranges::min(spelled) < 0 && count.lower_bound() < 1) {
    Require(count != 0);
    FailAtZero(d, Unsqueeze(d, d.Op("Size", {x}), {0}));
  }
  return reduced;
}

Value* Concat(Draft& d, const Values& parts, int64_t axis) {
  Require(!parts.empty());
  return d.Op("Concat", parts, {{"axis", SpellAxis(d, axis, parts[0]->rank())}});
}

Value* Slice(Draft& d, Value* x, const Ints& starts, const Ints& ends, Ints axes, const Ints& steps) {
  Require(!axes.empty());
  for (int64_t& axis : axes) axis = SpellAxis(d, axis, x->rank());
  if (d.opset() < 10) {
    Require(std::ranges::count(steps, 1) == std::ssize(steps));
    return d.Op("Slice", {x}, {{"starts", starts}, {"ends", ends}, {"axes", axes}});
  }
  Values inputs = {x, d.Vector(starts), d.Vector(ends)};
  if (axes != Ints{0} || !steps.empty() || d.dice.Coin()) inputs.push_back(d.Vector(axes));
  if (!steps.empty()) inputs.push_back(d.Vector(steps));
  return d.Op("Slice", inputs);
}

Values Split(Draft& d, Value* x, int64_t axis, const Ints& sizes) {
  Attributes attributes = {{"axis", SpellAxis(d, axis, x->rank())}};
  Values inputs = {x};
  if (std::ranges::count(sizes, sizes[0]) == std::ssize(sizes) && d.dice.Coin()) {
    if (d.opset() >= 18) attributes.Set("num_outputs", int64_t{std::ssize(sizes)});
  } else if (d.opset() >= 13) {
    inputs.push_back(d.Vector(sizes));
  } else {
    attributes.Set("split", sizes);
  }
  return d.Outputs("Split", inputs, attributes, sizes.size());
}

Value* Pad(Draft& d, Value* x, const Ints& pads, double fill, const std::string& mode) {
  Require(IsFloat(ElementOf(x)) && !pads.empty());
  if (d.opset() < 11)
    return d.Op("Pad", {x}, {{"pads", pads}, {"value", static_cast<float>(fill)}, {"mode", mode}});
  Values inputs = {x, d.Vector(pads)};
  if (fill != 0 || d.dice.Coin()) inputs.push_back(d.Scalar(x, fill));
  return d.Op("Pad", inputs, {{"mode", mode}});
}

Value* Clip(Draft& d, Value* x, float low, float high) {
  if (d.opset() < 11) return d.Op("Clip", {x}, {{"min", low}, {"max", high}});
  return d.Op("Clip", {x, d.Scalar(x, low), d.Scalar(x, high)});
}

Value* Scale(Draft& d, Value* x, double factor) {
  return d.dice.Coin() ? d.InAnyOrder("Mul", x, d.Scalar(x, factor))
                       : d.Op("Div", {x, d.Scalar(x, 1 / factor)});
}

Value* SizeOf(Draft& d, Value* x, int64_t axis) {
  const int64_t position = SpellAxis(d, axis, x->rank());
  const int64_t way = d.dice.Integer(0, d.opset() >= 15 ? 3 : 2);
  if (way == 3) return d.Op("Shape", {x}, {{"start", position}, {"end", axis + 1}});
  Value* sizes = d.Op("Shape", {x});
  if (way == 0) return Slice(d, sizes, {position}, {axis + 1}, {0});
  if (way == 1) return d.Op("Gather", {sizes, d.Vector({position})});
  return Unsqueeze(d, d.Op("Gather", {sizes, d.Constant(Tensor::Scalar(position))}), {0});
}

Value* SizeOrConstant(Draft& d, Value* x, int64_t axis) {
  const std::optional<int64_t> size = ShapeOf(x)[axis].constant();
  return size && d.dice.Chance(0.8) ? d.Vector({*size}) : SizeOf(d, x, axis);
}

}  // namespace onnxopt::random_graphs
