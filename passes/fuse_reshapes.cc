// A chain of Reshape, Squeeze, Unsqueeze and Flatten  ->  one Reshape, or nothing where the shape comes back.
// It holds back unless a constant target is right at every dynamic size, 0 included.
#include "graph/op_traits.h"
#include "graph/reshape_target.h"
#include "passes/pass.h"

namespace onnxopt {
namespace {

constexpr int kMaxChain = 8;

Outcome Fuse(Node& node, Patch& patch, Session&) {
  const std::optional<Shape>& wanted = node.output()->type.shape;
  if (!wanted || node.opset < 5) return Decline("the resulting shape is unknown");
  std::vector<Value*> chain = {node.input(0)};
  while (chain.size() < kMaxChain && chain.back()->producer() && OnlyReshapes(*chain.back()->producer())) {
    chain.push_back(chain.back()->producer()->input(0));
  }
  for (size_t i = chain.size(); i-- > 0;) {
    if (chain[i]->type.shape != wanted) continue;
    patch.ReplaceRoot(chain[i]);
    return kRewritten;
  }
  for (size_t i = chain.size(); i-- > 1;) {
    const std::optional<Ints> target =
        chain[i]->type.shape ? ConstantReshapeTarget(*chain[i]->type.shape, *wanted) : std::nullopt;
    if (!target) continue;
    patch.ReplaceRoot(patch.Op("Reshape", {chain[i], patch.Vector(*target)}));
    return kRewritten;
  }
  return Decline("no one constant target does the work of the chain");
}

}  // namespace

Pass FuseReshapes() {
  return {.name = "fuse-reshapes",
          .summary = "Merges neighbouring Reshape, Squeeze, Unsqueeze and Flatten nodes",
          .ops = {"Reshape", "Squeeze", "Unsqueeze", "Flatten"},
          .rule = Fuse};
}

}  // namespace onnxopt
