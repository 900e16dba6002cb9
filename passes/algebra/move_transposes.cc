// t = Transpose<p>(x)  u = Relu(t)  y = Transpose<inverse of p>(u)  ->  y = Relu(x)
// A connected region of operators that work in any layout changes its layout as a whole, where that leaves
// fewer Transposes on its border and none that is larger than one it removes.
#include <numeric>
#include <set>

#include "graph/node_arguments.h"
#include "passes/algebra/any_layout.h"
#include "passes/algebra/matching.h"
#include "passes/algebra/permutations.h"
#include "passes/session.h"

namespace onnxopt {
namespace {

using algebra::Compose;
using algebra::DataInputs;
using algebra::Inverse;

constexpr size_t kMaxLayoutsTried = 4;
// A larger constant with other readers would be stored twice.
constexpr int64_t kMaxCopiedBytes = 4 << 10;

std::optional<Ints> PermutationOfRank(const Node* node, int rank) {
  const std::optional<Ints> perm = node && node->Is("Transpose") ? PermutationOf(*node) : std::nullopt;
  return perm && std::ssize(*perm) == rank ? perm : std::nullopt;
}

// A bias or an activation, which runtimes fuse with the product before it.
bool EndsAProduct(const Node& node) {
  const auto is_variable = [](const Value* input) { return !input->constant(); };
  const std::span<Value* const> data = DataInputs(node);
  if (!IsElementwise(node) || std::ranges::count_if(data, is_variable) != 1) return false;
  const Value* input = *std::ranges::find_if(data, is_variable);
  return input->producer() && IsOneOf(*input->producer(), {"Conv", "ConvTranspose", "MatMul", "Gemm"});
}

// Runtimes look for a scale or a bias of rank 1, so the constants among a node's new inputs get the least
// rank.
void DropLeadingUnitAxes(Patch& patch, const Node& node, std::vector<Value*>& data) {
  const auto gives_the_rank = [&](const Value* input) {
    return !input->constant() && input->rank() == node.output()->rank();
  };
  if (std::ranges::none_of(DataInputs(node), gives_the_rank)) return;
  for (size_t i = 0; i < data.size(); ++i) {
    if (!node.input(i)->constant()) continue;
    Ints leading;
    while (std::ssize(leading) + 1 < data[i]->rank() && (*data[i]->type.shape)[leading.size()] == 1)
      leading.push_back(std::ssize(leading));
    data[i] = patch.Squeeze(data[i], leading);
  }
}

class Region {
 public:
  // The nodes stand in the graph's order.
  explicit Region(std::vector<Node*> nodes) : nodes_(std::move(nodes)), rank_(nodes_[0]->output()->rank()) {
    const absl::flat_hash_set<const Node*> members(nodes_.begin(), nodes_.end());
    for (const Node* node : nodes_) {
      for (Value* input : DataInputs(*node)) {
        if (!members.contains(input->producer()) && inner_uses_[input]++ == 0) inputs_.push_back(input);
      }
      for (const Value* output : node->outputs()) {
        for (const Use& use : output->uses()) {
          if (!members.contains(use.node) || use.index >= std::ssize(DataInputs(*use.node)))
            exits_.push_back(use);
        }
      }
    }
  }

  // The permutation from the best new layout to the present one. Null where the present one is best.
  std::optional<Ints> BestPermutation() const {
    std::vector<Ints> candidates;
    const auto add = [&](const Ints& perm) {
      if (candidates.size() < kMaxLayoutsTried && std::ranges::count(candidates, perm) == 0)
        candidates.push_back(perm);
    };
    for (const Value* input : inputs_) {
      if (const std::optional<Ints> perm = PermutationOfRank(input->producer(), rank_)) add(*perm);
    }
    for (const Use& exit : exits_) {
      if (const std::optional<Ints> perm = PermutationAt(exit)) add(Inverse(*perm));
    }
    std::optional<Ints> best;
    int most = 0;
    for (const Ints& perm : candidates) {
      if (const int saved = NodesSaved(perm); saved > most) std::tie(best, most) = std::pair(perm, saved);
    }
    return best;
  }

  // Node by node, so that each patch is right by itself. The Transposes between them die on the way.
  absl::Status Move(const Ints& perm, Session& session) const {
    absl::flat_hash_map<const Value*, Value*> moved;
    for (Node* node : nodes_) {
      if (node->is_erased()) continue;
      Patch patch(session.model, *node);
      std::vector<Value*> data;
      for (Value* input : DataInputs(*node)) {
        Value*& known = moved[input];
        data.push_back(known ? known : InNewLayout(patch, input, perm));
        // The others cancel, merge or fold.
        if (!input->constant() && !ProducedBy(input, "Transpose")) known = data.back();
      }
      if (IsElementwise(*node)) DropLeadingUnitAxes(patch, *node, data);
      const Node* replacement = algebra::ReapplyBefore(perm, patch, *node, data);
      for (size_t i = 0; i < node->outputs().size(); ++i) {
        for (const Use& use : node->output(i)->uses()) {
          if (const std::optional<Ints> later = PermutationAt(use))
            patch.Replace(use.node->output(), patch.Transpose(replacement->output(i), Compose(perm, *later)));
        }
        patch.Replace(node->output(i), patch.Transpose(replacement->output(i), perm));
      }
      ABSL_ASSIGN_OR_RETURN(const bool applied, session.Commit(patch));
      if (!applied) break;
    }
    return absl::OkStatus();
  }

 private:
  std::optional<Ints> PermutationAt(const Use& use) const {
    const bool is_near = use.node->graph() == use.node->input(use.index)->graph();
    return is_near ? PermutationOfRank(use.node, rank_) : std::nullopt;
  }

  Value* InNewLayout(Patch& patch, Value* x, const Ints& perm) const {
    if (algebra::HasOneElement(*x)) return x;
    if (const std::optional<Ints> earlier = PermutationOfRank(x->producer(), rank_))
      return patch.Transpose(x->producer()->input(0), Compose(*earlier, Inverse(perm)));
    Ints missing(rank_ - x->rank());
    std::iota(missing.begin(), missing.end(), 0);
    return patch.Transpose(patch.Unsqueeze(x, missing), Inverse(perm));
  }

  int NodesSaved(const Ints& perm) const {
    int extra = 0;
    std::vector<const Value*> removed, added;
    for (const Value* input : inputs_) {
      const bool dies = inner_uses_.at(input) == input->uses().size();
      if (algebra::HasOneElement(*input)) continue;
      if (input->constant()) {
        extra += !dies && input->constant()->byte_size() > kMaxCopiedBytes;
        continue;
      }
      const std::optional<Ints> earlier = PermutationOfRank(input->producer(), rank_);
      // A Transpose that leads from the region back into it stays in every layout.
      if (earlier && std::ranges::count(exits_, input->producer(), &Use::node) > 0) {
        if (!dies) added.push_back(input);
        continue;
      }
      if (earlier && dies && input->graph() == nodes_[0]->graph()) removed.push_back(input);
      if (earlier != perm) added.push_back(input);
      extra += input->rank() < rank_;
    }
    for (const Use& exit : exits_) {
      const Value* output = exit.node->input(exit.index);
      const std::optional<Ints> later = PermutationAt(exit);
      if (later == Inverse(perm) && !inner_uses_.contains(exit.node->output())) removed.push_back(output);
      if (!later && (added.empty() || added.back() != output)) added.push_back(output);
    }
    // Runtimes transpose on their own around a Softmax on another axis than the last.
    for (const Node* node : nodes_) {
      extra += IsOneOf(*node, {"Softmax", "LogSoftmax"}) && perm[*algebra::AxisOf(*node, -1)] != rank_ - 1;
    }
    const int saved = static_cast<int>(std::ssize(removed) - std::ssize(added)) - extra;
    return saved > 0 && NoneIsLarger(added, removed) ? saved : 0;
  }

  static bool NoneIsLarger(const std::vector<const Value*>& added, const std::vector<const Value*>& removed) {
    std::set<Dim> sizes;
    for (const Value* value : removed) sizes.insert(Product(*value->type.shape));
    return std::ranges::all_of(added, [&](const Value* value) {
      const Dim size = Product(*value->type.shape);
      return std::ranges::any_of(sizes, [&](const Dim& other) {
        // Only the cost rests on this, so names may count.
        return AlwaysAtMost(size, other) || EqualByName(size, other);
      });
    });
  }

  std::vector<Node*> nodes_;
  int rank_;
  std::vector<Value*> inputs_;
  absl::flat_hash_map<const Value*, size_t> inner_uses_;
  std::vector<Use> exits_;  // those of one value stand together
};

using Order = absl::flat_hash_map<const Node*, size_t>;

// Takes the seed and all that are connected to it out of `unvisited`.
std::vector<Node*> TakeConnected(Node* seed, Order& unvisited) {
  std::vector<std::pair<size_t, Node*>> found;
  const auto reach = [&](Node* node) {
    const auto entry = unvisited.find(node);
    if (entry == unvisited.end() || node->is_erased() || node->output()->rank() != seed->output()->rank())
      return;
    found.emplace_back(entry->second, node);
    unvisited.erase(entry);
  };
  reach(seed);
  for (size_t i = 0; i < found.size(); ++i) {
    const Node* node = found[i].second;
    for (const Value* input : DataInputs(*node)) reach(input->producer());
    for (const Value* output : node->outputs()) {
      for (const Use& use : output->uses()) {
        if (unvisited.contains(use.node) && use.index < std::ssize(DataInputs(*use.node))) reach(use.node);
      }
    }
  }
  std::ranges::sort(found);
  std::vector<Node*> nodes;
  for (const auto& [position, node] : found) nodes.push_back(node);
  return nodes;
}

absl::Status MoveIn(Graph& graph, Session& session) {
  std::vector<Node*> movable;
  Order unvisited;
  bool has_transposes = false;
  for (Node& node : graph.nodes()) has_transposes |= node.Is("Transpose");
  for (Node& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs()) ABSL_RETURN_IF_ERROR(MoveIn(*subgraph.graph, session));
    if (!has_transposes || !algebra::WorksInAnyLayout(node) || EndsAProduct(node)) continue;
    unvisited[&node] = movable.size();
    movable.push_back(&node);
  }
  for (Node* seed : movable) {
    const std::vector<Node*> nodes = TakeConnected(seed, unvisited);
    if (nodes.empty()) continue;
    const Region whole(nodes);
    if (const std::optional<Ints> perm = whole.BestPermutation()) {
      ABSL_RETURN_IF_ERROR(whole.Move(*perm, session));
      continue;
    }
    for (Node* node : nodes.size() > 1 ? nodes : std::vector<Node*>()) {
      if (node->is_erased()) continue;
      const Region single({node});
      if (const std::optional<Ints> perm = single.BestPermutation()) {
        ABSL_RETURN_IF_ERROR(single.Move(*perm, session));
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

Pass MoveTransposes() {
  return {.name = "move-transposes",
          .summary = "Moves Transposes through operators that work in any layout, until they cancel or merge",
          .sweep = [](Session& session) { return MoveIn(*session.model.graph, session); }};
}

}  // namespace onnxopt
