#include "passes/algebra/reshaping.h"

#include "graph/reshape_target.h"

namespace onnxopt::algebra {
namespace {

constexpr int kFirstOpsetWithTargetInput = 5;
constexpr int kFirstOpsetThatFlattensAnyType = 9;

Shape WithLowerBounds(Shape shape, std::span<const Dim> nonzero) {
  for (Dim& dim : shape) {
    if (std::ranges::count(nonzero, dim) > 0) dim = Max(dim, 1);
  }
  return shape;
}

}  // namespace

Value* ReshapeTo(Builder& builder, Value* x, const Shape& wanted, std::span<const Dim> nonzero) {
  if (!x->type.shape || builder.opset() < kFirstOpsetWithTargetInput) return nullptr;
  const Shape& from = *x->type.shape;
  if (from == wanted) return x;
  const std::optional<Ints> target =
      ConstantReshapeTarget(WithLowerBounds(from, nonzero), WithLowerBounds(wanted, nonzero));
  // Other tools lose track of the size behind a -1, so the other operators come before that.
  if (!target || std::ranges::count(*target, -1) > 0) {
    if (const std::optional<Ints> axes = ExtraUnitAxes(wanted, from)) return builder.Unsqueeze(x, *axes);
    if (const std::optional<Ints> axes = ExtraUnitAxes(from, wanted)) return builder.Squeeze(x, *axes);
  }
  if (target) return builder.Op("Reshape", {x, builder.Vector(*target)});
  if (wanted.size() != 2 || builder.opset() < kFirstOpsetThatFlattensAnyType) return nullptr;
  for (int64_t axis = 0; axis < std::ssize(from); ++axis) {
    if (Product(std::span(from).first(axis)) == wanted[0] &&
        Product(std::span(from).subspan(axis)) == wanted[1])
      return builder.Op("Flatten", {x}, {{"axis", axis}});
  }
  return nullptr;
}

Shape NonzeroSizesAt(const Node& node) {
  if (!node.Is("Reshape") || node.attributes.Int("allowzero") || !node.input(1) ||
      !node.input(1)->type.contents)
    return {};
  const Shape& target = *node.input(1)->type.contents;
  const std::optional<Shape>&from = node.input(0)->type.shape, &to = node.output()->type.shape;
  if (!from || !to || to->size() != target.size() || std::ranges::count(target, Dim(-1)) == 0) return {};
  Shape nonzero;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (target[axis] != -1 && (*to)[axis] != 0) nonzero.push_back((*to)[axis]);
  }
  return nonzero;
}

}  // namespace onnxopt::algebra
