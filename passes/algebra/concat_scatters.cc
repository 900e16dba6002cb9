// i = Concat(a grid of Ranges)  y = ScatterND(x, i, u)  ->  y = Concat(Slice(x, 0, a), u, Slice(x, b, end))
// This is how exporters write x[:, a:b] = u. The grid takes a dozen nodes, and several times the memory of u.
#include "passes/pass.h"
#include "patterns/axes.h"
#include "patterns/neighbours.h"
#include "patterns/positions.h"
#include "patterns/reapply.h"

namespace onnxopt {
namespace {

// Each costs up to two Slices and a Concat.
constexpr size_t kMaxCutAxes = 3;

// The part of an axis that is overwritten, as bounds for Slice.
struct Cut {
  int64_t axis, start, end;
};

// One value for each indexed axis, where the indices have an axis for each too.
std::vector<Value*> CoordinatesOf(Value* indices) {
  const int count = indices->rank() - 1;
  if (count < 1 || indices->type.shape->back() != count) return {};
  if (count == 1) return {indices};
  const Node* grid = ProducedBy(indices, "Concat");
  const bool joins_them = grid && std::ssize(grid->inputs()) == count && AxisOf(*grid) == count;
  return joins_them ? InputsOf(*grid) : std::vector<Value*>();
}

std::optional<Cut> CutOf(const Value* coordinate, int axis, const Dim& count, const Dim& size) {
  const std::optional<Positions> positions = PositionsOf(coordinate);
  if (!positions || (positions->axis ? positions->axis != axis : count != 1)) return std::nullopt;
  const Dim end = positions->first + count;
  if (positions->first.is_constant() && end.is_constant() && positions->first.upper_bound() < 0) {
    if (end.lower_bound() > 0) return std::nullopt;
    return Cut{axis, *positions->first.constant(), end == 0 ? kToTheEnd : *end.constant()};
  }
  const std::optional<int64_t> from = ConstantBound(positions->first, size), to = ConstantBound(end, size);
  return from && to ? std::optional(Cut{axis, *from, *to}) : std::nullopt;
}

// The data within the `outer` cuts, and from `start` to `end` on one more axis.
Value* Remainder(Patch& patch, Value* data, std::span<const Cut> outer, const Cut& rest) {
  Ints starts, ends, axes;
  for (const std::span<const Cut> cuts : {outer, std::span(&rest, 1)}) {
    for (const Cut& cut : cuts) {
      axes.push_back(cut.axis);
      starts.push_back(cut.start);
      ends.push_back(cut.end);
    }
  }
  return patch.Slice(data, starts, ends, axes);
}

Outcome Replace(Node& node, Patch& patch, Session&) {
  if (node.attributes.String("reduction", "none") != "none")
    return Decline("it combines old and new elements");
  Value* data = node.input(0);
  const std::vector<Value*> coordinates = CoordinatesOf(node.input(1));
  const int count = static_cast<int>(coordinates.size());
  if (count == 0 || data->rank() < count) return Decline("the indices are not a grid");
  std::vector<Cut> cuts;
  for (int axis = 0; axis < count; ++axis) {
    const Value* coordinate = coordinates[axis];
    const std::optional<Cut> cut =
        coordinate->rank() == count + 1 && coordinate->type.shape->back() == 1
            ? CutOf(coordinate, axis, (*node.input(1)->type.shape)[axis], (*data->type.shape)[axis])
            : std::nullopt;
    if (!cut) return Decline("the indices do not form a box with constant bounds");
    if (cut->start != 0 || cut->end != kToTheEnd) cuts.push_back(*cut);
  }
  if (cuts.size() > kMaxCutAxes) return Decline("the box is cut on too many axes");
  if (!cuts.empty() && node.input(1)->constant()) return Decline("constant indices take no nodes");
  Value* result = node.input(2);
  while (!cuts.empty()) {
    const Cut cut = cuts.back();
    cuts.pop_back();
    std::vector<Value*> parts;
    if (cut.start != 0) parts.push_back(Remainder(patch, data, cuts, {cut.axis, 0, cut.start}));
    parts.push_back(result);
    if (cut.end != kToTheEnd) parts.push_back(Remainder(patch, data, cuts, {cut.axis, cut.end, kToTheEnd}));
    result = patch.Concat(parts, cut.axis);
  }
  patch.ReplaceRoot(result);
  // The nodes that compute the indices may serve several layers, and go with the last.
  return RewrittenOn(Terms::kAtAnyCost);
}

}  // namespace

Pass ConcatScatters() {
  return {.name = "concat-scatters",
          .summary = "Turns a ScatterND that assigns to a slice into Slices and Concats",
          .ops = {"ScatterND"},
          .rule = Replace};
}

}  // namespace onnxopt
