// Operators that only move elements, mostly in the chains that passes shorten.
#include "tests/random_graphs/recipes.h"
#include "tests/random_graphs/spellings.h"

namespace onnxopt::random_graphs {
namespace {

// Merges and splits axes. Each size of the target is computed, constant, copied by a 0 or left to a -1.
Value* AnyReshape(Draft& d, Value* x) {
  const Shape& shape = ShapeOf(x);
  const bool allow_zero = d.opset() >= 14 && d.dice.Chance(0.2);
  Values target;
  bool has_open_size = false;
  for (int64_t axis = 0; axis < x->rank(); ++axis) {
    if (d.dice.Chance(0.1)) target.push_back(d.Vector({1}));
    const bool merges = axis + 1 < x->rank() && d.dice.Chance(0.3);
    const int64_t size = shape[axis].constant().value_or(0);
    if (!has_open_size && d.dice.Chance(merges ? 0.5 : 0.15)) {
      has_open_size = true;
      target.push_back(d.Vector({-1}));
    } else if (merges) {
      target.push_back(d.Op("Mul", {SizeOrConstant(d, x, axis), SizeOrConstant(d, x, axis + 1)}));
    } else if (size > 2 && size % 2 == 0 && d.dice.Coin()) {
      target.push_back(d.Vector({2, size / 2}));
    } else {
      int64_t position = 0;
      for (const Value* part : target) position += StaticSize(part, 0);
      target.push_back(position == axis && !allow_zero && d.dice.Coin() ? d.Vector({0})
                                                                        : SizeOrConstant(d, x, axis));
    }
    axis += merges;
  }
  if (target.empty()) target.push_back(d.Vector({1}));
  Ints constant;
  bool all_constant = true;
  for (const Value* part : target) {
    const std::optional<Ints> sizes = part->type.contents ? ConstantsOf(*part->type.contents) : std::nullopt;
    all_constant = all_constant && sizes;
    if (sizes) constant.insert(constant.end(), sizes->begin(), sizes->end());
  }
  Value* sizes = all_constant && d.dice.Chance(0.8) ? d.Vector(constant) : Concat(d, target, 0);
  return allow_zero ? d.Op("Reshape", {x, sizes}, {{"allowzero", int64_t{1}}}) : d.Op("Reshape", {x, sizes});
}

Value* AnyView(Draft& d, Value* x) {
  Ints ones;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (ShapeOf(x)[axis] == 1 && d.dice.Chance(0.7)) ones.push_back(axis);
  }
  if (!ones.empty() && d.dice.Coin()) return Squeeze(d, x, ones);
  if (d.dice.Coin()) return AnyReshape(d, x);
  if (d.dice.Chance(0.3)) return d.Op("Flatten", {x}, {{"axis", SpellAxis(d, AnyAxis(d, x), x->rank())}});
  return Unsqueeze(d, x, d.dice.Few(x->rank() + 1));
}

Value* AnySlice(Draft& d, Value* x) {
  const Ints axes = d.dice.Few(x->rank());
  Ints starts, ends, steps;
  for (const int64_t axis : axes) {
    const int64_t size = ShapeOf(x)[axis].constant().value_or(3);
    const bool backward = d.dice.Chance(0.15);
    steps.push_back((backward ? -1 : 1) * (d.dice.Chance(0.15) ? 2 : 1));
    starts.push_back(backward ? d.dice.OneOf<int64_t>({-1, -1, size, 1})
                              : d.dice.OneOf<int64_t>({0, 0, 0, 1, -1, -2, -9}));
    ends.push_back(backward ? d.dice.OneOf<int64_t>({-kToTheEnd, -9, 0})
                            : d.dice.OneOf<int64_t>({kToTheEnd, kToTheEnd, size, size, -1, 2}));
  }
  if (std::ranges::count(steps, 1) == std::ssize(steps) && d.dice.Coin()) steps.clear();
  Value* slice = Slice(d, x, starts, ends, axes, steps);
  Require(std::ranges::count(ShapeOf(slice), 0) == 0 || d.dice.Chance(0.1));
  return slice;
}

Value* AnyConcat(Draft& d, Value* x) {
  const int64_t axis = AnyAxis(d, x);
  Values parts = {x};
  for (int64_t i = d.dice.OneOf({0, 1, 1, 1, 2}); i > 0; --i) {
    Shape shape = ShapeOf(x);
    if (d.dice.Coin()) shape[axis] = d.dice.Chance(0.15) ? 0 : d.AnySize();
    parts.push_back(d.dice.Chance(0.2) ? x : d.Operand(ElementOf(x), shape));
  }
  d.dice.Shuffle(parts);
  return Concat(d, parts, axis);
}

Value* AnyPad(Draft& d, Value* x) {
  Ints pads(2 * x->rank());
  for (const int64_t i : d.dice.Few(std::ssize(pads))) pads[i] = d.dice.OneOf({0, 1, 1, 2, -1});
  if (d.dice.Chance(0.15) && std::ranges::count(pads, -1) == 0) return Pad(d, x, pads, 0, "edge");
  return Pad(d, x, pads, d.dice.OneOf({0.0, 0.0, 1.5}));
}

Value* AnyGather(Draft& d, Value* x) {
  const int64_t axis = AnyAxis(d, x), size = ShapeOf(x)[axis].constant().value_or(1);
  Require(size > 0);
  Ints indices(d.dice.OneOf<int64_t>({1, 1, 2, size}));
  const bool in_order = d.dice.Coin();
  for (int64_t i = 0; i < std::ssize(indices); ++i)
    indices[i] = SpellAxis(d, in_order ? i % size : d.dice.Integer(0, size - 1), size);
  Value* index =
      indices.size() == 1 && d.dice.Coin() ? d.Constant(Tensor::Scalar(indices[0])) : d.Vector(indices);
  return d.Op("Gather", {x, index}, {{"axis", SpellAxis(d, axis, x->rank())}});
}

Value* AnyRepeat(Draft& d, Value* x) {
  const bool tiles = d.dice.Chance(0.3);
  Ints numbers;
  for (const Dim& size : ShapeOf(x)) {
    const int64_t kept = tiles || d.dice.Coin() ? 1 : size.constant().value_or(1);
    numbers.push_back((tiles || size == 1) && d.dice.Chance(0.3) ? 2 : kept);
  }
  if (!tiles && d.dice.Chance(0.3)) numbers.insert(numbers.begin(), d.dice.Integer(1, 2));
  Require(!numbers.empty());
  Value* repeated = d.Op(tiles ? "Tile" : "Expand", {x, d.Vector(numbers)});
  return d.dice.Coin() ? Elementwise(d, repeated) : repeated;
}

// Cuts an axis by a Split, by Slices or by Gathers, and mostly joins the pieces again.
Value* Pieces(Draft& d, Value* x) {
  const int64_t axis = AnyAxis(d, x), size = StaticSize(x, axis);
  Require(size > 1 && size <= 8);
  const int64_t way = d.dice.Integer(0, size <= 4 ? 2 : 1), cut = d.dice.Integer(1, size - 1);
  Values pieces;
  if (way == 0) {
    pieces = Split(d, x, axis, {cut, size - cut});
  } else if (way == 1) {
    const int64_t second = d.dice.Chance(0.15) ? cut - 1 : cut;
    pieces = {Slice(d, x, {0}, {cut}, {axis}),
              Slice(d, x, {second}, {d.dice.OneOf({size, kToTheEnd})}, {axis})};
  } else {
    const bool drops_axis = d.dice.Coin();
    for (int64_t i = 0; i < size; ++i) {
      pieces.push_back(
          d.Op("Gather", {x, drops_axis ? d.Constant(Tensor::Scalar(i)) : d.Vector({i})}, {{"axis", axis}}));
    }
    if (drops_axis && d.dice.Coin()) {
      for (Value* piece : pieces) d.Offer(piece);
      return pieces[0];
    }
    for (Value*& piece : pieces) piece = drops_axis ? Unsqueeze(d, piece, {axis}) : piece;
  }
  if (d.dice.Chance(0.3)) {
    d.Offer(pieces[0]);
    return pieces[1];
  }
  if (d.dice.Chance(0.3)) d.dice.Shuffle(pieces);
  return Concat(d, pieces, axis);
}

template <Recipe kStep>
Value* Chain(Draft& d, Value* x) {
  for (int64_t i = d.dice.OneOf({1, 2, 2, 3}); i > 0; --i) {
    Require(x->rank() >= 0);
    x = kStep(d, x);
  }
  return x;
}

Value* AnyMove(Draft& d, Value* x) {
  return d.dice.OneOf<Recipe>({AnyTranspose, AnyView, AnySlice, AnyConcat, AnyPad, AnyGather, Pieces})(d, x);
}

Value* BetweenTransposes(Draft& d, Value* x) {
  const Ints perm = d.dice.Permutation(x->rank());
  Value* y = Transpose(d, x, perm);
  if (d.dice.Chance(0.3)) {
    Value* other = Transpose(d, d.Operand(ElementOf(x), ShapeOf(x)), perm);
    y = IsFloat(ElementOf(x)) && d.dice.Coin() ? d.Op("Sub", {y, other})
                                               : Concat(d, {y, other}, AnyAxis(d, y));
  }
  for (int64_t i = d.dice.Integer(1, 2); i > 0; --i) {
    Require(y->rank() >= 0);
    y = d.dice.Chance(0.15) ? d.Grow(y, 1)
                            : d.dice.OneOf<Recipe>({Elementwise, Elementwise, AnyReduction, AnyMove})(d, y);
  }
  if (y->rank() != x->rank() || d.dice.Chance(0.2)) return AnyTranspose(d, y);
  Ints inverse(perm.size());
  for (size_t i = 0; i < perm.size(); ++i) inverse[perm[i]] = static_cast<int64_t>(i);
  return Transpose(d, y, inverse);
}

Value* BetweenViews(Draft& d, Value* x) {
  Value* y = Elementwise(d, AnyView(d, x));
  const bool as_many = Product(ShapeOf(y)) == Product(ShapeOf(x));
  return as_many && x->rank() > 0 && d.dice.Coin() ? d.Op("Reshape", {y, d.Op("Shape", {x})}) : AnyView(d, y);
}

}  // namespace

Value* AnyTranspose(Draft& d, Value* x) {
  return Transpose(d, x, d.dice.Permutation(std::ssize(ShapeOf(x))));
}

Recipes LayoutRecipes() {
  return {{Chain<AnyTranspose>, 3}, {Chain<AnyView>, 6}, {Chain<AnySlice>, 4},
          {Chain<AnyConcat>, 3},    {Chain<AnyPad>, 2},  {Chain<AnyMove>, 5},
          {Chain<AnyRepeat>, 3},    {AnyGather, 1},      {Pieces, 4},
          {BetweenTransposes, 6},   {BetweenViews, 3}};
}

}  // namespace onnxopt::random_graphs
