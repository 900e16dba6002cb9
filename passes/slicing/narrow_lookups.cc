// y = GatherElements(MatMul(q, table), i)  ->  y = GatherElements(MatMul(q, table[min i : max i + 1]), i -
// min i) Relative positions reach only part of a table that was made for the longest input. Indices that come
// from the data may reach all of it, so they do not count.
#include "absl/container/flat_hash_set.h"
#include "graph/op_traits.h"
#include "passes/pipeline/session.h"
#include "passes/slicing/narrow.h"
#include "patterns/axes.h"
#include "patterns/neighbours.h"

namespace onnxopt {
namespace {

// From here on Mod, ReduceMin and ReduceMax take integers, and Slice takes computed bounds.
constexpr int kFirstOpset = 12;
constexpr size_t kMaxSearched = 64;

bool FollowsFromSizes(const Value* indices) {
  std::vector<const Value*> pending = {indices};
  absl::flat_hash_set<const Value*> seen;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (!value || value->constant() || value->type.contents || !seen.insert(value).second) continue;
    const Node* node = value->producer();
    if (!node || !node->subgraphs().empty() || !IsPure(*node) || seen.size() > kMaxSearched) return false;
    pending.insert(pending.end(), node->inputs().begin(), node->inputs().end());
  }
  return true;
}

Outcome NarrowLookup(Node& node, Patch& patch, Session& session) {
  Value *scores = node.input(0), *indices = node.input(1);
  const std::optional<int> axis = AxisOf(node);
  const int64_t size = axis ? (*scores->type.shape)[*axis].constant().value_or(0) : 0;
  if (size < 1 || node.opset < kFirstOpset || !PrivateProducer(scores, "MatMul"))
    return Decline("it is not the only reader of a product with a table");
  if (indices->type.element != DataType::kInt64 || indices->rank() < 0 || ConstantsOf(*indices->type.shape) ||
      !FollowsFromSizes(indices)) {
    return Decline("its indices do not follow from dynamic sizes alone");
  }
  Value* positive = patch.Op("Mod", {indices, patch.Vector({size})});
  Value* listed = patch.Op("Reshape", {positive, patch.Vector({-1})});
  // One more element keeps each reduction, and the range, from being empty.
  Value* first = patch.Op("ReduceMin", {patch.Concat({listed, patch.Vector({size - 1})})});
  Value* last = patch.Op("ReduceMax", {patch.Concat({listed, first})});
  const Selection range = {.computed_start = first,
                           .computed_end = patch.Op("Add", {last, patch.Vector({1})})};
  const std::vector<Value*> narrowed = Narrow(patch, session.sensitivity, scores, *axis, {range});
  if (narrowed.empty()) return Decline("the product has to compute all positions");
  patch.ReplaceRoot(patch.Op(node.op, {narrowed[0], patch.Op("Sub", {positive, first})}, node.attributes));
  return RewrittenOn(Terms::kIfFaster);
}

}  // namespace

Pass NarrowLookups() {
  return {.name = "narrow-lookups",
          .summary = "Multiplies with only the part of a table that relative positions reach",
          .ops = {"GatherElements"},
          .rule = NarrowLookup};
}

}  // namespace onnxopt
