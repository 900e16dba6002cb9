#include "passes/weights/affine.h"

#include <algorithm>
#include <cmath>

#include "graph/node_arguments.h"
#include "graph/op_traits.h"
#include "patterns/constants.h"

namespace onnxopt {
namespace {

// Masks and rounding tricks use larger numbers, and rely on the order of their steps.
constexpr double kMaxShift = 1 << 13;
constexpr double kMaxScale = 1 << 24;

Dim StrideOf(const Shape& shape, size_t axis) { return Product(std::span(shape).subspan(axis + 1)); }

std::optional<Affine> OfBatchNormalization(const Node& node) {
  const Value* x = node.input(0);
  if (node.outputs().size() != 1 || node.attributes.Int("training_mode") ||
      !node.attributes.Int("spatial", 1) || x->rank() < 2) {
    return std::nullopt;
  }
  std::vector<std::vector<double>> parameters;
  for (const Value* input : node.inputs().subspan(1)) {
    std::optional<std::vector<double>> numbers = Numbers(input);
    if (!numbers || (*x->type.shape)[1] != std::ssize(*numbers)) return std::nullopt;
    parameters.push_back(*std::move(numbers));
  }
  if (parameters.size() != 4 || parameters[0].empty()) return std::nullopt;
  Affine affine = {node.input(0), parameters[0], parameters[1], StrideOf(*x->type.shape, 1)};
  const std::vector<double>&mean = parameters[2], &variance = parameters[3];
  for (int64_t c = 0; c < affine.channels(); ++c) {
    affine.scale[c] /= std::sqrt(variance[c] + node.attributes.Float("epsilon", 1e-5f));
    affine.shift[c] -= mean[c] * affine.scale[c];
  }
  return affine;
}

// The stride of a constant whose axes above size 1 are neighbours, and all equal to those of x.
std::optional<Dim> StrideOfConstant(const Ints& sizes, const Value& x) {
  if (std::ssize(sizes) > std::max(x.rank(), 0)) return std::nullopt;
  const auto is_long = [](int64_t size) { return size != 1; };
  const auto first = std::ranges::find_if(sizes, is_long);
  if (first == sizes.end()) return 1;
  const auto last = std::find_if(sizes.rbegin(), sizes.rend(), is_long).base();
  const Shape& shape = *x.type.shape;
  if (!std::equal(first, last, shape.end() - (sizes.end() - first))) return std::nullopt;
  return Product(std::span(shape).last(sizes.end() - last));
}

std::pair<double, double> ScaleAndShift(const Node& node, double constant, bool on_the_left) {
  if (node.Is("Mul")) return {constant, 0};
  if (node.Is("Div")) return {1 / constant, 0};
  if (node.Is("Add")) return {1, constant};
  if (on_the_left) return {-1, constant};
  return {1, -constant};
}

std::optional<Affine> OfArithmetic(const Node& node) {
  const int side = node.input(1)->constant() ? 1 : 0;
  const Weight* constant = node.input(side)->constant();
  Value* x = node.input(1 - side);
  if (!constant || constant->size() == 0 || constant->size() > kMaxChannels || (node.Is("Div") && side == 0))
    return std::nullopt;
  const std::optional<Dim> stride = StrideOfConstant(constant->shape(), *x);
  const std::optional<std::vector<double>> numbers = stride ? Numbers(node.input(side)) : std::nullopt;
  if (!numbers) return std::nullopt;
  Affine affine = {x, {}, {}, *stride};
  for (const double number : *numbers) {
    const auto [scale, shift] = ScaleAndShift(node, number, /*on_the_left=*/side == 0);
    affine.scale.push_back(scale);
    affine.shift.push_back(shift);
  }
  return affine;
}

}  // namespace

bool Affine::scales() const { return std::ranges::count(scale, 1.0) != channels(); }
bool Affine::shifts() const { return std::ranges::count(shift, 0.0) != channels(); }

bool Affine::AlignWith(const Shape& shape, int axis) {
  const int64_t size = shape[axis].constant().value_or(0);
  const Dim wanted = StrideOf(shape, axis);
  // How many neighbours on the axis share a number.
  const std::optional<Dim> ratio = channels() == 1 || stride == wanted ? Dim(1) : ExactDiv(stride, wanted);
  const int64_t run = ratio ? ratio->constant().value_or(0) : 0;
  if (size < 1 || run < 1 || size % (run * channels()) != 0) return false;
  for (std::vector<double>* numbers : {&scale, &shift}) {
    std::vector<double> aligned(size);
    for (int64_t c = 0; c < size; ++c) aligned[c] = (*numbers)[c / run % std::ssize(*numbers)];
    *numbers = std::move(aligned);
  }
  stride = wanted;
  return true;
}

bool Affine::MoveBefore(const Node& transpose) {
  x = transpose.input(0);
  if (channels() == 1) return true;
  const std::optional<Ints> perm = PermutationOf(transpose);
  if (!perm || !x->type.shape || !transpose.output()->type.shape) return false;
  const Shape& shape = *transpose.output()->type.shape;
  for (size_t last = 0; last < shape.size(); ++last) {
    if (StrideOf(shape, last) != stride) continue;
    Dim covered = shape[last];
    for (size_t axis = last; covered != channels() && axis > 0 && (*perm)[axis - 1] + 1 == (*perm)[axis];)
      covered = covered * shape[--axis];
    if (covered != channels()) return false;
    stride = StrideOf(*x->type.shape, (*perm)[last]);
    return true;
  }
  return false;
}

std::optional<Affine> AffineOf(const Node& node) {
  if (node.opset < kFirstBroadcastingOpset ||
      !IsOneOf(node, {"Add", "Sub", "Mul", "Div", "Neg", "BatchNormalization"}) ||
      !IsFloat(node.output()->type.element)) {
    return std::nullopt;
  }
  if (node.Is("Neg")) return Affine{node.input(0), {-1}, {0}};
  std::optional<Affine> affine =
      node.Is("BatchNormalization") ? OfBatchNormalization(node) : OfArithmetic(node);
  if (!affine) return std::nullopt;
  // Trained gains do come close to 0, so only the largest scale has a lower bound.
  const double scale = LargestMagnitude(affine->scale);
  const bool moderate = scale <= kMaxScale && (scale == 0 || scale >= 1 / kMaxScale) &&
                        LargestMagnitude(affine->shift) <= kMaxShift;
  return moderate ? affine : std::nullopt;
}

double LargestMagnitude(const std::vector<double>& numbers) {
  double largest = 0;
  for (const double number : numbers)
    largest = std::isnan(number) ? INFINITY : std::max(largest, std::abs(number));
  return largest;
}

}  // namespace onnxopt
