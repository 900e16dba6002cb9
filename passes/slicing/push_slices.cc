// h = Relu(MatMul(x, w))  y = Gather<axis=1>(h, 0)  ->  y = Relu(MatMul(Gather<axis=1>(x, 0), w))
// What only a Slice or a Gather reads is computed at those positions alone. Several such readers, or the
// parts of a Split, share the range that covers them if that is short. Otherwise each gets its own product,
// so that nothing is copied apart.
#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "graph/node_arguments.h"
#include "graph/op_traits.h"
#include "passes/pipeline/session.h"
#include "passes/slicing/narrow.h"
#include "patterns/axes.h"
#include "patterns/neighbours.h"
#include "patterns/positions.h"

namespace onnxopt {
namespace {

constexpr size_t kMaxParts = 8;
constexpr std::string_view kNeedsAll = "the node before it has to compute all positions";

Outcome PushGather(const Node& node, Patch& patch, const Session& session) {
  Value* indices = node.input(1);
  const std::optional<int> axis = AxisOf(node);
  if (!axis || indices->rank() < 0 || indices->rank() > 1) return Decline("its indices are no list");
  const Dim count = Product(*indices->type.shape);
  // Runtimes have many faults on empty tensors, so none may be made where the original has none.
  if (MayBeZero(count)) return Decline("it may take nothing");
  const std::optional<Ints> known = KnownInts(indices);
  const Selection selection = {
      .indices = indices, .count = count, .is_an_end = known == Ints{0} || known == Ints{-1}};
  const std::vector<Value*> narrowed = Narrow(patch, session.sensitivity, node.input(0), *axis, {selection});
  if (narrowed.empty()) return Decline(kNeedsAll);
  patch.ReplaceRoot(indices->rank() == 0 ? patch.Squeeze(narrowed[0], {*axis}) : narrowed[0]);
  return RewrittenOn(Terms::kIfFaster);
}

Outcome PushSlice(const Node& node, Patch& patch, const Session& session) {
  const std::vector<SliceRange> ranges = SliceRangesOf(node).value_or(std::vector<SliceRange>());
  const auto is_constant = [](const SliceRange& r) { return r.start.is_constant() && r.end.is_constant(); };
  if (!node.output()->type.shape || !std::ranges::all_of(ranges, is_constant))
    return Decline("a bound is not constant");
  for (const SliceRange& range : ranges) {
    const int64_t start = *range.start.constant(), end = *range.end.constant();
    const Dim& count = (*node.output()->type.shape)[range.axis];
    const bool from_front = start == 0 && end > 0, to_back = start < 0 && end > kMaxSize;
    if (range.step < 1 || (MayBeZero(count) && !from_front && !to_back)) continue;
    const bool is_an_end = (from_front && end == 1) || (to_back && start == -1);
    const Selection selection = {nullptr, start, end, range.step, count, is_an_end};
    const std::vector<Value*> narrowed =
        Narrow(patch, session.sensitivity, node.input(0), range.axis, {selection});
    if (narrowed.empty()) continue;
    Value* result = narrowed[0];
    for (const SliceRange& other : ranges) {
      if (other.axis == range.axis) continue;
      result =
          patch.Slice(result, {*other.start.constant()}, {*other.end.constant()}, {other.axis}, {other.step});
    }
    patch.ReplaceRoot(result);
    return RewrittenOn(Terms::kIfFaster);
  }
  return Decline(kNeedsAll);
}

// A result that holds the positions from `start` up to `end`.
struct Part {
  Value* result;
  int axis;
  int64_t start, end;
};

// The results that are read. False unless all are ranges that lie inside the input at every size.
bool AddParts(const Node& reader, std::vector<Part>& parts) {
  if (!IsOneOf(reader, {"Slice", "Gather", "Split"}) || !reader.input(0)->type.shape) return false;
  const Shape& shape = *reader.input(0)->type.shape;
  const auto add = [&](Value* result, int axis, const Dim& start, const Dim& count) {
    if (!start.is_constant() || !count.is_constant() || start.lower_bound() < 0 || MayBeZero(count))
      return false;
    if (!result->uses().empty())
      parts.push_back({result, axis, *start.constant(), *(start + count).constant()});
    return AlwaysAtMost(start + count, shape[axis]);
  };
  if (reader.Is("Slice")) {
    const std::optional<std::vector<SliceRange>> ranges = SliceRangesOf(reader);
    if (!ranges || ranges->size() != 1 || ranges->front().step != 1) return false;
    const auto range = ranges->front().Resolve(shape[ranges->front().axis]);
    return range && add(reader.output(), ranges->front().axis, range->first, range->second);
  }
  const std::optional<int> axis = AxisOf(reader);
  if (!axis) return false;
  if (reader.Is("Gather")) {
    const std::optional<Ints> index =
        reader.input(1)->rank() == 0 ? KnownInts(reader.input(1)) : std::nullopt;
    return index &&
           add(reader.output(), *axis, (*index)[0] < 0 ? shape[*axis] + (*index)[0] : (*index)[0], 1);
  }
  Dim start = 0;
  return std::ranges::all_of(reader.outputs(), [&](Value* result) {
    if (!result || !result->type.shape) return false;
    const Dim& count = (*result->type.shape)[*axis];
    return add(result, *axis, std::exchange(start, start + count), count);
  });
}

// The root of the patch is the first reader.
Outcome PushParts(Value* x, Patch& patch, const Session& session) {
  std::vector<Part> parts;
  const auto takes_parts = [&](const Use& use) {
    return use.index == 0 && use.node->graph() == patch.root().graph() && AddParts(*use.node, parts);
  };
  if (x->uses().size() > kMaxParts || !std::ranges::all_of(x->uses(), takes_parts) || parts.empty())
    return Decline("its input has other readers");
  const int axis = parts[0].axis;
  if (parts.size() > kMaxParts || std::ranges::count(parts, axis, &Part::axis) != std::ssize(parts))
    return Decline("its input is cut in many ways");
  std::ranges::sort(parts, {},
                    [](const Part& part) { return std::tie(part.start, part.end, part.result->name); });
  const int64_t start = parts[0].start, end = std::ranges::max(parts, {}, &Part::end).end;
  const bool share = 2.0 * static_cast<double>(end - start) <= session.estimator.ExtentsOf(*x)[axis];
  std::vector<Selection> selections;
  for (const Part& part : parts) selections.push_back(Selection::Range(part.start, part.end));
  if (share) selections = {Selection::Range(start, end)};

  const std::vector<Value*> narrowed = Narrow(patch, session.sensitivity, x, axis, selections);
  if (narrowed.empty()) return Decline(kNeedsAll);
  for (size_t i = 0; i < parts.size(); ++i) {
    const Part& part = parts[i];
    Value* result = narrowed[share ? 0 : i];
    if (share && parts.size() > 1)
      result = patch.Slice(result, {part.start - start}, {part.end - start}, {axis});
    patch.Replace(part.result, part.result->rank() < x->rank() ? patch.Squeeze(result, {axis}) : result);
  }
  return RewrittenOn(Terms::kIfFaster);
}

Outcome Push(Node& node, Patch& patch, Session& session) {
  if (!IsPrivate(node.input(0))) return Decline("its input has other readers");
  if (node.Is("Split")) return PushParts(node.input(0), patch, session);
  return node.Is("Gather") ? PushGather(node, patch, session) : PushSlice(node, patch, session);
}

absl::Status PushSharedParts(Session& session) {
  std::vector<Node*> first_readers;
  absl::flat_hash_set<const Value*> seen;
  ForEachMutableNode(*session.model.graph, [&](Node& node) {
    if (IsOneOf(node, {"Slice", "Gather", "Split"}) && node.input(0) && node.input(0)->uses().size() > 1 &&
        seen.insert(node.input(0)).second) {
      first_readers.push_back(&node);
    }
  });
  for (Node* reader : first_readers) {
    if (reader->is_erased()) continue;
    Patch patch(session.model, *reader);
    const Outcome outcome = PushParts(reader->input(0), patch, session);
    if (outcome.declined.empty()) {
      ABSL_RETURN_IF_ERROR(session.Commit(patch, outcome.terms).status());
    } else {
      session.HoldBack(*reader, outcome.declined);
    }
  }
  return absl::OkStatus();
}

}  // namespace

Pass PushSlices() {
  return {.name = "push-slices",
          .summary = "Computes only the positions that a later Slice, Gather or Split takes",
          .ops = {"Slice", "Gather", "Split"},
          .rule = Push,
          .sweep = PushSharedParts};
}

}  // namespace onnxopt
