// Linear layers side by side, in a row, and beside the operators that they commute with.
#include "tests/random_graphs/recipes.h"
#include "tests/random_graphs/spellings.h"

namespace onnxopt::random_graphs {
namespace {

Value* NewImage(Draft& d, int64_t channels, int64_t rank, int64_t size) {
  Shape shape = {d.dice.Coin() ? d.AnySize() : 1, channels};
  while (std::ssize(shape) < rank) shape.push_back(d.dice.Chance(0.2) ? d.AnySize() : size);
  return d.Input(d.workshop().float_type, shape);
}

struct Filter {
  int64_t outputs, kernel = 1, groups = 1, stride = 1, dilation = 1;
};

// It mostly pads so that the kernel's middle meets each pixel.
Value* Conv(Draft& d, Value* x, const Filter& filter) {
  const size_t axes = x->rank() - 2;
  Ints shape = {filter.outputs, StaticSize(x, 1) / filter.groups};
  Ints pads(2 * axes, filter.kernel / 2 * filter.dilation);
  shape.resize(x->rank(), filter.kernel);
  if (filter.kernel > 1 && d.dice.Chance(0.15)) {
    --pads[0];
    ++pads[axes];
  }
  Values inputs = {x, d.Weights(ElementOf(x), shape)};
  if (d.dice.Chance(0.7)) inputs.push_back(d.Weights(ElementOf(x), {filter.outputs}));
  return d.Op("Conv", inputs,
              {{"group", filter.groups},
               {"strides", Ints(axes, filter.stride)},
               {"dilations", Ints(axes, filter.dilation)},
               {"pads", pads}});
}

Value* Dense(Draft& d, Value* x, int64_t outputs) {
  const int64_t inputs = StaticSize(x, -1);
  const DataType type = ElementOf(x);
  if (x->rank() == 2 && d.dice.Coin())
    return d.Op("Gemm", {x, d.Weights(type, {outputs, inputs}), d.Weights(type, {outputs})},
                {{"transB", int64_t{1}}});
  Value* y = d.Op("MatMul", {x, d.Weights(type, {inputs, outputs})});
  return d.dice.Coin() ? d.InAnyOrder("Add", y, d.Weights(type, {outputs})) : y;
}

Value* AddUp(Draft& d, Values terms, int64_t channel_axis) {
  d.dice.Shuffle(terms);
  Value* sum = nullptr;
  for (Value* term : terms) {
    if (d.dice.Chance(0.4)) term = Affine(d, term, channel_axis);
    sum = sum ? d.InAnyOrder(d.dice.OneOf({"Add", "Add", "Sub"}), sum, term) : term;
  }
  return sum;
}

Value* ParallelConvs(Draft& d, Value*) {
  Value* x = NewImage(d, 4, d.dice.Integer(3, 4), 5);
  Filter filter = {4, 3, d.dice.OneOf({1, 1, 2, 4}), d.dice.OneOf({1, 1, 2}), d.dice.OneOf({1, 1, 2})};
  Values terms = {Conv(d, x, filter)};
  if (filter.stride == 1 && d.dice.Coin()) terms.push_back(x);
  if (d.dice.Chance(0.3)) terms.push_back(Conv(d, Conv(d, x, {2}), {4, 3, 1, filter.stride}));
  if (d.dice.Chance(0.2)) terms.push_back(d.Operand(ElementOf(x), ShapeOf(terms[0])));
  filter.kernel = d.dice.OneOf({1, 1, 3, 5});
  if (d.dice.Chance(0.2)) filter.dilation = filter.groups = 1;
  terms.push_back(Conv(d, x, filter));
  return AddUp(d, terms, 1);
}

Value* Adapter(Draft& d, Value* x) {
  x = d.FloatOfRank(x, d.dice.Integer(2, 3));
  const int64_t width = StaticSize(x, -1);
  Values terms = {Dense(d, x, width), Scale(d, Dense(d, Dense(d, x, 2), width), 0.5)};
  if (d.dice.Chance(0.3)) terms.push_back(x);
  return AddUp(d, terms, x->rank() - 1);
}

Value* LayersInARow(Draft& d, Value*) {
  Value* x = NewImage(d, 3, d.dice.Integer(3, 4), 4);
  const auto any_filter = [&](int64_t outputs) {
    return Filter{outputs, d.dice.OneOf({1, 1, 3}), 1, d.dice.OneOf({1, 1, 2})};
  };
  x = d.dice.Coin() ? Conv(d, x, any_filter(6)) : Dense(d, x, 6);
  if (d.dice.Chance(0.3)) x = d.Op("Reshape", {x, d.Vector({0, StaticSize(x, 1), -1})});
  if (d.dice.Coin()) x = d.dice.Coin() ? SwapLastAxes(d, x) : AnyTranspose(d, x);
  return d.dice.Coin() ? Conv(d, x, any_filter(2)) : Dense(d, x, 2);
}

// By 2, along the axes of the image.
Value* Upsample(Draft& d, Value* x) {
  std::vector<float> scales(x->rank(), 2);
  scales[0] = scales[1] = 1;
  Value* factors = d.Constant(Tensor::Of({x->rank()}, scales));
  const std::string mode = d.dice.OneOf({"nearest", "nearest", "linear"});
  if (d.opset() < 11) return d.Op(d.opset() < 10 ? "Upsample" : "Resize", {x, factors}, {{"mode", mode}});
  Require(d.opset() >= 13);
  const std::string coordinates = d.dice.OneOf({"asymmetric", "half_pixel", "half_pixel"});
  const bool floors = (coordinates == "asymmetric") == d.dice.Chance(0.85);
  const Attributes attributes = {{"mode", mode},
                                 {"coordinate_transformation_mode", coordinates},
                                 {"nearest_mode", std::string(floors ? "floor" : "round_prefer_ceil")}};
  if (d.dice.Coin()) return d.Op("Resize", {x, nullptr, factors}, attributes);
  Value* sizes = d.Op("Mul", {d.Op("Shape", {x}), d.Vector(Ints(scales.begin(), scales.end()))});
  return d.Op("Resize", {x, nullptr, nullptr, sizes}, attributes);
}

Value* UpsampledConv(Draft& d, Value*) {
  Value* x = NewImage(d, 32, d.dice.Integer(3, 4), 3);
  x = Upsample(d, x);
  if (d.dice.Chance(0.3)) {
    Shape shape = ShapeOf(x);
    shape[1] = 2;
    x = Concat(d, {d.Operand(ElementOf(x), shape), x}, 1);
  }
  return Conv(d, x, {2, d.dice.OneOf({1, 2, 3, 3})});
}

Value* PooledLayer(Draft& d, Value*) {
  Value* x = NewImage(d, 2, d.dice.Integer(3, 4), 6);
  const size_t axes = x->rank() - 2;
  x = d.dice.Chance(0.7) ? Conv(d, x, {16}) : Dense(d, x, 16);
  for (int axis = 0; axis < x->rank(); ++axis) FailAtZero(d, SizeOf(d, x, axis));
  if (d.dice.Chance(0.3)) return d.Op("GlobalAveragePool", {x});
  if (d.dice.Coin()) return Reduce(d, "ReduceMean", x, d.dice.Few(x->rank()), d.dice.Coin());
  return d.Op("AveragePool", {x},
              {{"kernel_shape", Ints(axes, 3)},
               {"strides", Ints(axes, 3)},
               {"pads", Ints(2 * axes, 1)},
               {"count_include_pad", int64_t{d.dice.Coin()}}});
}

// The convolutions that the target runs faster in another spelling.
Value* SlowConv(Draft& d, Value*) {
  const int64_t channels = d.dice.OneOf({8, 16, 16});
  Value* x = NewImage(d, channels, d.dice.OneOf({3, 3, 4}), 4);
  for (int layers = d.dice.Integer(1, 2); layers > 0; --layers) {
    const int64_t groups = d.dice.Chance(0.7) ? StaticSize(x, 1) : 1;
    x = d.Op("Tanh", {Conv(d, x, {16, 3, groups, d.dice.OneOf({1, 2}), d.dice.OneOf({1, 2})})});
  }
  return x;
}

}  // namespace

Recipes LinearRecipes() {
  return {{ParallelConvs, 2}, {Adapter, 1},     {LayersInARow, 2},
          {UpsampledConv, 3}, {PooledLayer, 2}, {SlowConv, 1}};
}

}  // namespace onnxopt::random_graphs
