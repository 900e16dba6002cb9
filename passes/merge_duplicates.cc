// a = Op(x)  b = Op(x)  ->  a, for both. Random operators, unknown ones and quantizers stay apart.
#include <algorithm>

#include "absl/hash/hash.h"
#include "graph/op_traits.h"
#include "passes/session.h"

namespace onnxopt {
namespace {

// For these, the order of two inputs changes no bit of the result.
bool Commutes(const Node& node) {
  return node.inputs().size() == 2 && node.opset >= 7 && IsOneOf(node, {"Add", "Mul", "And", "Or", "Equal"});
}

std::vector<Value*> CanonicalInputs(const Node& node) {
  std::vector<Value*> inputs(node.inputs().begin(), node.inputs().end());
  if (Commutes(node)) std::ranges::sort(inputs);
  return inputs;
}

size_t HashOf(const Node& node) {
  size_t attributes = 0;
  for (const Attribute& attribute : node.attributes) {
    if (const auto* value = std::get_if<int64_t>(&attribute.value))
      attributes += absl::HashOf(attribute.name, *value);
    if (const auto* values = std::get_if<Ints>(&attribute.value))
      attributes += absl::HashOf(attribute.name, *values);
  }
  return absl::HashOf(node.op, CanonicalInputs(node), attributes);
}

bool Computes(const Node& earlier, const Node& node) {
  const auto same_presence = [](const Value* a, const Value* b) { return !a == !b; };
  return !earlier.is_erased() && earlier.op == node.op && earlier.domain == node.domain &&
         CanonicalInputs(earlier) == CanonicalInputs(node) &&
         Identical(earlier.attributes, node.attributes) &&
         std::ranges::equal(earlier.outputs(), node.outputs(), same_presence);
}

class Merger {
 public:
  explicit Merger(Session& session) : session_(session) {}

  // A subgraph sees the nodes that come before its owner.
  absl::Status Merge(Graph& graph) {
    std::vector<size_t> own;
    for (auto next = graph.nodes().begin(); next != graph.nodes().end();) {
      Node& node = *next++;
      for (const Subgraph& subgraph : node.subgraphs()) ABSL_RETURN_IF_ERROR(Merge(*subgraph.graph));
      if (!node.subgraphs().empty() || IsOneOf(node, {"Constant", "Identity"}) || IsQuantization(node) ||
          !IsPure(node))
        continue;
      const size_t hash = HashOf(node);
      std::vector<const Node*>& candidates = seen_[hash];
      const auto twin =
          std::ranges::find_if(candidates, [&](const Node* earlier) { return Computes(*earlier, node); });
      if (twin == candidates.end()) {
        candidates.push_back(&node);
        own.push_back(hash);
        continue;
      }
      Patch patch(session_.model, node);
      for (size_t i = 0; i < node.outputs().size(); ++i) {
        if (node.output(i)) patch.Replace(node.output(i), (*twin)->output(i));
      }
      ABSL_RETURN_IF_ERROR(session_.Commit(patch).status());
    }
    for (const size_t hash : own) seen_[hash].pop_back();
    return absl::OkStatus();
  }

 private:
  Session& session_;
  absl::flat_hash_map<size_t, std::vector<const Node*>> seen_;
};

}  // namespace

Pass MergeDuplicates() {
  return {.name = "merge-duplicates",
          .summary = "Computes common subexpressions once",
          .sweep = [](Session& session) { return Merger(session).Merge(*session.model.graph); }};
}

}  // namespace onnxopt
