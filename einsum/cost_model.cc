#include "einsum/cost_model.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace onnxopt::einsum {
namespace {

constexpr int64_t kTypicalSize = 64;

constexpr double kVectorWidth = 16;
// The float32 elements that stay in a core's own cache.
constexpr double kCachedElements = 256 << 10;
// Shape, Slice, Mul and Concat nodes, as many as a computed Reshape target typically takes.
constexpr double kNodesToComputeSizes = 5;

double RoundUp(double count, double multiple) { return std::ceil(count / multiple) * multiple; }

// Whether the MatMul can read its operand through this permutation, by strides: it may swap the last two axes
// and, between operands of one rank, bring the first axis to the second last place before that.
bool FusesIntoMatMul(Ints perm, Reader reader) {
  if (perm.size() < 2 || reader < Reader::kLeft) return false;
  std::sort(perm.end() - 2, perm.end());
  if (reader >= Reader::kBatchedLeft && perm[0] != 0)
    std::rotate(perm.begin(), perm.end() - 2, perm.end() - 1);
  return std::ranges::is_sorted(perm);
}

// Whether one axis moves toward the end, past several others.
bool MovesOneAxisFarInward(const Ints& perm) {
  size_t first = 0;
  while (first < perm.size() && perm[first] == first) ++first;
  return MovesOneAxis(perm) && first + 1 < perm.size() && perm[first + 1] == first + 2;
}

}  // namespace

bool MovesOneAxis(const Ints& perm) {
  size_t first = 0, last = perm.size();
  while (first < last && perm[first] == first) ++first;
  while (first < last && perm[last - 1] == last - 1) --last;
  const auto moved = std::span(perm).subspan(first, last - first);
  return moved.empty() || std::ranges::is_sorted(moved.subspan(1)) ||
         std::ranges::is_sorted(moved.first(moved.size() - 1));
}

CostModel::CostModel(const Problem& problem, const PlanOptions& options)
    : rates_(options.rates),
      has_allowzero_(options.has_allowzero),
      max_rank_(options.max_rank.value_or(std::numeric_limits<int>::max())) {
  equal_everywhere_.set();
  typical_.fill(1);
  const auto expected = [&](const Symbol& symbol) {
    const auto hint = options.typical_sizes.find(symbol.name);
    return hint == options.typical_sizes.end() ? kTypicalSize : hint->second;
  };
  for (const auto& [label, size] : problem.sizes) {
    typical_[label] =
        static_cast<double>(std::max<int64_t>(size.Evaluate(expected).value_or(kTypicalSize), 1));
    labels_ += label;
  }
  for (const Operand& operand : problem.operands) {
    for (const auto& [label, size] : operand.sizes) {
      if (!size.is_constant()) dynamic_[label] = true;
      if (size != problem.sizes.at(label)) equal_everywhere_[label] = false;
      if (size.lower_bound() <= 0) may_be_empty_[label] = true;
    }
  }
}

double CostModel::Count(const Labels& labels) const {
  double count = 1;
  for (Label label : labels) count *= typical_[label];
  return count;
}

double CostModel::Count(const Layout& layout) const {
  double count = 1;
  for (const Labels& axis : layout) count *= Count(axis);
  return count;
}

double CostModel::Count(const LabelSet& labels) const {
  double count = 1;
  for (Label label : labels_) count *= labels[label] ? typical_[label] : 1;
  return count;
}

// Foretells, from labels alone, whether the emitter will get by without computing sizes.
bool CostModel::HasConstantTarget(const Layout& from, const Layout& to) const {
  int inferred = 0;
  bool others_positive = true;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if ((SetOf(to[axis]) & dynamic_).none()) continue;
    if (axis < from.size() && from[axis] == to[axis]) {
      others_positive &= !MayBeEmpty(to[axis]);
    } else {
      ++inferred;
    }
  }
  if (inferred == 0 || (inferred == 1 && others_positive)) return true;
  Labels front;
  for (const Labels& axis : from) {
    const bool flattens = to.size() == 2 && (front += axis) == to[0];
    if (flattens) return true;
  }
  const bool only_unit_axes_change = WithoutUnitAxes(from) == WithoutUnitAxes(to);
  return only_unit_axes_change;
}

double CostModel::FarRead(const Layout& layout) const {
  return rates_.far_read_element * std::max(Count(layout) - kCachedElements, 0.0);
}

// A batch of matrices is read again for each step of a batch axis that it is broadcast along, in front of it.
double CostModel::FarReadsInProduct(const Layout& operand, const Layout& result) const {
  const auto held = std::ranges::find_if_not(operand, &Labels::empty);
  const ptrdiff_t own_axes = std::max<ptrdiff_t>(operand.end() - held, 2);
  return FarRead(operand) * Count(Layout(result.begin(), result.end() - own_axes));
}

double CostModel::Node(const Layout& result) const {
  return rates_.node + rates_.spilled_element * std::max(Count(result) - kCachedElements, 0.0) +
         (ExceedsRank(result) ? kOverRank : 0);
}

double CostModel::Reshape(const Layout& from, const Layout& to, Reader reader) const {
  double cost = reader == Reader::kGraphOutput ? Node(to) + rates_.output_element * Count(to)
                                               : rates_.node + (ExceedsRank(to) ? kOverRank : 0);
  if (HasConstantTarget(from, to)) return cost;
  // The sizes are guesses here, so the extra nodes have to gain at least a copy's worth.
  const double copy = rates_.output_element * Count(to);
  cost += kNodesToComputeSizes * rates_.node + copy;
  return has_allowzero_ ? cost : cost + 2 * rates_.node + Node(to) + 2 * copy;
}

// Where the fused kernel would fail on an empty tensor, passes/runtime_guards.cc keeps the two nodes apart.
bool CostModel::IsKeptFromFusing(const Layout& from, const Ints& perm, Reader reader) const {
  // Matrices become a Gemm.
  if (perm.size() == 2 && reader >= Reader::kBatchedLeft) return false;
  const bool is_left = reader == Reader::kLeft || reader == Reader::kBatchedLeft;
  const Labels& depth = from[perm.end()[is_left ? -1 : -2]];
  if (MayBeEmpty(depth) || (perm.size() > 2 && perm[0] != 0 && MayBeEmpty(from[0]))) return true;
  return reader == Reader::kLeft && MayBeEmpty(Flatten({from.begin(), from.end() - 2}));
}

double CostModel::Transpose(const Layout& from, const Ints& perm, Reader reader) const {
  const double count = Count(from);
  if (FusesIntoMatMul(perm, reader) && !IsKeptFromFusing(from, perm, reader)) {
    const bool is_left = reader == Reader::kLeft || reader == Reader::kBatchedLeft;
    const double turned = is_left ? rates_.turned_left_element : rates_.turned_right_element;
    const bool only_swaps = perm.size() == 2 || perm[0] == 0;
    const double unfused = only_swaps ? rates_.unfused_swap_share : rates_.unfused_share;
    return rates_.node / 2 + (perm.back() + 1 == std::ssize(perm) ? 0 : turned * count) +
           unfused * Transpose(from, perm, Reader::kAnyStep);
  }
  double run = 1;
  for (size_t axis = perm.size(); axis > 0 && perm[axis - 1] == axis - 1; --axis)
    run *= Count(from[axis - 1]);
  const double fixed = Node(from) + FarRead(from);
  if (run > 1) {
    const bool steps_through = MovesOneAxis(perm) && !MovesOneAxisFarInward(perm);
    return fixed + Copy(from) + (steps_through ? rates_.strided_run : rates_.copied_run) * count / run;
  }
  if (!MovesOneAxis(perm)) {
    return fixed +
           count * (rates_.scattered_element + (count > kCachedElements ? rates_.far_scattered_element : 0));
  }

  // Below the leading axes that stay, it swaps the two sides of a matrix.
  size_t first = 0;
  while (first + 1 < perm.size() && perm[first] == first) ++first;
  double rows = 1, columns = 1;
  for (size_t axis = first; axis < perm.size(); ++axis)
    (axis < perm[first] ? rows : columns) *= Count(from[axis]);
  const double far = rows * columns > kCachedElements ? rates_.far_element : 0;
  return fixed + count * (rates_.swapped_element + far + rates_.swapped_row / std::min(rows, columns));
}

double CostModel::Diagonal(const Layout& result) const {
  return Node(result) + rates_.scattered_element * Count(result);
}

double CostModel::Sum(const Layout& from, const Ints& axes) const {
  // The innermost run of summed axes, or of kept ones, sets the length of the runtime's loop.
  const auto summed = [&](size_t axis) { return std::ranges::count(axes, axis) > 0; };
  double run = 1;
  for (size_t axis = from.size(); axis > 0 && summed(axis - 1) == summed(from.size() - 1); --axis)
    run *= Count(from[axis - 1]);
  // Runtimes have fast paths where one run of neighbouring axes is summed.
  int summed_runs = 0;
  bool in_run = false;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis].empty()) continue;
    summed_runs += summed(axis) && !in_run;
    in_run = summed(axis);
  }
  const double element = summed_runs > 1 ? rates_.scattered_summand : rates_.summed_element;
  return rates_.node + FarRead(from) + Count(from) * (element + rates_.summed_run / run);
}

double CostModel::MatMul(const Layout& left, const Layout& right, const Layout& result,
                         bool right_is_constant) const {
  const double depth = Count(left.back()), columns = Count(right.back());
  // Against one matrix, all of the left operand's axes count as rows.
  const double rows = right.size() == 2 ? Count(left) / depth : Count(left[left.size() - 2]);
  const double products = Count(result) / (rows * columns), width = RoundUp(columns, kVectorWidth);
  const bool packed_once = right_is_constant && right.size() == 2;
  double each = rates_.product_call;
  if (rows == 1) {
    each += rates_.vector_element * depth * width;
  } else if (columns == 1 && !packed_once) {
    each += rates_.vector_element * rows * RoundUp(depth, kVectorWidth);
  } else {
    // Starting and storing a block of the result takes about as long as four steps of the sum.
    each += rates_.multiply_add * rows * width * (depth + 4) +

            (packed_once ? 0 : rates_.packed_element * depth * width);
  }
  const double far_reads = FarReadsInProduct(left, result) +
                           (right.size() == 2 ? FarRead(right) : FarReadsInProduct(right, result));
  return Node(result) + products * each + far_reads +
         rates_.streamed_element * (Count(left) + Count(right) + Count(result));
}

double CostModel::Mul(const Layout& left, const Layout& right, const Layout& result) const {
  // One call covers the innermost axes along which the same operands vary.
  double run = 1;
  int pattern = 0;
  for (size_t back = 1; back <= result.size(); ++back) {
    const auto varies = [&](const Layout& layout) {
      return back <= layout.size() && !layout[layout.size() - back].empty();
    };
    const int here = varies(left) + 2 * varies(right);
    if (here != 0 && pattern != 0 && here != pattern) break;
    if (here != 0) pattern = here;
    run *= Count(result[result.size() - back]);
  }
  return Node(result) + rates_.streamed_element * (Count(left) + Count(right) + Count(result)) +
         FarRead(left) + FarRead(right) +
         Count(result) * (rates_.multiplied_element + rates_.broadcast_run / run);
}

double CostModel::RoughProduct(const LabelSet& left, const LabelSet& right, const LabelSet& result) const {
  return rates_.multiply_add * Count(left | right) +
         2 * rates_.streamed_element * (Count(left) + Count(right) + Count(result));
}

}  // namespace onnxopt::einsum
