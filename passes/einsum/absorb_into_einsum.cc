// t = Transpose<perm=[1,0]>(x)  y = Einsum<"ij,jk->ik">(t, w)  ->  y = Einsum<"ji,jk->ik">(x, w)
// Likewise for a Transpose after the Einsum, and for one behind a Reshape that merges or splits static axes:
// the label is then split too. The planner can always choose the old layout again, so nothing is lost.
#include <algorithm>

#include "graph/node_arguments.h"
#include "graph/reshape_target.h"
#include "passes/einsum/einsum_view.h"
#include "patterns/neighbours.h"
#include "patterns/permutations.h"

namespace onnxopt {
namespace {

// The one axis of `coarse` that is several static axes of `fine`.
struct Split {
  size_t axis;
  Shape factors;
};

std::optional<Split> FindSplit(const Value& coarse, const Value& fine) {
  if (coarse.rank() < 1 || fine.rank() <= coarse.rank()) return std::nullopt;
  const Shape &few = *coarse.type.shape, &many = *fine.type.shape;
  const size_t extra = many.size() - few.size();
  for (size_t axis = 0; axis < few.size() && (axis == 0 || few[axis - 1] == many[axis - 1]); ++axis) {
    const std::span<const Dim> factors = std::span(many).subspan(axis, extra + 1);
    if (ConstantsOf(factors) && Product(factors) == few[axis] && few[axis].lower_bound() > 1 &&
        std::ranges::equal(std::span(few).subspan(axis + 1), std::span(many).subspan(axis + extra + 1))) {
      return Split{axis, {factors.begin(), factors.end()}};
    }
  }
  return std::nullopt;
}

// Splits a label everywhere. Operand `given`, if any, is split already; any other that holds the label has to
// be a constant, whose Reshape is free.
bool SplitLabel(EinsumView& view, Label label, const Shape& factors, int given, Patch& patch) {
  Labels parts(1, label);
  EinsumView naming = view;
  while (parts.size() < factors.size()) {
    const std::optional<Label> letter = naming.UnusedLetter();
    if (!letter) return false;
    parts += *letter;
    naming.equation.operands[0] += *letter;
  }
  for (int i = 0; i < std::ssize(view.operands); ++i) {
    Labels& labels = view.equation.operands[i];
    const size_t axis = labels.find(label);
    if (axis == Labels::npos) continue;
    if (axis != labels.rfind(label)) return false;
    labels.replace(axis, 1, parts);
    if (i == given) continue;
    const Shape& from = *view.operands[i]->type.shape;
    if (!view.operands[i]->constant() || from[axis] != Product(factors)) return false;
    Shape to = from;
    to.insert(to.erase(to.begin() + static_cast<ptrdiff_t>(axis)), factors.begin(), factors.end());
    const std::optional<Ints> target = ConstantReshapeTarget(from, to);
    if (!target) return false;
    view.operands[i] = patch.Op("Reshape", {view.operands[i], patch.Vector(*target)});
  }
  if (const size_t axis = view.equation.output.find(label); axis != Labels::npos)
    view.equation.output.replace(axis, 1, parts);
  return true;
}

Outcome AbsorbOperand(EinsumView view, Patch& patch) {
  const Node& node = *view.node;
  for (int i = 0; i < std::ssize(view.operands); ++i) {
    const Value& operand = *view.operands[i];
    const Node* reshape = ProducerReadOnlyBy(&operand, node, "Reshape");
    const Node* transpose = reshape ? ProducerReadOnlyBy(reshape->input(0), *reshape, "Transpose")
                                    : ProducerReadOnlyBy(&operand, node, "Transpose");
    const std::optional<Ints> perm = transpose ? PermutationOf(*transpose) : std::nullopt;
    if (!perm || transpose->input(0)->rank() < 0) continue;
    if (reshape) {
      const std::optional<Split> split = FindSplit(operand, *transpose->output());
      const Label label = split ? view.equation.operands[i][split->axis] : 0;
      if (!split || view.equation.output.find(label) != Labels::npos) continue;
      EinsumView finer = view;
      if (!SplitLabel(finer, label, split->factors, i, patch)) continue;
      view = std::move(finer);
    }
    view.operands[i] = transpose->input(0);
    view.equation.operands[i] = Permuted(view.equation.operands[i], Inverse(*perm));
    patch.ReplaceRoot(view.Build(patch));
    return RewrittenOn(Terms::kRequired);
  }
  return Decline("no operand comes from a Transpose that only it reads");
}

Outcome AbsorbResult(const Node& transpose, Patch& patch, const Session& session) {
  const Node* reshape = ProducerReadOnlyBy(transpose.input(0), transpose, "Reshape");
  const Node* einsum = reshape ? ProducerReadOnlyBy(reshape->input(0), *reshape, "Einsum")
                               : ProducerReadOnlyBy(transpose.input(0), transpose, "Einsum");
  std::optional<EinsumView> view = einsum ? EinsumView::Of(*einsum, session) : std::nullopt;
  const std::optional<Ints> perm = PermutationOf(transpose);
  if (!view || !perm) return Decline("it is not the only reader of an Einsum");
  if (reshape) {
    const std::optional<Split> split = FindSplit(*einsum->output(), *reshape->output());
    if (!split || !SplitLabel(*view, view->equation.output[split->axis], split->factors, -1, patch)) {
      return Decline("the Reshape does not just split an axis that comes from constants");
    }
  }
  if (perm->size() != view->equation.output.size()) return Decline("the permutation does not fit");
  view->equation.output = Permuted(view->equation.output, *perm);
  patch.ReplaceRoot(view->Build(patch));
  return RewrittenOn(Terms::kRequired);
}

Outcome Absorb(Node& node, Patch& patch, Session& session) {
  if (node.Is("Transpose")) return AbsorbResult(node, patch, session);
  const std::optional<EinsumView> view = EinsumView::Of(node, session);
  return view ? AbsorbOperand(*view, patch)
              : Decline("a rank is unknown, or it is not going to be decomposed");
}

}  // namespace

Pass AbsorbIntoEinsum() {
  return {.name = "absorb-into-einsum",
          .summary = "Moves neighbouring Transposes and Reshapes into an Einsum's equation",
          .ops = {"Einsum", "Transpose"},
          .rule = Absorb};
}

}  // namespace onnxopt
