#include "patterns/positions.h"

#include "graph/node_arguments.h"
#include "graph/numbers.h"
#include "graph/op_traits.h"

namespace onnxopt {
namespace {

constexpr int kMaxDepth = 8;
constexpr int64_t kMaxConstantElements = 1 << 14;

std::optional<Positions> Follow(const Value* value, int depth);

std::optional<Positions> OfConstant(const Weight& weight) {
  if (weight.size() == 0 || weight.size() > kMaxConstantElements) return std::nullopt;
  const auto axis = std::ranges::find(weight.shape(), weight.size());
  const absl::StatusOr<Tensor> tensor = weight.Load();
  if (axis == weight.shape().end() || !tensor.ok()) return std::nullopt;
  const absl::StatusOr<Ints> elements = ToInts(*tensor);
  if (!elements.ok() || (*elements)[0] > kMaxSize) return std::nullopt;
  for (int64_t i = 0; i < weight.size(); ++i) {
    if ((*elements)[i] != (*elements)[0] + i) return std::nullopt;
  }
  return Positions{(*elements)[0], static_cast<int>(axis - weight.shape().begin())};
}

// Where an axis of `from` stands once it is broadcast or reshaped to `to`.
std::optional<int> AxisAfter(const Node& node, const Shape& from, int axis, const Shape& to) {
  if (!OnlyReshapes(node)) {
    const int moved = axis + static_cast<int>(to.size() - from.size());
    return to[moved] == from[axis] ? std::optional(moved) : std::nullopt;
  }
  const Dim before = Product(std::span(from).first(axis));
  for (int moved = 0; moved < std::ssize(to); ++moved) {
    if (to[moved] == from[axis] && Product(std::span(to).first(moved)) == before) return moved;
  }
  return std::nullopt;
}

std::optional<Positions> ThroughSlice(const Node& slice, Positions positions) {
  const std::optional<std::vector<SliceRange>> ranges = SliceRangesOf(slice);
  if (!ranges) return std::nullopt;
  for (const SliceRange& range : *ranges) {
    if (range.axis != positions.axis) continue;
    const auto resolved = range.Resolve((*slice.input(0)->type.shape)[range.axis]);
    if (!resolved || range.step != 1) return std::nullopt;
    positions.first = positions.first + resolved->first;
  }
  return positions;
}

std::optional<Positions> OfNode(const Node& node, int depth) {
  if (node.Is("Range")) {
    const std::optional<Positions> start = Follow(node.input(0), depth);
    if (!start || KnownInts(node.input(2)) != Ints{1}) return std::nullopt;
    return Positions{start->first, 0};
  }
  if (!OnlyReshapes(node) && !IsOneOf(node, {"Expand", "Slice", "Add"})) return std::nullopt;
  std::optional<Positions> positions = Follow(node.input(0), depth);
  if (!positions) return std::nullopt;
  if (node.Is("Slice")) return ThroughSlice(node, *positions);
  if (node.Is("Add")) {
    const std::optional<Shape>& offset = node.input(1)->type.contents;
    if (!offset || offset->size() != 1) return std::nullopt;
    positions->first = positions->first + (*offset)[0];
  }
  if (!positions->axis) return positions;
  positions->axis = AxisAfter(node, *node.input(0)->type.shape, *positions->axis, *node.output()->type.shape);
  return positions->axis ? positions : std::nullopt;
}

std::optional<Positions> Follow(const Value* value, int depth) {
  if (!value || !value->type.shape || !IsInteger(value->type.element) || depth > kMaxDepth)
    return std::nullopt;
  if (const std::optional<Shape>& contents = value->type.contents;
      contents && !contents->empty() &&
      std::ranges::count(*contents, contents->front()) == std::ssize(*contents)) {
    return Positions{contents->front()};
  }
  if (value->constant()) return OfConstant(*value->constant());
  std::optional<Positions> positions =
      value->producer() ? OfNode(*value->producer(), depth + 1) : std::nullopt;
  if (positions && positions->axis && (*value->type.shape)[*positions->axis] == 1) positions->axis.reset();
  return positions;
}

}  // namespace

std::optional<Positions> PositionsOf(const Value* indices) { return Follow(indices, 0); }

std::optional<int64_t> ConstantBound(const Dim& position, const Dim& size) {
  if (position == size) return kToTheEnd;
  if (!AlwaysAtMost(0, position)) return std::nullopt;
  if (position.is_constant()) return position.constant();
  // At large sizes nothing is clamped, which gives the two candidates.
  const auto large = [](const Symbol&) { return std::optional<int64_t>(1 << 20); };
  const std::optional<int64_t> from_front = position.Evaluate(large), length = size.Evaluate(large);
  if (!from_front || !length) return std::nullopt;
  if (position == Min(*from_front, size)) return from_front;
  const int64_t from_back = *from_front - *length;
  return from_back < 0 && position == Max(size + from_back, 0) ? std::optional(from_back) : std::nullopt;
}

}  // namespace onnxopt
