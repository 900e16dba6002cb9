// t = Transpose<p>(x)  y = Transpose<q>(t)          ->  y = Transpose<p of q>(x), or x where they cancel
// t = Reshape(x)  u = Transpose(t)  y = Reshape(u)  ->  y = Transpose(x), where whole axes of x move
// Across a Reshape the result has to be faster, which one general Transpose need not be than two simple ones.
#include "graph/node_arguments.h"
#include "graph/op_traits.h"
#include "graph/reshape_target.h"
#include "passes/pass.h"
#include "patterns/axes.h"
#include "patterns/neighbours.h"
#include "patterns/permutations.h"
#include "patterns/reshaping.h"

namespace onnxopt {
namespace {

// Whether this Reshape drops the last axis, of size 1, between a Transpose and one that a MatMul reads by
// strides. An Einsum's lowering puts it there to keep the two apart, since the first alone moves less far.
bool KeepsTransposesApart(const Node& reshape) {
  const Value& x = *reshape.input(0);
  const Node* second = SoleReader(reshape.output());
  if (x.rank() < 4 || x.type.shape->back() != 1 || !PermutationOfRank(x.producer(), x.rank())) return false;
  const std::optional<Ints> perm = PermutationOfRank(second, x.rank() - 1);
  const Node* product = perm ? SoleReader(second->output()) : nullptr;
  return product && product->Is("MatMul") && perm->end()[-2] == 0;
}

// The permutation of `outer` that orders the elements as `perm` does after a reshape to `inner`.
std::optional<Ints> PermutationBeforeReshape(const Shape& outer, const Shape& inner, Ints perm) {
  if (std::ranges::count(outer, Dim(0)) > 0) return std::nullopt;
  std::erase_if(perm, [&](int64_t axis) { return inner[axis] == 1; });
  Ints lifted;
  for (size_t i = 0; i < perm.size(); ++i) {
    // A run of axes that stay together has to begin and end where axes of `outer` do.
    const Dim before = Product(std::span(inner).first(perm[i]));
    Dim through = before * inner[perm[i]];
    while (i + 1 < perm.size() && Product(std::span(inner).first(perm[i + 1])) == through)
      through = through * inner[perm[++i]];
    Dim product = 1;
    int64_t axis = 0;
    for (; axis < std::ssize(outer) && product != before; ++axis) product = product * outer[axis];
    while (before != 1 && axis < std::ssize(outer) && outer[axis] == 1) ++axis;
    for (; axis < std::ssize(outer) && (product != through || outer[axis] == 1); ++axis) {
      product = product * outer[axis];
      lifted.push_back(axis);
    }
    if (product != through) return std::nullopt;
  }
  return lifted.size() == outer.size() && NormalizeAxes(lifted, outer.size()).ok() ? std::optional(lifted)
                                                                                   : std::nullopt;
}

// The Reshape before a Transpose may as well leave out the axes of size 1 that the one after it drops.
Outcome SqueezeFirst(const Node& node, const Ints& perm, const Node& next, Patch& patch) {
  const std::optional<Shape>&from = node.output()->type.shape, &to = next.output()->type.shape;
  const std::optional<Ints> dropped = from && to ? ExtraUnitAxes(*from, *to) : std::nullopt;
  if (!dropped) return Decline("it moves parts of axes");
  Ints kept = perm;
  for (const int64_t axis : *dropped) std::erase(kept, perm[axis]);
  Ints sorted = kept;
  std::ranges::sort(sorted);
  for (int64_t& axis : kept) axis = std::ranges::find(sorted, axis) - sorted.begin();
  const Value& inner = *node.input(0);
  Value* squeezed = ReshapeTo(patch, inner.producer()->input(0), Permuted(*inner.type.shape, sorted));
  if (!squeezed) return Decline("no constant target gives the first shape");
  patch.Replace(next.output(), patch.Transpose(squeezed, kept));
  return RewrittenOn(Terms::kIfFaster);
}

Outcome FuseAcrossReshape(Node& node, const Ints& perm, Patch& patch) {
  const Node& reshape = *node.input(0)->producer();
  Value* source = reshape.input(0);
  if (!SoleReader(node.input(0)) || !source->type.shape || node.input(0)->rank() != std::ssize(perm))
    return Decline("the Reshape has other readers, or unknown sizes");
  const Node* next = SoleReader(node.output());
  if (next && (!OnlyReshapes(*next) || next->input(0) != node.output())) next = nullptr;
  if (KeepsTransposesApart(reshape) || (next && KeepsTransposesApart(*next)))
    return Decline("a MatMul reads the second Transpose by strides");
  std::optional<Ints> lifted =
      PermutationBeforeReshape(*source->type.shape, *node.input(0)->type.shape, perm);
  if (!lifted) return next ? SqueezeFirst(node, perm, *next, patch) : Decline("it moves parts of axes");
  if (const std::optional<Ints> earlier = PermutationOfRank(source->producer(), lifted->size())) {
    lifted = Permuted(*earlier, *lifted);
    source = source->producer()->input(0);
  }
  Value* last = (next ? *next : node).output();
  Value* transposed = patch.Transpose(source, *lifted);
  Value* result = last->type.shape ? ReshapeTo(patch, transposed, *last->type.shape) : nullptr;
  if (!result) return Decline("no constant target gives the last shape");
  for (const Use& use : result == transposed ? last->uses() : std::vector<Use>()) {
    const std::optional<Ints> later = PermutationOfRank(use.node, lifted->size());
    if (later && !MovesOneAxis(Permuted(*lifted, *later)))
      return Decline("with the next Transpose, the result would move several axes");
  }
  patch.Replace(last, result);
  return RewrittenOn(Terms::kIfFaster);
}

Outcome Fuse(Node& node, Patch& patch, Session&) {
  std::optional<Ints> perm = PermutationOf(node);
  if (!perm) return Decline("the permutation is unknown");
  Value* source = node.input(0);
  if (HasOneElement(*source)) std::ranges::sort(*perm);
  if (!std::ranges::is_sorted(*perm)) {
    const Node* first = source->producer();
    if (first && OnlyReshapes(*first)) return FuseAcrossReshape(node, *perm, patch);
    const std::optional<Ints> earlier = PermutationOfRank(first, perm->size());
    if (!earlier) return Decline("no Transpose comes before it");
    perm = Permuted(*earlier, *perm);
    source = first->input(0);
  }
  patch.ReplaceRoot(patch.Transpose(source, *perm));
  // A runtime would compose the two itself.
  return RewrittenOn(Terms::kAtAnyCost);
}

}  // namespace

Pass FuseTransposes() {
  return {.name = "fuse-transposes",
          .summary = "Composes neighbouring Transposes, also across Reshapes that only group axes",
          .ops = {"Transpose"},
          .rule = Fuse};
}

}  // namespace onnxopt
