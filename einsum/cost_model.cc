#include "einsum/cost_model.h"

#include <algorithm>
#include <cmath>

namespace onnxopt::einsum {
namespace {

constexpr int64_t kTypicalSize = 64;

// Nanoseconds for each of these.
constexpr double kNode = 500;
constexpr double kStreamedElement = 0.06;  // read or written in order
constexpr double kCopiedRun = 6;           // a run of elements that a Transpose moves as one
constexpr double kSwappedElement = 0.2;    // the innermost axis moves, on the fast path
constexpr double kScatteredElement = 3;    // the innermost axis moves, on the general path
constexpr double kMultiplyAdd = 0.011;
constexpr double kProductCall = 50;     // one matrix of a batch
constexpr double kPackedElement = 0.1;  // of the right matrix, which the kernel first copies into panels
constexpr double kBroadcastRun = 14;    // a run of elements that Mul handles in one call
constexpr double kSummedRow = 3;

constexpr double kVectorWidth = 16;
constexpr double kNodesToComputeSizes = 4;

double RoundUp(double count, double multiple) { return std::ceil(count / multiple) * multiple; }

Layout WithoutUnitAxes(Layout layout) {
  std::erase(layout, "");
  return layout;
}

}  // namespace

bool MovesOneAxis(const Ints& perm) {
  for (size_t moved = 0; moved < perm.size(); ++moved) {
    Ints rest = perm;
    rest.erase(rest.begin() + static_cast<ptrdiff_t>(moved));
    if (std::ranges::is_sorted(rest)) return true;
  }
  return false;
}

bool FusesIntoMatMul(const Ints& perm) {
  const size_t rank = perm.size();
  return rank >= 2 && perm[rank - 1] == rank - 2 && perm[rank - 2] == rank - 1 &&
         std::is_sorted(perm.begin(), perm.end() - 2);
}

CostModel::CostModel(const Problem& problem, const PlanOptions& options)
    : has_allowzero_(options.has_allowzero) {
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
  const bool only_unit_axes_change = WithoutUnitAxes(from) == WithoutUnitAxes(to);
  return only_unit_axes_change;
}

double CostModel::Reshape(const Layout& from, const Layout& to) const {
  if (HasConstantTarget(from, to)) return kNode;
  return kNode * (1 + kNodesToComputeSizes) + (has_allowzero_ ? 0 : 3 * kNode + Copy(to));
}

double CostModel::Copy(const Layout& layout) const { return 2 * kStreamedElement * Count(layout); }

double CostModel::Transpose(const Layout& from, const Ints& perm, bool feeds_matmul) const {
  if (feeds_matmul && FusesIntoMatMul(perm)) return kNode + kStreamedElement * Count(from);
  double run = 1;
  for (size_t axis = perm.size(); axis > 0 && perm[axis - 1] == axis - 1; --axis)
    run *= Count(from[axis - 1]);
  const double count = Count(from);
  if (run > 1) return kNode + Copy(from) + kCopiedRun * count / run;
  return kNode + count * (MovesOneAxis(perm) ? kSwappedElement : kScatteredElement);
}

double CostModel::Sum(const Layout& from, const Ints& axes) const {
  // Runtimes are fast on runs of summed or of kept axes, and the innermost run sets the length of their loop.
  const auto summed = [&](size_t axis) { return std::ranges::count(axes, axis) > 0; };
  double run = 1;
  for (size_t axis = from.size(); axis > 0 && summed(axis - 1) == summed(from.size() - 1); --axis)
    run *= Count(from[axis - 1]);
  return kNode + Count(from) * (1.5 * kStreamedElement + kSummedRow / run);
}

double CostModel::MatMul(const Layout& left, const Layout& right, const Layout& result,
                         bool right_is_constant) const {
  const double depth = Count(left.back()), columns = Count(right.back());
  // Against one matrix, all of the left operand's axes count as rows.
  const double rows = right.size() == 2 ? Count(left) / depth : Count(left[left.size() - 2]);
  const double products = Count(result) / (rows * columns);
  double each = kProductCall;
  if (rows == 1 || columns == 1) {
    each += (rows * columns > 1 ? 1.5 * kStreamedElement : 1) * rows * columns * depth;
  } else {
    const double width = RoundUp(columns, kVectorWidth);
    each += kMultiplyAdd * rows * width * (depth + 4);
    if (!right_is_constant || right.size() > 2) each += kPackedElement * depth * width;
  }
  return kNode + products * each + kStreamedElement * (Count(left) + Count(right) + Count(result));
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
  return kNode + kStreamedElement * (Count(left) + Count(right) + Count(result)) +
         kBroadcastRun * Count(result) / run;
}

double CostModel::RoughProduct(const LabelSet& left, const LabelSet& right, const LabelSet& result) const {
  return kMultiplyAdd * Count(left | right) +
         2 * kStreamedElement * (Count(left) + Count(right) + Count(result));
}

}  // namespace onnxopt::einsum
