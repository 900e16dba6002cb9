#include "graph/node_arguments.h"

#include <numeric>

#include "graph/disputes/disputes.h"

namespace onnxopt {
namespace {

std::optional<std::vector<Dim>> BoundsArgument(const Node& node, std::string_view attribute, int input) {
  if (const Ints* ints = node.attributes.Get<Ints>(attribute)) return DimsOf(*ints);
  return node.input(input) ? node.input(input)->type.contents : std::nullopt;
}

// A position that counts from the end when negative, clamped to [low, high].
std::optional<Dim> Position(const Dim& index, const Dim& size, const Dim& low, const Dim& high) {
  if (index == size || AlwaysAtMost(0, index)) return Min(index, high);
  if (index.upper_bound() < -kMaxSize - 1) return low;
  if (index.upper_bound() < 0) return Max(index + size, low);
  return std::nullopt;
}

}  // namespace

std::optional<Ints> KnownInts(const Value* value) {
  return value && value->type.contents ? ConstantsOf(*value->type.contents) : std::nullopt;
}

std::optional<Ints> IntsArgument(const Node& node, std::string_view attribute, int input) {
  return node.input(input) ? KnownInts(node.input(input)) : node.attributes.IntList(attribute);
}

absl::StatusOr<int> NormalizeAxis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) return Invalid("axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + count : axis);
}

absl::StatusOr<Ints> NormalizeAxes(Ints axes, size_t rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    ABSL_ASSIGN_OR_RETURN(axis, NormalizeAxis(axis, rank));
    if (seen[axis]) return Invalid("axis ", axis, " is repeated");
    seen[axis] = true;
  }
  return axes;
}

std::optional<Ints> PermutationOf(const Node& transpose) {
  if (const Ints* given = transpose.attributes.Get<Ints>("perm")) {
    const absl::StatusOr<Ints> axes = NormalizeAxes(*given, given->size());
    return axes.ok() ? std::optional(*axes) : std::nullopt;
  }
  if (!transpose.input(0) || transpose.input(0)->rank() < 0) return std::nullopt;
  Ints reversed(transpose.input(0)->rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return reversed;
}

std::optional<std::pair<Dim, Dim>> SliceRange::Resolve(const Dim& size) const {
  const int64_t stride = std::clamp(step, -kMaxSize, kMaxSize);
  if (step > 0) {
    const std::optional<Dim> first = Position(start, size, 0, size), last = Position(end, size, 0, size);
    if (!first || !last) return std::nullopt;
    return std::pair(*first, FloorDiv(Max(*last - *first, 0) + (stride - 1), stride));
  }
  if (IsDisputed(*this)) return std::nullopt;
  const std::optional<Dim> first = Position(start, size, 0, size - 1),
                           last = Position(end, size, -1, size - 1);
  if (!first || !last) return std::nullopt;
  return std::pair(*first, Min(size, FloorDiv(Max(*first - *last, 0) + (-stride - 1), -stride)));
}

std::optional<std::vector<SliceRange>> SliceRangesOf(const Node& slice) {
  const auto starts = BoundsArgument(slice, "starts", 1), ends = BoundsArgument(slice, "ends", 2);
  std::optional<Ints> axes = IntsArgument(slice, "axes", 3), steps = IntsArgument(slice, "steps", 4);
  if (!slice.input(0) || slice.input(0)->rank() < 0 || !starts || !ends || !axes || !steps)
    return std::nullopt;
  const size_t count = starts->size();
  if (axes->empty()) {
    axes->resize(count);
    std::iota(axes->begin(), axes->end(), 0);
  }
  if (steps->empty()) steps->assign(count, 1);
  const absl::StatusOr<Ints> normal = NormalizeAxes(*axes, slice.input(0)->rank());
  if (!normal.ok() || ends->size() != count || axes->size() != count || steps->size() != count)
    return std::nullopt;
  std::vector<SliceRange> ranges;
  for (size_t i = 0; i < count; ++i) {
    if ((*steps)[i] == 0) return std::nullopt;
    ranges.push_back({static_cast<int>((*normal)[i]), (*starts)[i], (*ends)[i], (*steps)[i]});
  }
  return ranges;
}

}  // namespace onnxopt
