// t = Transpose<p>(x)  u = Relu(t)  y = Transpose<inverse of p>(u)  ->  y = Relu(x)
// The region of operators around a Transpose tries the orders that would cancel one on its border.
#include <algorithm>
#include <limits>

#include "passes/layout/engine.h"
#include "patterns/axes.h"
#include "patterns/permutations.h"

namespace onnxopt {
namespace {

constexpr size_t kMaxOrdersTried = 4;

std::vector<Ints> OrdersThatCancel(const LayoutRegion& region) {
  std::vector<Ints> orders;
  const auto add = [&](const Ints& order) {
    if (orders.size() < kMaxOrdersTried && std::ranges::count(orders, order) == 0) orders.push_back(order);
  };
  for (const Value* entry : region.entries) {
    const int rank = region.members[0].node->output()->rank();
    if (const std::optional<Ints> perm = PermutationOfRank(entry->producer(), rank)) add(Inverse(*perm));
  }
  for (const Use& exit : region.exits) {
    if (const std::optional<Ints> perm = PermutationAt(exit)) add(*perm);
  }
  return orders;
}

absl::Status MoveAll(Session& session) {
  std::vector<Value*> seeds;
  ForEachNode(*session.model.graph, [&](const Node& node) {
    if (!node.Is("Transpose") || !node.input(0) || !node.output()) return;
    seeds.push_back(node.input(0));
    for (const Use& use : node.output()->uses()) seeds.push_back(use.node->output());
  });
  std::erase(seeds, nullptr);
  if (seeds.empty()) return absl::OkStatus();
  LayoutEngine engine(session);
  for (Value* seed : seeds) {
    const LayoutRegion whole =
        engine.Grow(*seed, std::numeric_limits<size_t>::max(), [](const Value&) { return true; });
    ABSL_ASSIGN_OR_RETURN(const bool moved, engine.Improve(whole, OrdersThatCancel(whole)));
    if (moved || whole.members.size() < 2) continue;
    for (const LayoutRegion::Member& member : whole.members) {
      if (member.node->is_erased()) continue;
      const LayoutRegion single = engine.Isolate(member);
      ABSL_RETURN_IF_ERROR(engine.Improve(single, OrdersThatCancel(single)).status());
    }
  }
  return absl::OkStatus();
}

}  // namespace

Pass MoveTransposes() {
  return {.name = "move-transposes",
          .summary = "Moves Transposes through operators that work in any layout, until they cancel or merge",
          .sweep = MoveAll};
}

}  // namespace onnxopt
