// t = Einsum<"ik,kj->ji">(a, b)  u = Tanh(t)  y = Einsum<"ji,jl->il">(u, c)
//   ->  t = Einsum<"ik,kj->ij">(a, b)  u = Tanh(t)  y = Einsum<"ij,jl->il">(u, c)
// Gives the tensors between Einsums the order of axes in which all their plans together cost least.
#include <algorithm>
#include <numeric>

#include "einsum/cost_model.h"
#include "einsum/lower.h"
#include "graph/node_arguments.h"
#include "passes/einsum/layout_region.h"
#include "passes/session.h"

namespace onnxopt {
namespace {

constexpr int kMaxRankForAllOrders = 4, kMaxRank = 6;

struct Price {
  double nanoseconds = 0;
  int steps = 0, transposes = 0;

  void operator+=(const Price& other) {
    nanoseconds += other.nanoseconds;
    steps += other.steps;
    transposes += other.transposes;
  }
  // An unusual layout hides the patterns that runtimes fuse, so it has to save a Transpose outright.
  bool IsLeanerThan(const Price& other) const {
    return transposes < other.transposes && steps <= other.steps;
  }
};
constexpr Price kUnaffordable = {std::numeric_limits<double>::infinity()};

class Chooser {
 public:
  explicit Chooser(Session& session) : session_(session) {}

  absl::Status Improve(const LayoutRegion& region) {
    const int rank = region.values[0]->rank();
    const auto is_einsum = [](const Node* node) { return node->Is("Einsum"); };
    if (rank < 2 || rank > kMaxRank || std::ranges::count_if(region.nodes, is_einsum) < 2)
      return absl::OkStatus();
    Ints perm(rank), best;
    std::iota(perm.begin(), perm.end(), 0);
    const Price present = Cost(region, perm);
    double least = present.nanoseconds;
    while (std::ranges::next_permutation(perm).found) {
      if (rank > kMaxRankForAllOrders && !einsum::MovesOneAxis(perm)) continue;
      const Price cost = Cost(region, perm, least);
      if (cost.nanoseconds < least && cost.IsLeanerThan(present))
        std::tie(least, best) = std::pair(cost.nanoseconds, perm);
    }
    return best.empty() ? absl::OkStatus() : Reorder(region, best);
  }

 private:
  Price Time(const LabelledEquation& equation, const std::vector<Shape>& shapes,
             const std::vector<bool>& constant, const Value& result) {
    const absl::StatusOr<einsum::Problem> problem = einsum::MakeProblem(equation, shapes, constant);
    const einsum::PlanOptions options{.typical_sizes = session_.options.typical_sizes,
                                      .max_rank = session_.options.max_rank};
    if (!problem.ok()) return kUnaffordable;
    const einsum::PlanCache::Entry& entry = plans_.Find(*problem, einsum::OptionsFor(result, options));
    return {entry.nanoseconds, entry.steps, entry.transposes};
  }

  static void PermuteLabels(EinsumView& view, const LayoutRegion& region, const Ints& perm) {
    for (size_t i = 0; i < view.operands.size(); ++i) {
      if (region.Holds(view.operands[i]))
        view.equation.operands[i] = Permuted(view.equation.operands[i], perm);
    }
    if (region.Holds(view.node->output())) view.equation.output = Permuted(view.equation.output, perm);
  }

  // An element-wise operator is priced as the Einsum that multiplies the same operands.
  Price NodeCost(const Node& node, const LayoutRegion& region, const Ints& perm) {
    const Labels axes = Labels("abcdef").substr(0, perm.size());
    if (IsSoftmax(node)) {
      const int axis = NormalizeAxis(node.attributes.Int("axis", -1), perm.size()).value_or(0);
      return perm.back() == axis || axis + 1 != std::ssize(perm) ? Price() : kUnaffordable;
    }
    std::optional<EinsumView> view = EinsumView::Of(node, session_);
    if (!view) {
      view = {&node, {}, {.output = axes}};
      for (Value* input : node.inputs()) {
        if (!input || input->rank() == 0) continue;
        view->operands.push_back(input);
        view->equation.operands.push_back(axes.substr(axes.size() - input->rank()));
      }
    }
    std::vector<Shape> shapes;
    std::vector<bool> constant;
    for (const Value* operand : view->operands) {
      shapes.push_back(region.Holds(operand) ? Permuted(*operand->type.shape, perm) : *operand->type.shape);
      constant.push_back(operand->constant());
    }
    PermuteLabels(*view, region, perm);
    Price price = Time(view->equation, shapes, constant, *node.output());
    // It stays one node, and only an operand from outside may need a Transpose.
    if (!node.Is("Einsum")) {
      price.steps = price.transposes =
          static_cast<int>(std::ranges::count_if(view->operands, [&](const Value* operand) {
            return !region.Holds(operand) && !operand->constant() && !StaysAligned(*operand, perm);
          }));
    }
    return price;
  }

  Price Cost(const LayoutRegion& region, const Ints& perm,
             double enough = std::numeric_limits<double>::infinity()) {
    Price cost;
    const Labels axes = Labels("abcdef").substr(0, perm.size());
    for (const Value* value : region.values) {
      if (region.Escapes(*value))
        cost += Time({{Permuted(axes, perm)}, axes}, {Permuted(*value->type.shape, perm)}, {}, *value);
    }
    for (const Node* node : region.nodes)
      cost += cost.nanoseconds < enough ? NodeCost(*node, region, perm) : Price();
    return cost;
  }

  // Whether an operand from outside the region broadcasts in the new order as it did in the old.
  static bool StaysAligned(const Value& x, const Ints& perm) {
    const size_t leading = perm.size() - x.rank();
    return std::ranges::count(*x.type.shape, Dim(1)) == x.rank() ||
           (perm[leading] == leading && std::ranges::is_sorted(std::span(perm).subspan(leading)));
  }

  static Value* Aligned(Value* x, const Ints& perm, Patch& patch) {
    if (!x || StaysAligned(*x, perm)) return x;
    Ints leading(perm.size() - x->rank());
    std::iota(leading.begin(), leading.end(), 0);
    return patch.Transpose(patch.Unsqueeze(x, leading), perm);
  }

  // Node by node, so that the graph is right after each patch: a node computes in the new order and ends in a
  // Transpose back, which the next one looks through.
  absl::Status Reorder(const LayoutRegion& region, const Ints& perm) {
    absl::flat_hash_map<const Value*, Value*> reordered;  // by the value that holds the old order
    std::vector<Node*> pending = region.nodes;
    LayoutRegion current = region;
    while (!pending.empty()) {
      const auto ready = std::ranges::find_if(pending, [&](const Node* node) {
        return std::ranges::all_of(
            node->inputs(), [&](const Value* x) { return !current.Holds(x) || reordered.contains(x); });
      });
      Node& node = **ready;
      pending.erase(ready);
      Patch patch(session_.model, node);
      std::vector<Value*> inputs;
      for (Value* input : node.inputs()) {
        inputs.push_back(current.Holds(input) ? reordered[input]
                         : node.Is("Einsum")  ? input
                                              : Aligned(input, perm, patch));
      }
      Value* result = nullptr;
      if (std::optional<EinsumView> view = EinsumView::Of(node, session_)) {
        PermuteLabels(*view, current, perm);
        view->operands = inputs;
        result = view->Build(patch);
      } else {
        Operation operation = node;
        operation.name.clear();
        if (IsSoftmax(node))
          operation.attributes.Set(
              "axis", Inverse(perm)[NormalizeAxis(node.attributes.Int("axis", -1), perm.size()).value_or(0)]);
        result = patch.AddNode(std::move(operation), inputs, 1)->output();
      }
      const auto held = std::ranges::find(current.values, node.output());
      Value* restored = held == current.values.end() ? result : patch.Transpose(result, Inverse(perm));
      patch.ReplaceRoot(restored);
      ABSL_ASSIGN_OR_RETURN(const bool applied, session_.Commit(patch));
      if (!applied) break;
      if (held != current.values.end()) reordered[*held = restored] = result;
    }
    return absl::OkStatus();
  }

  Session& session_;
  einsum::PlanCache plans_;
};

// A change replaces the Einsums at a region's rim, whose own regions then wait for the next round.
absl::Status ChooseAll(Session& session) {
  constexpr int kMaxRounds = 6;
  Chooser chooser(session);
  for (int64_t round = 0, before = -1; round < kMaxRounds && before != session.result.total_rewrites;
       ++round) {
    before = session.result.total_rewrites;
    absl::flat_hash_set<const Value*> claimed;
    for (const Node* node : FindEinsums(*session.model.graph)) {
      if (!EinsumView::Of(*node, session) || claimed.contains(node->output())) continue;
      ABSL_RETURN_IF_ERROR(chooser.Improve(LayoutRegion::Around(*node->output(), session, claimed)));
    }
  }
  return absl::OkStatus();
}

}  // namespace

Pass ChooseEinsumLayouts() {
  return {.name = "choose-einsum-layouts",
          .summary = "Lets results pass between Einsums in the cheapest order of axes",
          .stage = Stage::kDecompose,
          .sweep = ChooseAll};
}

}  // namespace onnxopt
