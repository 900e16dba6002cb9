#include "verify/twins.h"

#include <map>

namespace onnxopt {
namespace {

bool DoSame(const Node& a, const Node& b) {
  return a.op == b.op && a.domain == b.domain && Identical(a.attributes, b.attributes) &&
         a.inputs().size() == b.inputs().size() && a.outputs().size() == b.outputs().size();
}

std::string_view NameOf(const Node& node) { return Clock().Now(node).name; }

// By operator and target type, the nodes whose names the other model lacks.
auto Unpaired(const Model& model, const Model& other) {
  absl::flat_hash_set<std::pair<std::string_view, std::string_view>> names;
  ForEachNode(*other.graph, [&](const Node& node) { names.emplace(node.op, NameOf(node)); });
  std::map<std::pair<std::string_view, int64_t>, std::vector<const Node*>> unpaired;
  ForEachNode(*model.graph, [&](const Node& node) {
    if (!names.contains(std::pair<std::string_view, std::string_view>(node.op, NameOf(node))))
      unpaired[{node.op, node.attributes.Int("to")}].push_back(&node);
  });
  return unpaired;
}

}  // namespace

void Twins::PairByOrder() {
  names_in_first_.emplace();
  auto in_first = Unpaired(baseline_.model(), second_);
  for (const auto& [kind, nodes] : Unpaired(second_, baseline_.model())) {
    const std::vector<const Node*>& others = in_first[kind];
    for (size_t i = 0; nodes.size() == others.size() && i < nodes.size(); ++i)
      (*names_in_first_)[nodes[i]] = NameOf(*others[i]);
  }
}

const PinnedNode* Twins::Find(const Node& node, Moment now, bool by_order) {
  const PinnedNode* pinned = baseline_.FindPinned(now);
  if (pinned && DoSame(*pinned->node, node)) return pinned;
  if (!by_order) return nullptr;
  if (!names_in_first_) PairByOrder();
  const auto name = names_in_first_->find(&node);
  pinned = name == names_in_first_->end() ? nullptr : baseline_.FindPinned({name->second, now.visit});
  return pinned && DoSame(*pinned->node, node) ? pinned : nullptr;
}

absl::flat_hash_set<const Node*> Twins::AllOfFirst() {
  absl::flat_hash_set<const Node*> paired;
  ForEachNode(*second_.graph, [&](const Node& node) {
    if (const PinnedNode* twin = Find(node, Clock().Now(node), /*by_order=*/true)) paired.insert(twin->node);
  });
  return paired;
}

}  // namespace onnxopt
