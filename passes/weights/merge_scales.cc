// (x * a) * b  ->  x * (a b)      (x + a) + b  ->  x + (a + b)      (x * a + b) * c  ->  x * (a c) + b c
// Also for Div, Sub and Neg, for constants of moderate size that vary along the same axes.
#include <algorithm>
#include <cmath>

#include "graph/op_traits.h"
#include "passes/pass.h"
#include "passes/weights/affine.h"
#include "patterns/constants.h"
#include "patterns/neighbours.h"

namespace onnxopt {
namespace {

// A shift this much smaller than the one before it guards against a 0, and would be lost in their sum.
constexpr double kGuardRatio = 0x1p-10;
// In float16, larger and smaller factors are what keeps the value between them in range.
constexpr double kMaxHalfScale = 16;

struct Link {
  const Node* node;
  Affine affine;
};

std::optional<Link> LinkOf(const Node* node) {
  std::optional<Affine> affine = node && !node->Is("BatchNormalization") ? AffineOf(*node) : std::nullopt;
  if (!affine) return std::nullopt;
  const double scale = LargestMagnitude(affine->scale);
  const bool in_range = node->output()->type.element != DataType::kFloat16 ||
                        (scale <= kMaxHalfScale && scale >= 1 / kMaxHalfScale);
  return in_range && scale != 0 ? std::optional(Link{node, *std::move(affine)}) : std::nullopt;
}

Outcome Merge(Node& node, Patch& patch, Session&) {
  // Last first.
  std::vector<Link> chain;
  for (const Node* next = &node; chain.size() < 3;) {
    std::optional<Link> link = LinkOf(next);
    if (!link) break;
    next = IsPrivate(link->affine.x) ? link->affine.x->producer() : nullptr;
    // The last factor of a Gelu or a normalization stays as runtimes expect it.
    if (!chain.empty() && link->affine.scales() && next && IsOneOf(*next, {"Mul", "Div"}) && !LinkOf(next))
      break;
    chain.push_back(*std::move(link));
  }
  if (chain.size() < 2) return Decline("no other constant step comes before it");

  Affine merged = chain[0].affine;
  const Link* widest = &chain[0];
  for (size_t steps = 2; steps <= chain.size(); ++steps) {
    const Link& link = chain[steps - 1];
    const Affine& earlier = link.affine;
    if (earlier.channels() > 1 && merged.channels() > 1 &&
        (earlier.channels() != merged.channels() || earlier.stride != merged.stride)) {
      break;
    }
    if (merged.shifts() && LargestMagnitude(merged.shift) < kGuardRatio * LargestMagnitude(earlier.shift) *
                                                                LargestMagnitude(merged.scale)) {
      break;
    }
    if (earlier.channels() > merged.channels()) {
      widest = &link;
      merged.stride = earlier.stride;
      merged.shift.resize(earlier.channels(), merged.shift.front());
      merged.scale.resize(earlier.channels(), merged.scale.front());
    }
    for (int64_t c = 0; c < merged.channels(); ++c) {
      merged.shift[c] += earlier.shift[c % earlier.channels()] * merged.scale[c];
      merged.scale[c] *= earlier.scale[c % earlier.channels()];
    }
    if (size_t{merged.scales()} + size_t{merged.shifts()} >= steps) continue;

    const Value* pattern = widest->node->input(widest->node->input(0) == widest->affine.x ? 1 : 0);
    const Ints shape = merged.channels() == 1 ? Ints() : pattern->constant()->shape();
    Value* result = earlier.x;
    for (const bool is_scale : {true, false}) {
      if (!(is_scale ? merged.scales() : merged.shifts())) continue;
      Value* constant =
          MakeConstant(patch, node.output()->type.element, shape, is_scale ? merged.scale : merged.shift);
      if (!constant) return Decline("the merged constant would overflow");
      result = patch.Op(is_scale ? "Mul" : "Add", {result, constant});
    }
    patch.ReplaceRoot(result);
    return kRewritten;
  }
  return Decline("no fewer steps do the same");
}

}  // namespace

Pass MergeScales() {
  return {.name = "merge-scales",
          .summary = "Merges a chain of constant scales and shifts",
          .rounds_differently = true,
          .ops = {"Add", "Sub", "Mul", "Div", "Neg"},
          .rule = Merge};
}

}  // namespace onnxopt
