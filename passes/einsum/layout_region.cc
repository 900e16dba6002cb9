#include "passes/einsum/layout_region.h"

#include <algorithm>

#include "graph/op_traits.h"

namespace onnxopt {
namespace {

// Keeps the time linear where a residual stream would join all layers.
constexpr size_t kMaxValues = 32;

bool IgnoresAxisOrder(const Node& node) {
  const bool ranks_known =
      std::ranges::all_of(node.inputs(), [](const Value* input) { return !input || input->rank() >= 0; });
  return ranks_known && (IsSoftmax(node) || IsElementwise(node));
}

// A mask or a bias is smaller than the tensors of the region, and stays outside it.
bool HasSameAxes(const Value& a, const Value& b) {
  return a.graph() == b.graph() && a.rank() == b.rank() &&
         std::ranges::equal(*a.type.shape, *b.type.shape,
                            [](const Dim& x, const Dim& y) { return (x == 1) == (y == 1); });
}

}  // namespace

bool IsSoftmax(const Node& node) { return node.opset >= 13 && IsOneOf(node, {"Softmax", "LogSoftmax"}); }

LayoutRegion LayoutRegion::Around(Value& start, const Session& session,
                                  absl::flat_hash_set<const Value*>& claimed) {
  LayoutRegion region;
  const auto add_node = [&](Node* node) {
    if (std::ranges::count(region.nodes, node) == 0) region.nodes.push_back(node);
  };
  const auto add_value = [&](Value* value) {
    Node* producer = value ? value->producer() : nullptr;
    if (!producer || region.values.size() == kMaxValues || !HasSameAxes(*value, start) ||
        claimed.contains(value) || !(IgnoresAxisOrder(*producer) || EinsumView::Of(*producer, session))) {
      return;
    }
    claimed.insert(value);
    region.values.push_back(value);
    add_node(producer);
  };
  add_value(&start);
  for (size_t next = 0; next < region.values.size(); ++next) {
    const Value& value = *region.values[next];
    if (!value.producer()->Is("Einsum")) std::ranges::for_each(value.producer()->inputs(), add_value);
    for (const Use& use : value.uses()) {
      if (use.node->graph() != start.graph()) continue;
      if (EinsumView::Of(*use.node, session)) add_node(use.node);
      if (IgnoresAxisOrder(*use.node)) add_value(use.node->output());
    }
  }
  return region;
}

bool LayoutRegion::Escapes(const Value& value) const {
  return std::ranges::any_of(value.uses(),
                             [&](const Use& use) { return std::ranges::count(nodes, use.node) == 0; });
}

}  // namespace onnxopt
