#include "verify/solver.h"

#include <cmath>
#include <map>

#include "verify/baseline.h"
#include "verify/budget.h"

namespace onnxopt {
namespace {

using Kind = Edit::Kind;

constexpr double kLargestSize = 1 << 21, kLargestAmount = 1e15;
constexpr double kLadder[] = {0, -1, 8, -8, 100, -100, 1e4, -1e4, 1e7, -1e7, 1e11, -1e11};
constexpr int kMaxRefinements = 70;
constexpr size_t kMaxInputsTurned = 4, kMaxSizesTurned = 6;

// The gaps to the level in one run, on all trips of a loop. The first two stand for the least and the
// largest, which can be followed also when the number of elements changes.
using Reading = std::vector<double>;

// The search along one knob.
class Search {
 public:
  Search(const Model& first, const Model& model, const Goal& goal, const Knob& knob, const Case& start,
         const Budget& budget)
      : first_(first), model_(model), goal_(goal), knob_(knob), start_(start), budget_(budget) {}

  Solution Run(bool may_be_empty) {
    least_size_ = may_be_empty ? 0 : 1;
    if (!(knob_.input ? BracketAmount() : BracketSize())) return Nearest();
    for (int turn = 0; turn < kMaxRefinements && !hit_; ++turn) {
      const double below = Gap(low_), above = Gap(high_);
      // Interpolation is quick where the value is smooth, and halving is sure where it is not.
      double next = Snap(low_ + (high_ - low_) * below / (below - above));
      if (turn % 3 == 2 || !std::isfinite(next)) {
        next = Snap(low_ / 2 + high_ / 2);
      } else if (next <= low_) {
        next = Beside(low_, 1);
      } else if (next >= high_) {
        next = Beside(high_, -1);
      }
      if (!(low_ < next && next < high_) || !Read(next)) break;
      if (std::abs(Gap(next)) <= goal_.tolerance) hit_ = next;
      ((Gap(next) < 0) == (below < 0) ? low_ : high_) = next;
    }
    return {CasesAround(hit_.value_or(low_), hit_.value_or(high_)), /*reached=*/true};
  }

 private:
  bool IsWhole() const { return !knob_.input || !IsFloat(knob_.input->type.element); }

  double StepAt(double amount) const {
    if (IsWhole()) return 1;
    const DataType type = knob_.input->type.element;
    const int least = type == DataType::kFloat16 ? -14 : -30;
    return std::ldexp(EpsilonOf(type), amount == 0 ? least : std::max(std::ilogb(amount), least));
  }

  // The nearest amount that the input can hold.
  double Snap(double amount) const {
    if (!std::isfinite(amount)) return amount;
    const double within = knob_.input ? std::clamp(amount, -kLargestAmount, kLargestAmount)
                                      : std::clamp(amount, least_size_, kLargestSize);
    return std::round(within / StepAt(within)) * StepAt(within);
  }

  double Beside(double amount, int steps) const {
    // Below a power of two the numbers lie twice as close.
    const double nearer = Snap(amount + steps * StepAt(amount) / 2);
    return IsWhole() || nearer == amount ? Snap(amount + steps * StepAt(amount)) : nearer;
  }

  Case At(double amount) const {
    return knob_.input ? start_.With({knob_.input, knob_.kind, amount})
                       : Resized(first_, start_, knob_.symbols, static_cast<int64_t>(amount), budget_);
  }

  // False where the run does not get as far as the goal's node.
  bool Read(double amount) {
    if (!std::isfinite(amount)) return false;
    if (!tried_.insert(amount).second) return readings_.contains(amount);
    const Budget share = ShareOf(budget_);
    const absl::StatusOr<Feed> feed = MakeFeed(first_, At(amount), budget_);
    if (!feed.ok()) return false;
    const Node* outermost = goal_.node;
    while (outermost->graph()->owner()) outermost = outermost->graph()->owner();
    Reading reading = {INFINITY, -INFINITY};
    const auto watch = [&](const Node& node, std::span<const Datum> inputs, std::span<const Datum>) {
      if (&node == goal_.node) {
        for (const double gap : GapsOf(goal_, inputs)) {
          reading[0] = std::min(reading[0], gap);
          reading[1] = std::max(reading[1], gap);
          reading.push_back(gap);
        }
      }
      return &node == outermost ? absl::CancelledError() : absl::OkStatus();
    };
    Baseline(model_, *feed, {.budget = share, .after_node = watch}).Record().IgnoreError();
    if (reading.size() == 2) return false;
    // Another size gives other elements, and a step is of interest when the last of them passes it.
    if (!knob_.input) reading.resize(2);
    readings_[amount] = std::move(reading);
    return true;
  }

  double Gap(double amount) const {
    const Reading& reading = readings_.at(amount);
    return element_ < reading.size() ? reading[element_] : NAN;
  }

  // Reads there, and looks whether some element has reached the level or crossed it.
  bool Brackets(double amount) {
    amount = Snap(amount);
    if (!Read(amount)) return false;
    const auto here = readings_.find(amount);
    const Reading& reading = here->second;
    for (element_ = 0; element_ < reading.size(); ++element_) {
      // With sizes, the least position is often at the level whatever the size.
      const bool is_stuck = !knob_.input && reading[0] != reading[1] && element_ == 0;
      if (std::abs(reading[element_]) <= goal_.tolerance && !is_stuck) hit_ = amount;
      if (hit_) return true;
    }
    for (const auto& other : {here == readings_.begin() ? here : std::prev(here), std::next(here)}) {
      if (other == readings_.end()) continue;
      const size_t count = other->second.size() == reading.size() ? reading.size() : 2;
      for (element_ = 0; element_ < count; ++element_) {
        if (!(reading[element_] * other->second[element_] < 0)) continue;
        std::tie(low_, high_) = std::minmax(amount, other->first);
        return true;
      }
    }
    return false;
  }

  // Where the line through two readings takes the first element to the level. NaN where none moves.
  double Extrapolate(double from, double to) const {
    if (!readings_.contains(from) || !readings_.contains(to)) return NAN;
    const Reading &a = readings_.at(from), &b = readings_.at(to);
    double best = NAN;
    for (size_t i = 0; i < (a.size() == b.size() ? a.size() : 2); ++i) {
      const double root = to + (to - from) * b[i] / (a[i] - b[i]);
      if (std::isfinite(root) && !(std::abs(root - to) >= std::abs(best - to))) best = root;
    }
    return best;
  }

  bool FollowLine(double from, double to, int jumps) {
    for (int jump = 0; jump < jumps; ++jump) {
      const double root = Extrapolate(from, to);
      if (std::isnan(root)) break;
      if (Brackets(root)) return true;
      // A little further, since a curve may only approach the level from this side.
      from = std::exchange(to, Snap(root + (root - to) / 8 + std::copysign(StepAt(root), root - to)));
      if (Brackets(to)) return true;
    }
    return false;
  }

  bool BracketAmount() {
    const bool sets = knob_.kind != Kind::kShift && knob_.kind != Kind::kScale;
    // Most often the input is what the node reads.
    if (sets && Brackets(goal_.level)) return true;
    const double from = knob_.kind == Kind::kScale ? 1 : 0, to = from + 1;
    if (Brackets(from) || Brackets(to) || FollowLine(from, to, 3)) return true;
    return std::ranges::any_of(kLadder, [&](double amount) { return Brackets(amount); });
  }

  // Large sizes are dear, so it only goes where the readings point.
  bool BracketSize() {
    const auto chosen = start_.draw.sizes.find(knob_.symbols[0]);
    if (chosen == start_.draw.sizes.end()) return false;
    const auto now = static_cast<double>(chosen->second);
    if (Brackets(now) || Brackets(least_size_)) return true;
    for (const double larger : {2 * now + 3, 8 * now + 40}) {
      if (Brackets(larger)) return true;
      if (Extrapolate(now, larger) > larger) return FollowLine(now, larger, 4);
      if (!std::isnan(Extrapolate(now, larger))) break;
    }
    return false;
  }

  // A clamp may be passed though the level beyond it is out of reach.
  Solution Nearest() const {
    if (readings_.size() < 2 || goal_.tolerance == 0) return {};
    const auto distance = [](const auto& entry) {
      return std::min(std::abs(entry.second[0]), std::abs(entry.second[1]));
    };
    return {{At(std::ranges::min_element(readings_, {}, distance)->first)}};
  }

  std::vector<Case> CasesAround(double low, double high) const {
    std::vector<double> amounts = {low, high};
    if (goal_.tolerance == 0) {
      amounts.insert(amounts.end(), {Beside(high, 1), Beside(low, -1)});
      // Further off too: rounding may absorb a last place, and two positions past a limit differ from one.
      const double margin = IsWhole() ? 2 : std::max(std::abs(low), 1.0) / 512;
      amounts.insert(amounts.end(), {Snap(high + margin), Snap(low - margin)});
      // The sizes past the level tell most, and the allowance may not cover all.
      if (!knob_.input) amounts.insert(amounts.begin(), {Snap(high + 1), Snap(2 * high + 1)});
    }
    std::vector<Case> cases;
    for (auto amount = amounts.begin(); amount != amounts.end(); ++amount) {
      if (std::find(amounts.begin(), amount, *amount) == amount) cases.push_back(At(*amount));
    }
    return cases;
  }

  const Model &first_, &model_;
  const Goal& goal_;
  const Knob& knob_;
  const Case& start_;
  const Budget& budget_;

  double least_size_ = 1;
  absl::flat_hash_set<double> tried_;
  std::map<double, Reading> readings_;
  // The element that is followed lies on different sides of the level at `low_` and `high_`.
  size_t element_ = 0;
  double low_ = 0, high_ = 0;
  std::optional<double> hit_;
};

}  // namespace

std::vector<const Value*> Solver::InputsOf(const std::vector<const Value*>& values) const {
  std::vector<const Value*> inputs;
  const std::vector<Value*>& own = first_.graph->inputs();
  for (size_t i = 0; i < model_.graph->inputs().size() && inputs.size() < kMaxInputsTurned; ++i) {
    if (std::ranges::none_of(values, [&](const Value* value) { return dependencies_.Follows(value, i); }))
      continue;
    const auto input = std::ranges::find(own, model_.graph->inputs()[i]->name, &Value::name);
    if (input != own.end() && IsEditable(**input)) inputs.push_back(*input);
  }
  return inputs;
}

std::vector<Knob> Solver::KnobsFor(const Goal& goal) const {
  std::vector<const Value*> operands = {goal.node->input(goal.input)};
  if (goal.measure == Goal::Measure::kDifference) operands.push_back(goal.node->input(1));
  const bool is_size = goal.measure == Goal::Measure::kSize;

  const std::vector<const Value*> inputs = is_size ? std::vector<const Value*>() : InputsOf(operands);
  std::vector<Knob> knobs;
  const auto kinds = goal.tolerance == 0
                         ? std::array{Kind::kFill, Kind::kFirst, Kind::kShift, Kind::kLast, Kind::kScale}
                         : std::array{Kind::kScale, Kind::kShift, Kind::kFirst, Kind::kFill, Kind::kLast};
  for (const Kind kind : kinds) {
    for (const Value* input : inputs) {
      const bool is_single = input->type.shape && Product(*input->type.shape) == 1;
      const bool sets = kind != Kind::kShift && kind != Kind::kScale;
      if (kind == Kind::kFill || (!is_single && (sets || IsFloat(input->type.element))))
        knobs.push_back({input, kind});
    }
  }
  if (!is_size &&
      std::ranges::none_of(operands, [&](const Value* v) { return dependencies_.FollowsSizes(v); }))
    return knobs;

  // The last axes first: lengths meet limits more often than batches do.
  std::vector<std::vector<int>> groups = SameNamedSymbols(first_);
  std::ranges::reverse(groups);
  std::vector<Knob> sizes;
  for (size_t i = 0; i < std::min(groups.size(), kMaxSizesTurned); ++i)
    sizes.push_back({.symbols = groups[i]});
  knobs.insert(knobs.begin() + std::min<int64_t>(std::ssize(knobs), std::ssize(inputs)), sizes.begin(),
               sizes.end());
  return knobs;
}

Solution Solver::Solve(const Goal& goal, const Knob& knob, const Case& start, const Budget& budget) const {
  return Search(first_, model_, goal, knob, start, budget).Run(/*may_be_empty=*/goal.node->Is("If"));
}

}  // namespace onnxopt
