// Convolutions, matrix products and Einsums, with what passes fold into them.
#include <map>

#include "tests/random_graphs/recipes.h"
#include "tests/random_graphs/spellings.h"

namespace onnxopt::random_graphs {
namespace {

Value* BatchNormalization(Draft& d, Value* x) {
  Require(IsFloat(ElementOf(x)));
  const Ints channels = {StaticSize(x, 1)};
  const DataType type = ElementOf(x);
  return d.Op("BatchNormalization",
              {x, d.Weights(type, channels), d.Weights(type, channels), d.Weights(type, channels),
               d.Weights(type, channels, 0.1, 2)},
              {{"epsilon", d.dice.OneOf({1e-5f, 0.1f})}});
}

}  // namespace

Value* Affine(Draft& d, Value* x, int64_t axis) {
  if (axis < 0) return x;
  for (int64_t i = d.dice.Integer(0, 2); i > 0; --i) {
    if (axis == 1 && d.dice.Chance(0.4)) {
      x = BatchNormalization(d, x);
      continue;
    }
    const int64_t along = d.dice.Chance(0.2) ? AnyAxis(d, x) : axis;
    Ints shape(x->rank() - along, 1);
    Require(!shape.empty());
    shape[0] = ShapeOf(x)[along].constant().value_or(1);
    if (d.dice.Chance(0.2)) shape.clear();
    if (d.dice.Chance(0.05)) shape.insert(shape.begin(), 1);
    x = d.dice.Chance(0.15)
            ? d.Op("Div", {x, d.Weights(ElementOf(x), shape, 0.5, 2)})
            : d.InAnyOrder(d.dice.OneOf({"Mul", "Add", "Add", "Sub"}), x, d.Weights(ElementOf(x), shape));
  }
  return x;
}

namespace {

Value* Image(Draft& d, Value* x) {
  if (IsFloat(ElementOf(x)) && (x->rank() == 3 || x->rank() == 4) && ShapeOf(x)[1].is_constant()) return x;
  Shape shape = {d.AnySize(), d.dice.OneOf({1, 2, 4})};
  for (int64_t i = d.dice.Integer(1, 2); i > 0; --i) shape.push_back(d.dice.Coin() ? d.AnySize() : 5);
  return d.Input(d.workshop().float_type, shape);
}

Value* PadImage(Draft& d, Value* x) {
  Ints pads(2 * x->rank());
  for (size_t i = 0; i < pads.size(); ++i) {
    if (i % x->rank() >= 2 || d.dice.Chance(0.03)) pads[i] = d.dice.Chance(0.03) ? -1 : d.dice.Integer(0, 2);
  }
  if (d.dice.Chance(0.1) && std::ranges::count(pads, -1) == 0) return Pad(d, x, pads, 0, "edge");
  return Pad(d, x, pads, d.dice.Chance(0.85) ? 0 : 1);
}

Attributes Window(Draft& d, const Ints& kernel) {
  Ints strides, pads;
  for (size_t i = 0; i < kernel.size(); ++i) strides.push_back(d.dice.OneOf({1, 1, 2}));
  for (size_t i = 0; i < 2 * kernel.size(); ++i)
    pads.push_back(d.dice.Integer(0, kernel[i % kernel.size()] / 2));
  Attributes attributes = {{"kernel_shape", kernel}, {"strides", strides}};
  if (d.dice.Chance(0.6)) {
    attributes.Set("pads", pads);
  } else if (d.dice.Chance(0.3)) {
    const bool plain = std::ranges::count(strides, 2) == 0;
    attributes.Set("auto_pad",
                   std::string(plain ? d.dice.OneOf({"VALID", "SAME_UPPER", "SAME_LOWER"}) : "VALID"));
  }
  return attributes;
}

Ints AnyKernel(Draft& d, const Value* x) {
  Ints kernel(x->rank() - 2);
  for (size_t i = 0; i < kernel.size(); ++i) {
    const int64_t size = ShapeOf(x)[i + 2].constant().value_or(3);
    Require(size > 0);
    kernel[i] = d.dice.Integer(1, std::min<int64_t>(3, size));
  }
  return kernel;
}

Value* Convolution(Draft& d, Value* x) {
  x = Image(d, x);
  if (d.dice.Chance(0.2)) x = Affine(d, x, 1);
  if (d.dice.Chance(0.4)) x = PadImage(d, x);
  Require(x->rank() <= 4);
  const bool transposed = d.dice.Chance(0.3);
  const int64_t channels = StaticSize(x, 1), groups = channels % 2 == 0 && d.dice.Chance(0.3) ? 2 : 1;
  const int64_t maps = groups * d.dice.Integer(1, 3);
  const Ints kernel = AnyKernel(d, x);
  Attributes attributes = Window(d, kernel);
  if (groups > 1) attributes.Set("group", groups);
  Ints shape = transposed ? Ints{channels, maps / groups} : Ints{maps, channels / groups};
  shape.insert(shape.end(), kernel.begin(), kernel.end());
  Values inputs = {x, d.Weights(ElementOf(x), shape)};
  if (d.dice.Coin())
    inputs.push_back(d.dice.Chance(0.2) ? d.Filled(ElementOf(x), {maps}, 0)
                                        : d.Weights(ElementOf(x), {maps}));
  return Affine(d, d.Op(transposed ? "ConvTranspose" : "Conv", inputs, attributes), 1);
}

Value* Pooling(Draft& d, Value* x) {
  x = Image(d, x);
  if (d.dice.Coin()) x = d.Op("Relu", {x});
  x = PadImage(d, x);
  const Ints kernel = AnyKernel(d, x);
  // ONNX Runtime pools with a window that does not fit, in a way that depends on the opset.
  for (int axis = 2; axis < x->rank(); ++axis) {
    if (ShapeOf(x)[axis].lower_bound() < kernel[axis - 2])
      FailAtZero(d, d.Op("Sub", {SizeOf(d, x, axis), d.Vector({kernel[axis - 2] - 1})}));
  }
  Attributes attributes = Window(d, kernel);
  // Before opset 22, ONNX's checker counts a last window that starts in the padding, and runtimes do not.
  const bool starts_inside =
      !attributes.Has("pads") && std::ranges::count(attributes.IntList("kernel_shape"), 1) == 0;
  if (d.opset() >= (starts_inside ? 10 : 22) && !attributes.Has("auto_pad") && d.dice.Chance(0.2))
    attributes.Set("ceil_mode", int64_t{1});
  if (d.dice.Coin()) return d.Op("MaxPool", {x}, attributes);
  // --opset refuses to take both past opset 18, where ONNX Runtime's versions differ on them.
  attributes.Set("count_include_pad",
                 int64_t{d.dice.Coin() && (d.opset() > 18 || !attributes.Has("ceil_mode"))});
  return d.Op("AveragePool", {x}, attributes);
}

Value* Linear(Draft& d, Value* x) {
  Require(IsFloat(ElementOf(x)));
  if (d.dice.Chance(0.2)) x = Affine(d, x, x->rank() - 1);
  const auto layer = [&] {
    Ints shape = {StaticSize(x, -1), d.dice.Integer(1, 4)};
    if (d.dice.Chance(0.05)) shape.pop_back();
    if (d.dice.Chance(0.05) && shape.size() == 2) shape.insert(shape.begin(), 1);
    Value* y = d.Op("MatMul", {x, d.Weights(ElementOf(x), shape)});
    if (d.dice.Chance(0.15)) y = AnyTranspose(d, y);
    return d.dice.Chance(0.2) ? d.InAnyOrder("Add", y, d.Partner(ElementOf(y), ShapeOf(y)))
                              : Affine(d, y, y->rank() - 1);
  };
  for (int siblings = d.dice.OneOf({0, 0, 1, 2}); siblings > 0; --siblings) d.Offer(layer());
  return layer();
}

Value* MatrixProduct(Draft& d, Value* x) {
  Require(IsFloat(ElementOf(x)) && x->rank() >= 2);
  if (d.dice.Chance(0.3)) x = SwapLastAxes(d, x);
  Shape shape = ShapeOf(x);
  if (d.dice.Chance(0.3)) shape.erase(shape.begin(), shape.end() - 2);
  shape.rbegin()[1] = d.AnySize();
  Value* y = nullptr;
  if (d.dice.Coin()) {
    y = d.Op("MatMul", {x, SwapLastAxes(d, d.Operand(ElementOf(x), shape))});
  } else if (d.dice.Chance(0.7)) {
    std::swap(shape.rbegin()[0], shape.rbegin()[1]);
    y = d.Op("MatMul", {x, d.Operand(ElementOf(x), shape)});
  } else {
    shape.back() = ShapeOf(x).rbegin()[1];
    y = d.Op("MatMul", {d.Operand(ElementOf(x), shape), x});
    // ONNX Runtime leaves garbage where a matrix meets a batch of them in an empty sum.
    if (std::ssize(shape) < x->rank() && shape.back().lower_bound() < 1)
      FailAtZero(d, SizeOf(d, x, x->rank() - 2));
  }
  return d.dice.Chance(0.3) ? SwapLastAxes(d, y) : Affine(d, y, y->rank() - 1);
}

Value* Gemm(Draft& d, Value* x) {
  Require(IsFloat(ElementOf(x)) && x->rank() >= 2);
  const bool flattens = x->rank() > 2, turn_a = !flattens && d.dice.Chance(0.3), turn_b = d.dice.Coin();
  Value* a = flattens ? d.Op("Reshape", {x, d.Vector({-1, StaticSize(x, -1)})}) : x;
  const int64_t depth = StaticSize(a, !turn_a), width = d.dice.Integer(1, 4);
  Values inputs = {a, d.Weights(ElementOf(x), turn_b ? Ints{width, depth} : Ints{depth, width})};
  if (d.opset() < 11 || d.dice.Chance(0.7)) {
    const Dim rows = flattens ? 1 : ShapeOf(a)[turn_a];
    inputs.push_back(
        d.Operand(ElementOf(x), d.dice.OneOf<Shape>({{width}, {width}, {}, {rows, 1}, {rows, width}})));
  }
  Value* y = d.Op("Gemm", inputs,
                  {{"transA", int64_t{turn_a}},
                   {"transB", int64_t{turn_b}},
                   {"alpha", d.dice.OneOf({1.f, 1.f, 0.5f})},
                   {"beta", d.dice.OneOf({1.f, 1.f, 2.f, 0.f})}});
  if (flattens) {
    Value* leading = Slice(d, d.Op("Shape", {x}), {0}, {-1}, {0});
    y = d.Op("Reshape", {y, Concat(d, {leading, d.Vector({width})}, 0)});
  }
  return Affine(d, y, y->rank() - 1);
}

Value* Einsum(Draft& d, Value* x) {
  Require(d.opset() >= 12 && (IsFloat(ElementOf(x)) || ElementOf(x) == DataType::kInt64));
  if (d.dice.Chance(0.3)) x = AnyTranspose(d, x);
  std::map<char, Dim> sizes;
  const auto new_label = [&](const Dim& size) {
    return sizes.emplace(static_cast<char>('a' + sizes.size()), size).first->first;
  };
  // The leading axes of x may be an ellipsis, which some of the other operands share.
  const Shape batch(ShapeOf(x).begin(),
                    ShapeOf(x).begin() + (d.dice.Chance(0.2) ? d.dice.Integer(0, x->rank()) : 0));
  std::string equation = batch.empty() ? "" : "...";
  for (const Dim& size : std::span(ShapeOf(x)).subspan(batch.size())) {
    const bool diagonal = !sizes.empty() && sizes.begin()->second == size && d.dice.Chance(0.15);
    equation += diagonal ? 'a' : new_label(size);
  }
  Values operands = {x};
  for (int64_t others = d.dice.OneOf({0, 1, 1, 1, 1, 2}); others > 0; --others) {
    std::string term;
    for (const auto& [label, size] : sizes) {
      if (d.dice.Chance(0.55) && term.size() < 3) term += label;
    }
    if (d.dice.Chance(0.7)) term += new_label(d.AnySize());
    d.dice.Shuffle(term);
    const bool batched = !batch.empty() && d.dice.Coin();
    Shape shape = batched ? batch : Shape();
    for (const char label : term) shape.push_back(d.dice.Chance(0.03) ? 1 : sizes[label]);
    operands.push_back(d.Operand(ElementOf(x), shape));
    equation += (batched ? ",..." : ",") + term;
  }
  if (d.dice.Chance(0.9)) {
    std::string result;
    for (const auto& [label, size] : sizes) {
      if (d.dice.Chance(std::ranges::count(equation, label) == 1 ? 0.9 : 0.4)) result += label;
    }
    d.dice.Shuffle(result);
    equation += (batch.empty() ? "->" : "->...") + result;
  }
  Require(!sizes.empty());
  Value* y = d.Op("Einsum", operands, {{"equation", equation}});
  if (d.dice.Chance(0.3)) y = Elementwise(d, y);
  return d.dice.Chance(0.3) ? AnyTranspose(d, y) : y;
}

// Two batched products, between which the axes travel in any order.
Value* EinsumChain(Draft& d, Value* x) {
  Require(d.opset() >= 12);
  x = d.FloatOfRank(x, 3);
  const Dim batch = ShapeOf(x)[0], width = d.AnySize();
  std::string between = "bik";
  d.dice.Shuffle(between);
  Value* first = d.Operand(ElementOf(x), {batch, ShapeOf(x)[2], width});
  Value* y = d.Op("Einsum", {x, first}, {{"equation", "bij,bjk->" + between}});
  y = d.dice.Coin() ? Elementwise(d, y) : d.Op(d.dice.OneOf({"Softmax", "Tanh"}), {y});
  Value* second = d.Operand(ElementOf(y), {batch, width, d.AnySize()});
  return d.Op("Einsum", {y, second}, {{"equation", between + ",bkl->bil"}});
}

}  // namespace

Recipes ProductRecipes() {
  return {{Convolution, 4}, {Pooling, 1}, {BatchNormalization, 1}, {Linear, 4}, {MatrixProduct, 3},
          {Gemm, 3},        {Einsum, 9},  {EinsumChain, 2}};
}

}  // namespace onnxopt::random_graphs
