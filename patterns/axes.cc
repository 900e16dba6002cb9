#include "patterns/axes.h"

#include <algorithm>

#include "graph/inference/inference.h"
#include "graph/node_arguments.h"
#include "graph/op_traits.h"
#include "patterns/neighbours.h"
#include "patterns/permutations.h"

namespace onnxopt {

bool HaveSameShape(const Value& a, const Value& b) { return a.type.shape && a.type.shape == b.type.shape; }

bool HasOneElement(const Value& value) {
  return value.type.shape && std::ranges::count(*value.type.shape, Dim(1)) == value.rank();
}

bool BroadcastsInto(const Dim& size, const Dim& full, const Graph& graph) {
  return Simplified(Broadcast(size, full), graph) == full;
}

std::optional<int> AxisOf(const Node& node, int64_t fallback) {
  if (!node.input(0) || node.input(0)->rank() < 0) return std::nullopt;
  const absl::StatusOr<int> axis =
      NormalizeAxis(node.attributes.Int("axis", fallback), node.input(0)->rank());
  return axis.ok() ? std::optional(*axis) : std::nullopt;
}

std::optional<Ints> ReducedAxes(const Node& reduction) {
  const std::optional<Ints> given = IntsArgument(reduction, "axes", 1);
  if (!given || given->empty() || reduction.input(0)->rank() < 0) return std::nullopt;
  absl::StatusOr<Ints> axes = NormalizeAxes(*given, reduction.input(0)->rank());
  if (!axes.ok()) return std::nullopt;
  std::ranges::sort(*axes);
  return *axes;
}

std::optional<Ints> KeptAxes(const Node& reduction) {
  return reduction.attributes.Int("keepdims", 1) ? ReducedAxes(reduction) : std::nullopt;
}

std::optional<int> AxisBefore(const Node& node, int axis) {
  if (const std::optional<Ints> perm = PermutationOfRank(&node, node.output()->rank())) return (*perm)[axis];
  if (!OnlyReshapes(node) || !node.input(0)->type.shape || !node.output()->type.shape) return std::nullopt;
  const std::span<const Dim> from = *node.input(0)->type.shape, to = *node.output()->type.shape;
  const Dim before = Product(to.first(axis));
  for (int i = 0; i < std::ssize(from) && before != 0; ++i) {
    if (from[i] == to[axis] && Product(from.first(i)) == before) return i;
  }
  return std::nullopt;
}

std::optional<Ints> PermutationOfRank(const Node* node, size_t rank) {
  const std::optional<Ints> perm = node && node->Is("Transpose") ? PermutationOf(*node) : std::nullopt;
  return perm && perm->size() == rank ? perm : std::nullopt;
}

Ints SwapOfRank(size_t rank) {
  Ints perm = FirstAxes(static_cast<int64_t>(rank));
  std::swap(perm[rank - 1], perm[rank - 2]);
  return perm;
}

Value* BeforeSwap(const Value* value) {
  const Node* transpose = ProducedBy(value, "Transpose");
  const std::optional<Ints> perm = transpose ? PermutationOf(*transpose) : std::nullopt;
  return perm && perm->size() >= 2 && *perm == SwapOfRank(perm->size()) ? transpose->input(0) : nullptr;
}

}  // namespace onnxopt
