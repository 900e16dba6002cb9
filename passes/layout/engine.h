// Gives a connected region of values another order of axes as a whole, where the target's estimate says that
// this pays. The operators inside work in any layout. On the border, an Einsum takes the new order into its
// equation, a Transpose into its permutation, and any other neighbour needs a Transpose of its own.
#pragma once

#include <functional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "einsum/lower.h"
#include "passes/pipeline/session.h"

namespace onnxopt {

struct LayoutRegion {
  struct Member {
    Node* node;
    size_t data_inputs;
  };

  // The values that change their order. They have one rank.
  absl::flat_hash_set<const Value*> values;
  // The nodes that make them, and the Einsums that read them, in the graph's order.
  std::vector<Member> members;
  // The data that members other than Einsums read from outside, once each.
  std::vector<Value*> entries;
  // The uses that keep the old order. Those of one value stand together.
  std::vector<Use> exits;
  // How often those members read each entry.
  absl::flat_hash_map<const Value*, size_t> entry_uses;
};

// It serves one sweep over the model, in which each value joins one region at most.
class LayoutEngine {
 public:
  // Einsums join regions only if there are `plans` to price them with.
  explicit LayoutEngine(Session& session, einsum::PlanCache* plans = nullptr);

  // The region around the seed, of at most so many values that `joins` accepts. It may be empty.
  LayoutRegion Grow(Value& seed, size_t max_values, const std::function<bool(const Value&)>& joins);
  // The region of this one member of another.
  LayoutRegion Isolate(const LayoutRegion::Member& member) const;
  // Applies Transpose<order> to all its values, for the best of these orders. False where none pays.
  absl::StatusOr<bool> Improve(const LayoutRegion& region, const std::vector<Ints>& orders);

 private:
  size_t DataInputsOf(const Node& node) const;
  void FindBorder(LayoutRegion& region) const;
  absl::Status Reorder(const LayoutRegion& region, const Ints& order);

  Session& session_;
  einsum::PlanCache* plans_;
  absl::flat_hash_map<const Node*, size_t> positions_;
  absl::flat_hash_set<const Value*> claimed_;
};

// The permutation of the Transpose that makes this use, if one of the same graph does.
std::optional<Ints> PermutationAt(const Use& use);
// Whether an operand of a lower rank, or of one element, broadcasts in this order as it did before.
bool StaysAligned(const Value& operand, const Ints& order);

}  // namespace onnxopt
