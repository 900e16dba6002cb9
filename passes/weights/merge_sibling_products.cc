// q = MatMul(x, wq) + bq  k = MatMul(x, wk) + bk
//   ->  q, k = Split(MatMul(x, Concat(wq, wk)) + Concat(bq, bk))
// Only small products gain: the Split copies their results, which soon costs more than the calls that it
// saves.
#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "passes/pipeline/session.h"
#include "patterns/constants.h"
#include "patterns/groups.h"
#include "patterns/neighbours.h"
#include "patterns/pattern.h"

namespace onnxopt {
namespace {

// Beside the product with a larger weight, the calls that it could save count for nothing.
constexpr int64_t kMaxWeightSize = 64 * 128;

struct Sibling {
  Node* product;
  Value* bias;  // null where there is none
  Value* result;
};

std::optional<Sibling> SiblingOf(Node& node) {
  if (!node.Is("MatMul") || node.opset < kFirstBroadcastingOpset) return std::nullopt;
  const Value *x = node.input(0), *weight = node.input(1);
  if (!weight->constant() || weight->rank() != 2 || !IsPrivate(weight) || x->rank() < 2 ||
      weight->constant()->size() == 0 || weight->constant()->size() > kMaxWeightSize ||
      !IsFloatOrHalf(weight)) {
    return std::nullopt;
  }
  if (const Node* add = SoleReader(node.output())) {
    Value* bias = Find(add->output(), "Add(product, bias=Constant)")["bias"];
    if (bias && bias->constant()->shape() == Ints{weight->constant()->shape()[1]})
      return Sibling{&node, bias, add->output()};
  }
  return Sibling{&node, nullptr, node.output()};
}

// The siblings are in the graph's order, so all their results are read after the first of them.
absl::Status MergeFamily(const std::vector<Sibling>& family, Session& session) {
  const bool biased = family[0].bias != nullptr;
  if (family.size() < 2) {
    session.HoldBack(*family[0].product, "no other small product shares its input");
    return absl::OkStatus();
  }
  std::vector<Value*> weights, biases;
  Ints widths;
  for (const Sibling& sibling : family) {
    weights.push_back(sibling.product->input(1));
    biases.push_back(sibling.bias);
    widths.push_back(weights.back()->constant()->shape()[1]);
  }
  Patch patch(session.model, *family[0].product);
  Value* all = patch.Op("MatMul", {patch.root().input(0), patch.Concat(weights, 1)});
  if (biased) all = patch.Op("Add", {all, patch.Concat(biases)});
  const Node* parts = patch.Split(all, widths, all->rank() - 1);
  for (size_t i = 0; i < family.size(); ++i) patch.Replace(family[i].result, parts->output(i));
  return session.Commit(patch, Terms::kIfFaster).status();
}

absl::Status MergeAll(Session& session) {
  Groups<std::tuple<const Graph*, const Value*, bool>, Sibling> families;
  ForEachMutableNode(*session.model.graph, [&](Node& node) {
    const std::optional<Sibling> sibling = SiblingOf(node);
    if (sibling && !sibling->result->uses().empty())
      families.Add({node.graph(), node.input(0), sibling->bias != nullptr}, *sibling);
  });
  for (const std::vector<Sibling>& family : families.all())
    ABSL_RETURN_IF_ERROR(MergeFamily(family, session));
  return absl::OkStatus();
}

}  // namespace

Pass MergeSiblingProducts() {
  return {.name = "merge-sibling-products",
          .summary = "Makes one MatMul and a Split of small products that share their input",
          .sweep = MergeAll};
}

}  // namespace onnxopt
