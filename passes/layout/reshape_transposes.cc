// y = Transpose<perm=[1,0,2]>(x), with x of shape [1,n,8]  ->  y = Reshape(x, {-1,1,8})
// A Transpose that moves only axes of size 1 moves no element.
#include "graph/node_arguments.h"
#include "passes/pipeline/session.h"
#include "patterns/axes.h"
#include "patterns/reshaping.h"

namespace onnxopt {
namespace {

Outcome Replace(Node& node, Patch& patch, Session&) {
  Value* x = node.input(0);
  std::optional<Ints> perm = PermutationOfRank(&node, x->rank());
  if (!perm || !node.output()->type.shape) return Decline("the shape is unknown");
  std::erase_if(*perm, [&](int64_t axis) { return (*x->type.shape)[axis] == 1; });
  if (!std::ranges::is_sorted(*perm)) return Decline("it moves elements");
  Value* reshaped = ReshapeTo(patch, x, *node.output()->type.shape);
  if (!reshaped) return Decline("no constant target gives its shape");
  patch.ReplaceRoot(reshaped);
  return kRewritten;
}

}  // namespace

Pass ReshapeTransposes() {
  return {.name = "reshape-transposes",
          .summary = "Turns a Transpose that moves only axes of size 1 into a Reshape",
          .ops = {"Transpose"},
          .rule = Replace};
}

}  // namespace onnxopt
