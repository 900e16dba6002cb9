#include "einsum/order.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

namespace onnxopt::einsum {
namespace {

constexpr int kMaxExactOperands = 10;
// The greedy search looks at all pairs among this many groups, so that its time stays quadratic.
constexpr size_t kGreedyWindow = 128;
// Layouts can change a cost by about this factor, so a split within it may still win.
constexpr double kNearlyAsCheap = 2.5;

bool StaysConstant(const Group& a, const Group& b, const LabelSet& result, const CostModel& costs) {
  return a.constant && b.constant &&
         CostModel::IsWorthStoring(costs.Count(result), costs.Count(a.labels) + costs.Count(b.labels));
}

// Contracts two live groups at a time, and tracks how many of them hold each label.
class Sequence {
 public:
  Sequence(const Problem& problem, const CostModel& costs) : costs_(costs) {
    Hold(SetOf(Flatten(problem.output)), 1);
    for (const Operand& operand : problem.operands) Hold(SetOf(Flatten(operand.layout)), 1);
    for (const Operand& operand : problem.operands) {
      live.push_back(static_cast<int>(groups.size()));
      groups.push_back({SetOf(Flatten(operand.layout)) & held_twice_, operand.constant});
    }
  }

  LabelSet ResultOf(const Group& a, const Group& b) const {
    return ((a.labels ^ b.labels) & held_twice_) | (a.labels & b.labels & held_thrice_);
  }

  // The result takes the place of the i-th live group.
  void Contract(size_t i, size_t j) {
    const Group &a = groups[live[i]], &b = groups[live[j]];
    Group product{.labels = ResultOf(a, b), .splits = {{live[i], live[j]}}};
    product.constant = StaysConstant(a, b, product.labels, costs_);
    Hold(a.labels, -1);
    Hold(b.labels, -1);
    Hold(product.labels, 1);
    live[i] = static_cast<int>(groups.size());
    live.erase(live.begin() + static_cast<ptrdiff_t>(j));
    groups.push_back(std::move(product));
  }

  std::vector<Group> groups;
  std::vector<int> live;

 private:
  void Hold(const LabelSet& labels, int change) {
    for (int label = 0; label < kLabelCount; ++label) {
      holders_[label] += labels[label] ? change : 0;
      held_twice_[label] = holders_[label] >= 2;
      held_thrice_[label] = holders_[label] >= 3;
    }
  }

  const CostModel& costs_;
  std::array<int, kLabelCount> holders_{};
  LabelSet held_twice_, held_thrice_;
};

// Takes constants first, then whichever pair frees the most memory; outer products come last.
std::vector<Group> Greedy(Sequence sequence, const CostModel& costs) {
  while (sequence.live.size() > 1) {
    std::tuple<bool, bool, double, size_t, size_t> best{true, true, std::numeric_limits<double>::infinity(),
                                                        0, 1};
    const size_t window = std::min(sequence.live.size(), kGreedyWindow);
    for (size_t i = 0; i < window; ++i) {
      for (size_t j = i + 1; j < window; ++j) {
        const Group &a = sequence.groups[sequence.live[i]], &b = sequence.groups[sequence.live[j]];
        const bool outer = (a.labels & b.labels).none() && a.labels.any() && b.labels.any();
        if (outer && !std::get<0>(best)) continue;
        const LabelSet result = sequence.ResultOf(a, b);
        const double growth = costs.Count(result) - costs.Count(a.labels) - costs.Count(b.labels);
        best = std::min(best, {outer, !StaysConstant(a, b, result, costs), growth, i, j});
      }
    }
    sequence.Contract(std::get<3>(best), std::get<4>(best));
  }
  return std::move(sequence.groups);
}

// Dynamic programming over the subsets of the operands.
std::vector<Group> Exact(std::vector<Group> groups, const LabelSet& output, const CostModel& costs,
                         int max_splits) {
  const unsigned all = (1U << groups.size()) - 1;
  std::vector<LabelSet> held(all + 1);
  for (unsigned set = 1; set <= all; ++set)
    held[set] = held[set & (set - 1)] | groups[std::countr_zero(set)].labels;

  std::vector<int> group_of(all + 1);
  std::vector<double> cost_of(all + 1);
  for (unsigned set = 1; set <= all; ++set) {
    if (std::has_single_bit(set)) {
      group_of[set] = std::countr_zero(set);
      continue;
    }
    Group product{held[set] & (held[all ^ set] | output)};
    std::vector<std::tuple<double, bool, int, int>> splits;
    for (unsigned left = (set - 1) & set; left > 0; left = (left - 1) & set) {
      const unsigned right = set ^ left;
      if (std::countr_zero(left) > std::countr_zero(right)) continue;
      const Group &a = groups[group_of[left]], &b = groups[group_of[right]];
      const bool constant = StaysConstant(a, b, product.labels, costs);
      // Work at optimization time is nearly free, but must not be wasted either.
      const double own = costs.RoughProduct(a.labels, b.labels, product.labels) * (constant ? 1e-6 : 1);
      splits.emplace_back(cost_of[left] + cost_of[right] + own, !constant, group_of[left], group_of[right]);
    }
    std::ranges::sort(splits);
    cost_of[set] = std::get<0>(splits[0]);
    product.constant = !std::get<1>(splits[0]);
    for (const auto& [cost, at_run_time, left, right] : splits) {
      if (std::ssize(product.splits) == max_splits || cost > kNearlyAsCheap * cost_of[set]) break;
      if (at_run_time != product.constant) product.splits.emplace_back(left, right);
    }
    group_of[set] = static_cast<int>(groups.size());
    groups.push_back(std::move(product));
  }
  return groups;
}

}  // namespace

std::vector<Group> OrderContractions(const Problem& problem, const CostModel& costs, int max_splits) {
  Sequence sequence(problem, costs);
  if (problem.operands.size() > kMaxExactOperands) return Greedy(std::move(sequence), costs);
  return Exact(std::move(sequence.groups), SetOf(Flatten(problem.output)), costs, max_splits);
}

std::vector<Group> OrderLeftToRight(const Problem& problem, const CostModel& costs) {
  Sequence sequence(problem, costs);
  while (sequence.live.size() > 1) sequence.Contract(0, 1);
  return std::move(sequence.groups);
}

}  // namespace onnxopt::einsum
