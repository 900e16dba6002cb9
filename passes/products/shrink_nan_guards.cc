// p = Softmax(s)  y = MatMul(Where(IsNaN(p), 0, p), v)
//   ->  o = MatMul(p, v)  y = Where(IsNaN(o), ReduceSum(v * 0), o)
// A row of a Softmax is NaN whole or not at all. The sum is what a row of zeros makes of v. It is NaN where
// a NaN of o comes from v, so that one stays.
#include "graph/op_traits.h"
#include "passes/pass.h"
#include "patterns/axes.h"
#include "patterns/pattern.h"

namespace onnxopt {
namespace {

Outcome Shrink(Node& node, Patch& patch, Session&) {
  const Match m = Find(node.output(), "MatMul(Where!(IsNaN!(p=Softmax(s)), zero=0, p), v)");
  if (!m) return Decline("it reads no guarded Softmax");
  Value *p = m["p"], *v = m["v"];
  const int last = p->rank() - 1;
  if (last < 1 || v->rank() < 2 || AxisOf(m.node("p"), node.opset < 13 ? 1 : -1) != last)
    return Decline("the Softmax does not work along the rows of a matrix");
  const Dim &queries = (*p->type.shape)[last - 1], &keys = (*p->type.shape)[last];

  Value* zeros = patch.Op("Mul", {v, patch.Op("Reshape", {m["zero"], patch.Vector({})})});
  Value* fill = patch.ReduceSum(zeros, {v->rank() - 2}, /*keep_axes=*/true);
  Value* product = patch.Op("MatMul", {p, v});
  patch.ReplaceRoot(patch.Op("Where", {patch.Op("IsNaN", {product}), fill, product}));
  // The old guard grows with the square of a dynamic length, and the new one only with the length.
  const bool is_quadratic = !queries.is_constant() && queries.upper_bound() > 1 && !keys.is_constant();
  return RewrittenOn(is_quadratic ? Terms::kAtAnyCost : Terms::kIfFaster);
}

}  // namespace

Pass ShrinkNanGuards() {
  return {
      .name = "shrink-nan-guards",
      .summary = "Mends the rows of attention that are NaN after the product, where there is less to mend",
      .ops = {"MatMul"},
      .rule = Shrink};
}

}  // namespace onnxopt
