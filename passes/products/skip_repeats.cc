// y = MatMul(q, k with each head repeated r times)  ->  y = MatMul(q with r heads as more rows, k)
// y = MatMul(Expand(x), w)                          ->  y = Expand(MatMul(x, w))
// A product reads its operand where it lies, and computes nothing twice.
#include "passes/pass.h"
#include "passes/products/unrepeated.h"
#include "patterns/reshaping.h"

namespace onnxopt {
namespace {

// Gives [..., heads, rows, columns] so many heads, and as many rows as that leaves.
Value* WithHeads(Patch& patch, Value* x, int64_t heads, const Dim& rows) {
  const int rank = x->rank();
  Shape shape = *x->type.shape;
  const int64_t old_heads = *shape[rank - 3].constant();
  shape[rank - 3] = heads;
  shape[rank - 2] = rows;
  if (Value* reshaped = ReshapeTo(patch, x, shape)) return reshaped;
  Value* size = patch.Sizes(x, rank - 2, rank - 1);
  size = heads < old_heads ? patch.Op("Mul", {size, patch.Vector({old_heads / heads})})
                           : patch.Op("Div", {size, patch.Vector({heads / old_heads})});
  // Where there are no rows, the 0 copies that.
  Ints leading(rank - 2);
  leading.back() = heads;
  return patch.Op("Reshape", {x, patch.Concat({patch.Vector(leading), size, patch.Vector({0})})});
}

// The number of the left operand's heads, if several in a row meet the same matrix on the right, or else 0.
int64_t SharingHeads(const Node& product, const Unrepeated& right) {
  const Value *a = product.input(0), *b = product.input(1);
  if (a->rank() < 3 || b->rank() < 3) return 0;
  const Dim heads = a->type.shape->end()[-3];
  const Unrepeated::Axis axis = right.axes.end()[-3];
  const bool shares = axis.is_repeated() && axis.size.is_constant() && heads == b->type.shape->end()[-3];
  return shares ? heads.constant().value_or(0) : 0;
}

Value* WithoutRepeats(const Node& node, int side, Patch& patch) {
  std::optional<Unrepeated> operand = UnrepeatedOf(patch, node.input(side));
  if (!operand) return nullptr;
  const int64_t heads = side == 1 ? SharingHeads(node, *operand) : 0;
  std::vector<Unrepeated::Axis>& axes = operand->axes;
  const size_t rank = axes.size(), summed = rank - 1 - side;
  if (heads > 0) axes[rank - 3] = {axes[rank - 3].size};
  // The summed axis has to be stretched before the product, and the others may wait.
  std::vector<std::optional<int>> before(rank), after(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (axes[axis].run > 1) return nullptr;
    (axis == summed ? before : after)[axis] = axes[axis].stretched_by;
  }

  std::vector<Value*> operands = {node.input(0), node.input(1)};
  operands[side] = StretchAgain(patch, *operand->repeat, operand->value, before);
  const Dim rows = node.input(0)->type.shape->end()[-2];
  if (heads > 0) {
    const int64_t groups = *axes[rank - 3].size.constant();
    operands[0] = WithHeads(patch, operands[0], groups, rows * (heads / groups));
  }
  Value* y = patch.Op("MatMul", operands);
  if (!patch.status().ok() || y->rank() != node.output()->rank()) return nullptr;
  if (heads > 0) y = WithHeads(patch, y, heads, rows);
  return y->type.shape == node.output()->type.shape ? y : StretchAgain(patch, *operand->repeat, y, after);
}

Outcome Skip(Node& node, Patch& patch, Session&) {
  if (node.input(0)->rank() < 2 || node.input(1)->rank() < 2) return Decline("an operand is no matrix");
  Value* y = WithoutRepeats(node, 1, patch);
  if (!y) y = WithoutRepeats(node, 0, patch);
  if (!y) return Decline("no operand repeats along an axis that the product can do without");
  patch.ReplaceRoot(y);
  return RewrittenOn(Terms::kIfFaster);
}

}  // namespace

Pass SkipRepeats() {
  return {.name = "skip-repeats",
          .summary = "Multiplies without the copies that an Expand or a Tile makes, as of grouped heads",
          .rounds_differently = true,
          .ops = {"MatMul"},
          .rule = Skip};
}

}  // namespace onnxopt
