// y = Transpose<perm=[1,0,2]>(x), with x of shape [1,n,8]  ->  y = Reshape(x, {-1,1,8})
// A Transpose that moves only axes of size 1 moves no element. It runs after the fusions, which look for the
// Transposes of an attention with one head or one query too.
#include "graph/node_arguments.h"
#include "passes/algebra/reshaping.h"
#include "passes/session.h"

namespace onnxopt {
namespace {

bool MovesNoElement(const Node& node) {
  std::optional<Ints> perm = node.Is("Transpose") ? PermutationOf(node) : std::nullopt;
  if (!perm || node.input(0)->rank() != std::ssize(*perm) || !node.output()->type.shape) return false;
  std::erase_if(*perm, [&](int64_t axis) { return (*node.input(0)->type.shape)[axis] == 1; });
  return std::ranges::is_sorted(*perm);
}

absl::Status ReplaceAll(Session& session) {
  std::vector<Node*> transposes;
  ForEachMutableNode(*session.model.graph, [&](Node& node) {
    if (MovesNoElement(node)) transposes.push_back(&node);
  });
  for (Node* node : transposes) {
    if (node->is_erased()) continue;
    Patch patch(session.model, *node);
    Value* reshaped = algebra::ReshapeTo(patch, node->input(0), *node->output()->type.shape);
    if (!reshaped) continue;
    patch.ReplaceRoot(reshaped);
    ABSL_RETURN_IF_ERROR(session.Commit(patch).status());
  }
  return absl::OkStatus();
}

}  // namespace

Pass ReshapeTransposes() {
  return {.name = "reshape-transposes",
          .summary = "Turns a Transpose that moves only axes of size 1 into a Reshape",
          .stage = Stage::kFuse,
          .sweep = ReplaceAll};
}

}  // namespace onnxopt
