// a = Slice(x, 0, 4)  b = Slice(x, 4, 8)  ->  a, b = Split(x, {4,4})
// Slices, and Gathers of one position that keep the axis, have to cover a static axis exactly.
#include <map>

#include "graph/node_arguments.h"
#include "graph/op_traits.h"
#include "passes/pipeline/session.h"
#include "patterns/axes.h"
#include "patterns/groups.h"

namespace onnxopt {
namespace {

struct Part {
  Node* node;
  int axis;
  int64_t first, count;
};

std::optional<Part> PartOf(Node& node) {
  if (!IsOneOf(node, {"Slice", "Gather"}) || !node.input(0)->type.shape || node.input(0)->type.contents ||
      node.input(0)->constant()) {
    return std::nullopt;
  }
  const Shape& shape = *node.input(0)->type.shape;
  if (node.Is("Gather")) {
    const std::optional<int> axis = AxisOf(node);
    const std::optional<Ints> index = KnownInts(node.input(1));
    if (!axis || !index || index->size() != 1 || node.input(1)->rank() != 1 || !shape[*axis].is_constant())
      return std::nullopt;
    return Part{&node, *axis, (*index)[0] + ((*index)[0] < 0 ? *shape[*axis].constant() : 0), 1};
  }
  const std::optional<std::vector<SliceRange>> ranges = SliceRangesOf(node);
  if (!ranges || ranges->size() != 1 || (*ranges)[0].step != 1) return std::nullopt;
  const int axis = (*ranges)[0].axis;
  const auto resolved = (*ranges)[0].Resolve(shape[axis]);
  if (!resolved || !shape[axis].is_constant() || !resolved->first.is_constant() ||
      !resolved->second.is_constant() || resolved->second == 0) {
    return std::nullopt;
  }
  return Part{&node, axis, *resolved->first.constant(), *resolved->second.constant()};
}

// The parts cut one axis of one value, and stand in the graph's order.
absl::Status MakeSplit(Session& session, const std::vector<Part>& parts) {
  if (parts.size() < 2 || std::ranges::any_of(parts, [](const Part& part) { return part.node->is_erased(); }))
    return absl::OkStatus();
  Value* whole = parts[0].node->input(0);
  const int64_t axis = parts[0].axis, size = *(*whole->type.shape)[axis].constant();
  std::map<int64_t, const Part*> shortest_from;
  for (const Part& part : parts) {
    const Part*& shortest = shortest_from[part.first];
    if (!shortest || part.count < shortest->count) shortest = &part;
  }
  std::vector<const Part*> cover;
  Ints sizes;
  for (int64_t reached = 0; reached < size; reached += sizes.back()) {
    if (!shortest_from.contains(reached)) {
      session.HoldBack(*parts[0].node, "the parts leave a gap in the axis");
      return absl::OkStatus();
    }
    cover.push_back(shortest_from[reached]);
    sizes.push_back(cover.back()->count);
  }
  if (cover.size() < 2) return absl::OkStatus();

  Patch patch(session.model, *std::ranges::min(cover)->node);
  const Node* node = patch.Split(whole, sizes, axis);
  for (size_t i = 0; i < cover.size(); ++i) patch.Replace(cover[i]->node->output(), node->output(i));
  return session.Commit(patch).status();
}

absl::Status MakeAll(Session& session) {
  Groups<std::tuple<const Graph*, const Value*, int>, Part> groups;
  ForEachMutableNode(*session.model.graph, [&](Node& node) {
    if (const std::optional<Part> part = PartOf(node))
      groups.Add({node.graph(), node.input(0), part->axis}, *part);
  });
  for (const std::vector<Part>& parts : groups.all()) ABSL_RETURN_IF_ERROR(MakeSplit(session, parts));
  return absl::OkStatus();
}

}  // namespace

Pass MakeSplits() {
  return {.name = "make-splits",
          .summary = "Turns Slices or Gathers that cover an axis into one Split",
          .sweep = MakeAll};
}

}  // namespace onnxopt
