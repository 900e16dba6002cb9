// Operators that read shapes, make tensors of a given shape, or rearrange axes.
#include "graph/inference/inference.h"
#include "graph/inference/rule.h"
#include "graph/node_arguments.h"

namespace onnxopt::inference {
namespace {

// For the operators that leave the elements in their order.
absl::Status Reshaped(Context& c, Shape shape) {
  if (c.contents(0) && HasFollowedContents(c.out().element, shape) &&
      Product(shape) == std::ssize(*c.contents(0))) {
    c.out().contents = *c.contents(0);
  }
  c.out().shape = std::move(shape);
  return absl::OkStatus();
}

// The size of the one axis of a Reshape's result that follows from the `others`. With `allowzero`, newer
// runtimes take a -1 beside a 0, and then count each 0 as 1.
Dim RemainingSize(Shape input, Shape others, bool allows_zero) {
  const Dim stated = Product(others);
  std::erase_if(others, [&](const Dim& size) {
    const auto same = std::ranges::find(input, size);
    if (same == input.end()) return false;
    input.erase(same);
    return true;
  });
  const Dim quotient = FloorDiv(Product(input), Product(others));
  if (!allows_zero) return quotient;
  for (Shape* sizes : {&input, &others}) {
    for (Dim& size : *sizes) size = Max(size, 1);
  }
  return IfZero(stated, FloorDiv(Product(input), Product(others)), quotient);
}

// Whether the input is empty wherever this size is 0, and no other size of the target can make the result so.
bool AloneCanBeZero(const Dim& size, const Shape& target, const Shape& input) {
  const auto may_be_zero = [](const Dim& other) { return other.lower_bound() < 1; };
  return size != 0 && std::ranges::count_if(target, may_be_zero) == 1 && ExactDiv(Product(input), size);
}

std::optional<Shape> ShapeArgument(Context& c, int input) {
  std::optional<Shape> shape = c.ContentsOrUnknown(input);
  if (shape) {
    for (Dim& dim : *shape) dim = c.SizeFrom(dim);
  }
  return shape;
}

}  // namespace

absl::Status ShapeOf(Context& c) {
  c.out() = {.element = DataType::kInt64};
  if (!c.shape(0)) {
    c.out().shape = c.UnknownShape(1);
    return absl::OkStatus();
  }
  const int64_t rank = std::ssize(*c.shape(0));
  const auto position = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = position(c.node.attributes.Int("start")),
                end = position(c.node.attributes.Int("end", rank));
  c.out().shape = Shape{std::max<int64_t>(end - start, 0)};
  c.SetContents(c.out(), [&](const Ints& index) { return (*c.shape(0))[start + index[0]]; });
  return absl::OkStatus();
}

absl::Status Size(Context& c) {
  c.out() = {.element = DataType::kInt64, .shape = Shape()};
  c.out().contents = {c.shape(0) ? Product(*c.shape(0)) : c.UnknownSize()};
  return absl::OkStatus();
}

// Without `allowzero`, a 0 in the target copies the input's size, also where the 0 is computed.
absl::Status Reshape(Context& c) {
  const std::optional<std::vector<Dim>> target = c.ContentsOrUnknown(1);
  if (!target) return absl::OkStatus();
  const Shape* input = c.shape(0);
  const bool allows_zero = c.node.attributes.Int("allowzero");
  Shape shape;
  std::vector<size_t> open;  // the axes whose size may be -1, and so follows from the others
  for (const Dim& size : *target) {
    const size_t axis = shape.size();
    if (!AlwaysAtMost(0, size)) {
      open.push_back(axis);
      shape.emplace_back(1);
    } else if (allows_zero || (input && AloneCanBeZero(size, *target, *input))) {
      shape.push_back(size);
    } else if (!input || axis < input->size()) {
      shape.push_back(IfZero(size, input ? (*input)[axis] : c.UnknownSize(), size));
    } else {
      if (size == 0) return Invalid("the target copies axis ", axis, " of ", ToString(*input));
      c.Demand(Constraint::Kind::kAtMost, 1, size);
      shape.push_back(size);
    }
  }
  if (!input || open.size() > 1) {
    for (size_t axis : open) shape[axis] = c.UnknownSize();
    return Reshaped(c, std::move(shape));
  }
  if (!open.empty()) {
    const bool is_rest = (*target)[open[0]] == -1;
    const Dim stated = Product(shape);
    if (is_rest && !allows_zero) c.Demand(Constraint::Kind::kAtMost, 1, stated);
    const Dim rest = stated == 0 ? c.UnknownSize() : RemainingSize(*input, shape, is_rest && allows_zero);
    shape[open[0]] = is_rest ? rest : IfZero(stated, c.UnknownSize(), rest);
  }
  if (!c.Unify(Product(*input), Product(shape)).ok())
    return Invalid("cannot reshape ", ToString(*input), " to ", ToString(*target));
  return Reshaped(c, std::move(shape));
}

absl::Status Flatten(Context& c) {
  if (!c.shape(0)) return Reshaped(c, c.UnknownShape(2));
  const std::span<const Dim> input = *c.shape(0);
  const int64_t given = c.node.attributes.Int("axis", 1);
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, input.size() + (given >= 0)));
  return Reshaped(c, {Product(input.first(axis)), Product(input.subspan(axis))});
}

absl::Status Squeeze(Context& c) {
  const std::optional<Ints> given = IntsArgument(c.node, "axes", 1);
  if (!c.shape(0) || !given) return absl::OkStatus();
  const Shape& input = *c.shape(0);
  std::vector<bool> removed(input.size());
  for (int64_t listed : *given) {
    ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(listed, input.size()));
    ABSL_RETURN_IF_ERROR(c.Unify(input[axis], 1).status());
    removed[axis] = true;
  }
  Shape shape;
  for (size_t axis = 0; axis < input.size(); ++axis) {
    if (given->empty() && !input[axis].is_constant() && input[axis].lower_bound() <= 1)
      return absl::OkStatus();
    if (given->empty() ? input[axis] != 1 : !removed[axis]) shape.push_back(input[axis]);
  }
  return Reshaped(c, std::move(shape));
}

absl::Status Unsqueeze(Context& c) {
  const std::optional<Ints> given = IntsArgument(c.node, "axes", 1);
  if (!c.shape(0) || !given) return absl::OkStatus();
  Shape shape = *c.shape(0);
  ABSL_ASSIGN_OR_RETURN(Ints axes, NormalizeAxes(*given, shape.size() + given->size()));
  std::ranges::sort(axes);
  for (int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return Reshaped(c, std::move(shape));
}

absl::Status Transpose(Context& c) {
  const std::optional<Ints> perm = PermutationOf(c.node);
  if (!perm) return c.node.attributes.Has("perm") ? Invalid("'perm' is not a permutation") : absl::OkStatus();
  const Shape input = c.shape(0) ? *c.shape(0) : c.UnknownShape(perm->size());
  if (input.size() != perm->size())
    return Invalid("'perm' has ", perm->size(), " axes for ", ToString(input));
  c.out().shape.emplace();
  for (int64_t axis : *perm) c.out().shape->push_back(input[axis]);
  c.SetContents(c.out(), [&](const Ints& index) {
    Ints source(index.size());
    for (size_t i = 0; i < index.size(); ++i) source[(*perm)[i]] = index[i];
    return ElementAt(c.in(0), source);
  });
  return absl::OkStatus();
}

absl::Status Expand(Context& c) {
  const std::optional<Shape> target = ShapeArgument(c, 1);
  if (!c.shape(0) || !target) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(c.out().shape, c.Broadcast(*c.shape(0), *target));
  c.SetContents(c.out(), [&](const Ints& index) { return ElementAt(c.in(0), index); });
  return absl::OkStatus();
}

absl::Status ConstantOfShape(Context& c) {
  const Weight* fill = c.node.attributes.Get<Weight>("value");
  c.out() = {.element = fill ? fill->type() : DataType::kFloat, .shape = ShapeArgument(c, 0)};
  const std::optional<std::vector<Dim>> element = fill ? TypeOf(*fill).contents : std::nullopt;
  if (element && element->size() == 1) c.SetContents(c.out(), [&](const Ints&) { return (*element)[0]; });
  return absl::OkStatus();
}

absl::Status Tile(Context& c) {
  std::optional<Shape> shape = ShapeArgument(c, 1);
  if (!c.shape(0)) return absl::OkStatus();
  if (!shape || shape->size() != c.shape(0)->size()) shape = c.UnknownShape(c.shape(0)->size());
  for (size_t axis = 0; axis < shape->size(); ++axis) (*shape)[axis] = (*shape)[axis] * (*c.shape(0))[axis];
  c.out().shape = std::move(shape);
  return absl::OkStatus();
}

absl::Status Range(Context& c) {
  const auto scalar = [&](int input) { return ElementAt(c.in(input), {0}); };
  const std::optional<Dim> start = scalar(0), limit = scalar(1), delta = scalar(2);
  if (!start || !limit || !delta || !delta->is_constant() || *delta == 0) {
    c.out().shape = c.UnknownShape(1);
    return absl::OkStatus();
  }
  const int64_t sign = delta->lower_bound() > 0 ? 1 : -1;
  c.out().shape = Shape{FloorDiv(Max((*limit - *start) * sign, 0) + *delta * sign - 1, *delta * sign)};
  c.SetContents(c.out(), [&](const Ints& index) { return *start + *delta * index[0]; });
  return absl::OkStatus();
}

}  // namespace onnxopt::inference
