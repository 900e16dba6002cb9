// Chooses order and layouts together: for each group of operands it keeps the few cheapest layouts in which
// their product can come out, and builds larger groups from those.
#include <algorithm>
#include <memory>
#include <numeric>

#include "einsum/order.h"
#include "einsum/plan.h"
#include "einsum/product_forms.h"
#include "einsum/routes.h"

namespace onnxopt::einsum {
namespace {

// One way to compute a tensor.
struct Way;
using WayPtr = std::shared_ptr<const Way>;
struct Way {
  Step step;  // for an operand, only its layout and, in `left`, its number
  WayPtr left, right;
  double cost = 0;  // of everything that leads to it

  const Layout& layout() const { return step.result; }
};

WayPtr Then(const WayPtr& way, Step step, double cost) {
  return std::make_shared<Way>(std::move(step), way, nullptr, way->cost + cost);
}

WayPtr Follow(WayPtr way, const Route& route) {
  for (const Step& step : route.steps) way = Then(way, step, 0);
  return way;
}

// Sums the axes whose labels are not kept. Axes of size 1 may go with them, for free.
Step SumStep(const Layout& layout, const LabelSet& kept, bool keep_rank, bool drop_unit_axes) {
  Step step{Step::Kind::kSum};
  for (int64_t axis = 0; axis < std::ssize(layout); ++axis) {
    const bool goes = layout[axis].empty() ? drop_unit_axes : !kept[layout[axis][0]];
    if (goes) step.axes.push_back(axis);
    if (!goes || keep_rank) step.result.push_back(goes ? "" : layout[axis]);
  }
  return step;
}

// How widely to search, so that planning stays within milliseconds.
struct Breadth {
  int splits;
  size_t layouts;
};

Breadth BreadthFor(size_t operands) {
  if (operands <= 3) return {3, 6};
  if (operands <= 4) return {2, 3};
  return {1, operands <= 16 ? size_t{2} : size_t{1}};
}

class Planner {
 public:
  Planner(const Problem& problem, const PlanOptions& options)
      : problem_(problem),
        options_(options),
        costs_(problem, options),
        router_(costs_),
        breadth_(BreadthFor(problem.operands.size())),
        groups_(options.left_to_right ? OrderLeftToRight(problem, costs_)
                                      : OrderContractions(problem, costs_, breadth_.splits)),
        ways_(groups_.size()) {}

  WayPtr Search() {
    std::vector<bool> needed(groups_.size());
    needed.back() = true;
    for (size_t group = groups_.size(); group-- > 0;) {
      for (const auto& [left, right] : groups_[group].splits) {
        if (needed[group]) needed[left] = needed[right] = true;
      }
    }
    for (int group = 0; group < std::ssize(groups_); ++group) {
      if (!needed[group]) continue;
      if (groups_[group].splits.empty()) Prepare(group);
      for (const auto& [left, right] : groups_[group].splits) {
        Multiply(left, right, group);
        Multiply(right, left, group);
      }
    }
    return ways_.back().front();
  }

 private:
  bool IsWhole(int group) const { return group + 1 == std::ssize(groups_); }
  size_t Room(int group) const { return IsWhole(group) ? 1 : breadth_.layouts; }
  bool IsBeaten(int group, double cost) const {
    return ways_[group].size() == Room(group) && ways_[group].back()->cost <= cost;
  }
  // Work on constants happens once, at optimization time.
  double Share(int group) const { return groups_[group].constant ? 1e-6 : 1; }

  // Keeps the way that `make` builds if it is among the group's cheapest. The whole product goes on to the
  // output.
  template <typename Make>
  void Offer(int group, const Layout& layout, double cost, Make make) {
    std::vector<WayPtr>& ways = ways_[group];
    if (IsBeaten(group, cost)) return;
    const Route* rest = nullptr;
    if (IsWhole(group)) {
      rest = &router_.Find(layout, problem_.output,
                           options_.result_is_graph_output ? Reader::kGraphOutput : Reader::kAnyStep);
      cost += rest->cost * Share(group);
    }
    const auto rival = std::ranges::find(ways, layout, &Way::layout);
    if (IsBeaten(group, cost) || (rival != ways.end() && (*rival)->cost <= cost)) return;
    if (rival != ways.end()) ways.erase(rival);
    auto way = std::make_shared<Way>(*(rest ? Follow(make(), *rest) : make()));
    way->cost = cost;
    ways.insert(std::ranges::upper_bound(ways, cost, {}, &Way::cost), std::move(way));
    if (ways.size() > Room(group)) ways.pop_back();
  }

  // Offers the tensor after summing the labels that the group does not keep.
  template <typename Make>
  void OfferSummed(int group, const Layout& layout, double cost, Make make) {
    const LabelSet& kept = groups_[group].labels;
    if (SetOf(Flatten(layout)) == kept) return Offer(group, layout, cost, make);
    for (const auto& [keep_rank, drop_unit_axes] : {std::pair(false, false), {false, true}, {true, false}}) {
      const Step sum = SumStep(layout, kept, keep_rank, drop_unit_axes);
      Offer(group, sum.result, cost + costs_.Sum(layout, sum.axes) * Share(group),
            [&] { return Then(make(), sum, 0); });
    }
  }

  // Brings a repeated label's two axes together, merges them, and selects every (n + 1)-th element.
  static WayPtr TakeDiagonal(WayPtr way, int64_t first, int64_t second) {
    Layout layout = way->layout();
    if (second != first + 1) {
      Ints perm(layout.size());
      std::iota(perm.begin(), perm.end(), 0);
      std::rotate(perm.begin() + first, perm.begin() + first + 1, perm.begin() + second);
      std::rotate(layout.begin() + first, layout.begin() + first + 1, layout.begin() + second);
      way = Then(way, {Step::Kind::kTranspose, layout, perm}, 0);
    }
    layout.erase(layout.begin() + second);
    Layout merged = layout;
    merged[second - 1] += merged[second - 1];
    return Then(Then(way, {Step::Kind::kReshape, merged}, 0), {Step::Kind::kDiagonal, layout, {second - 1}},
                0);
  }

  // Takes an operand's diagonals, and sums the labels that no other holds.
  void Prepare(int operand) {
    WayPtr way = std::make_shared<Way>(Step{.result = problem_.operands[operand].layout, .left = operand});
    for (int64_t axis = 0; axis < std::ssize(way->layout());) {
      const Layout& layout = way->layout();
      const int64_t first = std::ranges::find(layout, layout[axis]) - layout.begin();
      if (first == axis || layout[axis].empty()) {
        ++axis;
      } else {
        way = TakeDiagonal(way, first, axis);
      }
    }
    OfferSummed(operand, way->layout(), 0, [&] { return way; });
  }

  void Multiply(int left_group, int right_group, int group) {
    for (const WayPtr& left : ways_[left_group]) {
      for (const WayPtr& right : ways_[right_group]) {
        const auto consider = [&](const ProductForm& form) {
          const bool is_matmul = form.kind == Step::Kind::kMatMul;
          const double own =
              is_matmul ? costs_.MatMul(form.left, form.right, form.result, groups_[right_group].constant)
              : form.repeated.empty() ? costs_.Mul(form.left, form.right, form.result)
                                      : costs_.Repeat(form.left, form.repeated) +
                                            costs_.Mul(form.repeated, form.right, form.result);
          // The routes only add to the cost, and finding them takes most of the time.
          const double least = left->cost + right->cost + own * Share(group);
          if (IsBeaten(group, least)) return;
          const auto reader = [&](bool is_left) {
            return is_matmul ? MatMulReader(form.left, form.right, is_left) : Reader::kAnyStep;
          };
          const Route& to_left = router_.Find(left->layout(), form.left, reader(true));
          if (IsBeaten(group, least + to_left.cost * Share(left_group))) return;
          const Route& to_right = router_.Find(right->layout(), form.right, reader(false));
          const double cost = least + to_left.cost * Share(left_group) + to_right.cost * Share(right_group);
          OfferSummed(group, form.result, cost, [&] {
            WayPtr first = Follow(left, to_left);
            if (!form.repeated.empty()) first = Then(first, {Step::Kind::kRepeat, form.repeated}, 0);
            return std::make_shared<const Way>(Step{form.kind, form.result}, first, Follow(right, to_right));
          });
        };
        const Contraction contraction{left->layout(),
                                      right->layout(),
                                      groups_[group].labels,
                                      problem_.output,
                                      options_.allow_repeat && !groups_[left_group].constant,
                                      options_.allow_repeat,
                                      options_.allow_mul_and_sum && breadth_.splits > 1};
        const bool sums =
            ((groups_[left_group].labels | groups_[right_group].labels) & ~contraction.kept).any();
        ForEachMatMulForm(contraction, costs_, consider);
        if (!sums || options_.allow_mul_and_sum) ForEachMulForm(contraction, costs_, consider);
      }
    }
  }

  const Problem& problem_;
  const PlanOptions& options_;
  CostModel costs_;
  Router router_;
  Breadth breadth_;
  std::vector<Group> groups_;
  // For each group, the cheapest first.
  std::vector<std::vector<WayPtr>> ways_;
};

int AppendSteps(const Way& way, Plan& plan) {
  if (!way.left) return way.step.left;
  Step step = way.step;
  step.left = AppendSteps(*way.left, plan);
  if (way.right) step.right = AppendSteps(*way.right, plan);
  plan.steps.push_back(std::move(step));
  return static_cast<int>(plan.operands.size() + plan.steps.size()) - 1;
}

}  // namespace

Plan MakePlan(const Problem& problem, const PlanOptions& options) {
  Plan plan{.expands_empty_batches = !options.target.multiplies_empty_batches};
  for (const Operand& operand : problem.operands) plan.operands.push_back(operand.layout);
  if (std::ranges::any_of(problem.sizes, [](const auto& entry) { return entry.second == 0; })) {
    plan.steps.push_back({Step::Kind::kZeros, problem.output});
  } else {
    AppendSteps(*Planner(problem, options).Search(), plan);
  }
  return plan;
}

}  // namespace onnxopt::einsum
