#include "patterns/reshaping.h"

#include "graph/op_traits.h"
#include "graph/reshape_target.h"
#include "patterns/axes.h"

namespace onnxopt {
namespace {

constexpr int kMaxSteps = 8;
constexpr int kFirstOpsetWithTargetInput = 5;
constexpr int kFirstOpsetThatFlattensAnyType = 9;

Shape WithLowerBounds(Shape shape, std::span<const Dim> nonzero) {
  for (Dim& dim : shape) {
    if (std::ranges::count(nonzero, dim) > 0) dim = Max(dim, 1);
  }
  return shape;
}

std::optional<Ints> TargetUnlessEmpty(const Shape& from, const Shape& to) {
  Ints target;
  for (size_t axis = 0; axis < to.size(); ++axis)
    target.push_back(to[axis].constant().value_or(axis < from.size() && from[axis] == to[axis] ? 0 : -1));
  return std::ranges::count(target, -1) > 1 ? std::nullopt : std::optional(target);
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

Value* ViewAs(Builder& builder, Value* value, const Shape& shape, bool never_empty) {
  std::vector<Value*> chain = {value};
  while (chain.size() < kMaxSteps && chain.back()->producer() && OnlyReshapes(*chain.back()->producer()))
    chain.push_back(chain.back()->producer()->input(0));
  std::ranges::reverse(chain);
  for (Value* source : chain) {
    if (source->type.shape == shape) return source;
  }
  for (Value* source : chain) {
    if (!source->type.shape) continue;
    const std::optional<Ints> target = never_empty ? TargetUnlessEmpty(*source->type.shape, shape)
                                                   : ConstantReshapeTarget(*source->type.shape, shape);
    if (!target) continue;
    Value* view = builder.Op("Reshape", {source, builder.Vector(*target)});
    view->type.shape = shape;
    return view;
  }
  return nullptr;
}

Value* SwapLastAxes(Builder& builder, Value* x) {
  Value* before = BeforeSwap(x);
  return before ? before : builder.Transpose(x, SwapOfRank(x->rank()));
}

Value* SizeOfAxis(Builder& builder, Value* value, int axis) {
  const Dim size = (*value->type.shape)[axis];
  if (size.is_constant()) return builder.Vector({*size.constant()});
  const auto adopt = [&](Value* other) {
    if (!other || !other->type.shape || !other->type.is_tensor()) return false;
    const auto found = std::ranges::find(*other->type.shape, size);
    if (found == other->type.shape->end()) return false;
    value = other;
    axis = static_cast<int>(found - other->type.shape->begin());
    return true;
  };
  if (!size.symbol() || !std::ranges::any_of(builder.model().graph->inputs(), adopt)) {
    for (int step = 0; step < kMaxSteps && value->producer() && adopt(value->producer()->input(0));) ++step;
  }
  return builder.Sizes(value, axis, axis + 1);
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

}  // namespace onnxopt
