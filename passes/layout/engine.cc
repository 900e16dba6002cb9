#include "passes/layout/engine.h"

#include <algorithm>

#include "graph/op_traits.h"
#include "passes/einsum/einsum_view.h"
#include "passes/layout/price.h"
#include "passes/layout/reorder.h"
#include "patterns/axes.h"
#include "patterns/neighbours.h"
#include "patterns/permutations.h"

namespace onnxopt {
namespace {

// Transpose<order> of x, which looks through a Transpose that computes x.
Value* InOrder(Patch& patch, Value* x, const Ints& order) {
  if (StaysAligned(*x, order)) return x;
  if (const std::optional<Ints> earlier = PermutationOfRank(x->producer(), order.size()))
    return patch.Transpose(x->producer()->input(0), Permuted(*earlier, order));
  return patch.Transpose(patch.Unsqueeze(x, FirstAxes(std::ssize(order) - x->rank())), order);
}

// Runtimes look for a scale or a bias of rank 1, so the constants among a node's new inputs get the least
// rank.
void DropLeadingUnitAxes(Patch& patch, const Node& node, std::vector<Value*>& data) {
  const auto gives_the_rank = [&](const Value* input) {
    return input && !input->constant() && input->rank() == node.output()->rank();
  };
  if (std::ranges::none_of(node.inputs(), gives_the_rank)) return;
  for (size_t i = 0; i < data.size(); ++i) {
    int leading = 0;
    while (leading + 1 < data[i]->rank() && (*data[i]->type.shape)[leading] == 1) ++leading;
    if (node.input(i)->constant()) data[i] = patch.Squeeze(data[i], FirstAxes(leading));
  }
}

// Puts a new output in the place of an old one, and of the Transposes that read that.
void RestoreOrder(Patch& patch, Value* old, Value* reordered, const Ints& order) {
  const Ints back = Inverse(order);
  for (const Use& use : old->uses()) {
    if (const std::optional<Ints> later = PermutationAt(use))
      patch.Replace(use.node->output(), patch.Transpose(reordered, Permuted(back, *later)));
  }
  patch.Replace(old, patch.Transpose(reordered, back));
}

}  // namespace

std::optional<Ints> PermutationAt(const Use& use) {
  const Value& value = *use.node->input(use.index);
  return use.node->graph() == value.graph() ? PermutationOfRank(use.node, value.rank()) : std::nullopt;
}

bool StaysAligned(const Value& operand, const Ints& order) {
  if (HasOneElement(operand)) return true;
  const int64_t leading = std::ssize(order) - operand.rank();
  return order[leading] == leading && std::ranges::is_sorted(std::span(order).subspan(leading));
}

LayoutEngine::LayoutEngine(Session& session, einsum::PlanCache* plans) : session_(session), plans_(plans) {
  ForEachNode(*session.model.graph, [&](const Node& node) { positions_.emplace(&node, positions_.size()); });
}

// 0 for a node that can be no member.
size_t LayoutEngine::DataInputsOf(const Node& node) const {
  if (node.is_erased() || !positions_.contains(&node)) return 0;
  if (node.Is("Einsum")) return plans_ && EinsumView::Of(node, session_) ? node.inputs().size() : 0;
  const size_t count = CountDataInputs(node);
  return count > 0 && !session_.options.target.needs_its_layout(node) ? count : 0;
}

LayoutRegion LayoutEngine::Grow(Value& seed, size_t max_values,
                                const std::function<bool(const Value&)>& joins) {
  LayoutRegion region;
  absl::flat_hash_set<const Node*> members;
  std::vector<LayoutRegion::Member> producers;
  const auto add_member = [&](const LayoutRegion::Member& member) {
    if (members.insert(member.node).second) region.members.push_back(member);
  };
  const auto add_value = [&](const Value* value) {
    if (!value || !value->producer() || value->graph() != seed.graph() || value->rank() != seed.rank() ||
        region.values.size() >= max_values || claimed_.contains(value) || !joins(*value)) {
      return;
    }
    const LayoutRegion::Member producer = {value->producer(), DataInputsOf(*value->producer())};
    if (producer.data_inputs == 0) return;
    for (const Value* output : producer.node->outputs()) claimed_.insert(*region.values.insert(output).first);
    producers.push_back(producer);
    add_member(producer);
  };
  add_value(&seed);
  for (size_t next = 0; next < producers.size(); ++next) {
    const auto [node, data_inputs] = producers[next];
    if (!node->Is("Einsum")) std::ranges::for_each(node->inputs().first(data_inputs), add_value);
    for (const Value* output : node->outputs()) {
      for (const auto& [reader, index] : output->uses()) {
        if (reader->graph() != seed.graph() || members.contains(reader)) continue;
        const size_t count = DataInputsOf(*reader);
        if (std::cmp_greater_equal(index, count)) continue;
        if (reader->Is("Einsum")) {
          add_member({reader, count});
        } else {
          add_value(reader->output());
        }
      }
    }
  }
  std::ranges::sort(region.members, {}, [&](const auto& member) { return positions_.at(member.node); });
  FindBorder(region);
  return region;
}

LayoutRegion LayoutEngine::Isolate(const LayoutRegion::Member& member) const {
  LayoutRegion region{.values = {member.node->outputs().begin(), member.node->outputs().end()},
                      .members = {member}};
  FindBorder(region);
  return region;
}

void LayoutEngine::FindBorder(LayoutRegion& region) const {
  absl::flat_hash_map<const Node*, size_t> data_inputs_of;
  for (const auto& [node, data_inputs] : region.members) data_inputs_of[node] = data_inputs;
  for (const auto& [node, data_inputs] : region.members) {
    for (Value* input : node->inputs().first(node->Is("Einsum") ? 0 : data_inputs)) {
      if (!region.values.contains(input) && region.entry_uses[input]++ == 0) region.entries.push_back(input);
    }
    if (!region.values.contains(node->output())) continue;
    for (const Value* output : node->outputs()) {
      for (const Use& use : output->uses()) {
        if (std::cmp_greater_equal(use.index, data_inputs_of[use.node])) region.exits.push_back(use);
      }
    }
  }
}

absl::StatusOr<bool> LayoutEngine::Improve(const LayoutRegion& region, const std::vector<Ints>& orders) {
  if (orders.empty()) return false;
  const LayoutPrice present = PriceInOrder(region, FirstAxes(std::ssize(orders[0])), session_, plans_);
  const Ints* best = nullptr;
  double least = present.nanoseconds;
  for (const Ints& order : orders) {
    const LayoutPrice price = PriceInOrder(region, order, session_, plans_, least);
    // An unusual layout hides the patterns that runtimes fuse, so it has to save a Transpose outright.
    if (price.nanoseconds < least && price.transposes < present.transposes && price.nodes <= present.nodes) {
      least = price.nanoseconds;
      best = &order;
    }
  }
  if (!best) {
    session_.HoldBack(*region.members[0].node, "no other order of axes saves both time and a Transpose");
    return false;
  }
  ABSL_RETURN_IF_ERROR(Reorder(region, *best));
  return true;
}

// Node by node, so that each patch is right by itself: a node computes in the new order and ends in a
// Transpose back, which the next one looks through.
absl::Status LayoutEngine::Reorder(const LayoutRegion& region, const Ints& order) {
  // The patches replace the region's values, so the Einsums' new equations are noted first.
  absl::flat_hash_map<const Node*, ReorderedEinsum> einsums;
  for (const auto& [node, data_inputs] : region.members) {
    if (node->Is("Einsum")) einsums.emplace(node, ReorderEinsum(*node, region, order, session_));
  }
  absl::flat_hash_map<const Value*, Value*> entered;
  for (const auto& [node, data_inputs] : region.members) {
    if (node->is_erased()) continue;
    Patch patch(session_.model, *node);
    const auto einsum = einsums.find(node);
    std::vector<Value*> data;
    for (Value* input : node->inputs().first(data_inputs)) {
      if (einsum != einsums.end() && !einsum->second.is_reordered[data.size()]) {
        data.push_back(input);
        continue;
      }
      Value*& known = entered[input];
      data.push_back(known ? known : InOrder(patch, input, order));
      // The others cancel, merge or fold.
      if (!input->constant() && !ProducedBy(input, "Transpose")) known = data.back();
    }
    if (IsElementwise(*node)) DropLeadingUnitAxes(patch, *node, data);
    const Node* again = einsum == einsums.end()
                            ? ReapplyInOrder(patch, *node, data, order)
                            : EinsumView{node, data, einsum->second.equation}.Build(patch)->producer();
    for (size_t i = 0; i < node->outputs().size(); ++i) {
      if (region.values.contains(node->output(i))) {
        RestoreOrder(patch, node->output(i), again->output(i), order);
        claimed_.insert(again->output(i));
      } else {
        patch.ReplaceRoot(again->output());
      }
    }
    const size_t position = positions_.at(node);
    ABSL_ASSIGN_OR_RETURN(const bool applied, session_.Commit(patch, Terms::kRequired));
    if (!applied) break;
    if (!again->is_erased()) positions_[again] = position;
  }
  return absl::OkStatus();
}

}  // namespace onnxopt
