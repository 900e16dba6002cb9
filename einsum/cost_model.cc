#include "einsum/cost_model.h"

#include <algorithm>
#include <limits>

namespace onnxopt::einsum {
namespace {

// Shape, Slice, Mul and Concat nodes, as many as a computed Reshape target typically takes.
constexpr double kNodesToComputeSizes = 5;

bool IsLeft(Reader reader) { return reader == Reader::kLeft || reader == Reader::kBatchedLeft; }

}  // namespace

CostModel::CostModel(const Problem& problem, const PlanOptions& options)
    : target_(options.target),
      steps_{options.target.rates},
      has_allowzero_(options.has_allowzero),
      max_rank_(options.max_rank.value_or(std::numeric_limits<int>::max())) {
  equal_everywhere_.set();
  typical_.fill(1);
  for (const auto& [label, size] : problem.sizes) {
    typical_[label] = TypicalSize(size, options.typical_sizes);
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

Extents CostModel::ExtentsOf(const Layout& layout) const {
  Extents extents;
  for (const Labels& axis : layout) extents.push_back(Count(axis));
  return extents;
}

double CostModel::Reshape(const Layout& from, const Layout& to, Reader reader) const {
  const double node = steps_.rates.node, copy = steps_.rates.output_element * Count(to);
  double cost = OverRank(to) + (reader == Reader::kGraphOutput ? steps_.NewTensor(Count(to)) + copy : node);
  if (HasConstantTarget(from, to)) return cost;
  // The sizes are guesses here, so the extra nodes have to gain at least a copy's worth.
  cost += kNodesToComputeSizes * node + copy;
  return has_allowzero_ ? cost : cost + 2 * node + steps_.NewTensor(Count(to)) + OverRank(to) + 2 * copy;
}

// Where the fused kernel would fail on an empty tensor, the target keeps the two nodes apart.
bool CostModel::IsReadByStrides(const Layout& from, const Ints& perm, Reader reader) const {
  const bool one_rank = reader >= Reader::kBatchedLeft;
  if (reader < Reader::kLeft || !target_.reads_by_strides(perm, one_rank)) return false;
  // Matrices become a Gemm.
  if (target_.multiplies_empty_batches || (perm.size() == 2 && one_rank)) return true;
  const Labels& depth = from[perm.end()[IsLeft(reader) ? -1 : -2]];
  if (MayBeEmpty(depth) || (perm.size() > 2 && perm[0] != 0 && MayBeEmpty(from[0]))) return false;
  return reader != Reader::kLeft || !MayBeEmpty(Flatten({from.begin(), from.end() - 2}));
}

double CostModel::Transpose(const Layout& from, const Ints& perm, Reader reader) const {
  if (!IsReadByStrides(from, perm, reader)) return steps_.Transpose(ExtentsOf(from), perm) + OverRank(from);
  return steps_.FusedTranspose(ExtentsOf(from), perm, IsLeft(reader)) + OverRank(from);
}

double CostModel::Diagonal(const Layout& result) const {
  return steps_.NewTensor(Count(result)) + steps_.rates.scattered_element * Count(result) + OverRank(result);
}

double CostModel::MatMul(const Layout& left, const Layout& right, const Layout& result,
                         bool right_is_constant) const {
  return steps_.MatMul(ExtentsOf(left), ExtentsOf(right), ExtentsOf(result), right_is_constant) +
         OverRank(result);
}

double CostModel::Mul(const Layout& left, const Layout& right, const Layout& result) const {
  const Extents operands[] = {ExtentsOf(left), ExtentsOf(right)};
  return steps_.Elementwise(operands, ExtentsOf(result)) + OverRank(result);
}

double CostModel::RoughProduct(const LabelSet& left, const LabelSet& right, const LabelSet& result) const {
  return steps_.rates.multiply_add * Count(left | right) +
         steps_.Copy(Count(left) + Count(right) + Count(result));
}

}  // namespace onnxopt::einsum
