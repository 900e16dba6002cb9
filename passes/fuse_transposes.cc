// t = Transpose<p>(x)  y = Transpose<q>(t)  ->  y = Transpose<p of q>(x), or x where they cancel.
#include <algorithm>

#include "graph/node_arguments.h"
#include "passes/pass.h"

namespace onnxopt {
namespace {

Outcome Fuse(Node& node, Patch& patch, Session&) {
  std::optional<Ints> perm = PermutationOf(node);
  if (!perm) return Decline("the permutation is unknown");
  Value* source = node.input(0);
  if (!std::ranges::is_sorted(*perm)) {
    const Node* first = source->producer();
    const std::optional<Ints> earlier =
        first && first->Is("Transpose") ? PermutationOf(*first) : std::nullopt;
    if (!earlier || earlier->size() != perm->size()) return Decline("no Transpose comes before it");
    for (int64_t& axis : *perm) axis = (*earlier)[axis];
    source = first->input(0);
  }
  patch.ReplaceRoot(patch.Transpose(source, *perm));
  return kRewritten;
}

}  // namespace

Pass FuseTransposes() {
  return {.name = "fuse-transposes",
          .summary = "Composes neighbouring Transposes",
          .ops = {"Transpose"},
          .rule = Fuse};
}

}  // namespace onnxopt
