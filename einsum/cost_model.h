// Asks the target for the time of a plan's steps, in nanoseconds.
#pragma once

#include <array>

#include "einsum/plan.h"

namespace onnxopt::einsum {

// What reads a tensor. It decides whether a last Transpose or Reshape has to move any data.
enum class Reader {
  kAnyStep,
  kGraphOutput,
  // A MatMul. The last two have operands of one rank.
  kLeft,
  kRight,
  kBatchedLeft,
  kBatchedRight,
};
inline Reader MatMulReader(const Layout& left, const Layout& right, bool is_left) {
  if (left.size() == right.size()) return is_left ? Reader::kBatchedLeft : Reader::kBatchedRight;
  return is_left ? Reader::kLeft : Reader::kRight;
}

class CostModel {
 public:
  // What a step costs on top where it passes the limit on rank. No time comes near it.
  static constexpr double kOverRank = 1e13;

  CostModel(const Problem& problem, const PlanOptions& options);

  // Elements, with each dynamic size at its typical value.
  double Count(const Labels& labels) const;
  double Count(const Layout& layout) const;
  double Count(const LabelSet& labels) const;
  bool MayBeEmpty(const Labels& labels) const { return (SetOf(labels) & may_be_empty_).any(); }
  // Whether a MatMul over these batch and summed labels may be left to broadcast its batch.
  bool CanBroadcastBatch(const Labels& labels) const {
    return target_.multiplies_empty_batches || !MayBeEmpty(labels);
  }
  bool IsStatic(const Labels& labels) const { return (SetOf(labels) & dynamic_).none(); }
  // The labels that have the same size in all operands that hold them.
  const LabelSet& equal_everywhere() const { return equal_everywhere_; }

  bool ExceedsRank(const Layout& layout) const { return layout.size() > max_rank_; }

  // Whether to keep a product of constants in the file, by its elements and those of its factors.
  static bool IsWorthStoring(double product, double factors) { return product <= factors + 1024; }

  bool HasConstantTarget(const Layout& from, const Layout& to) const;
  double Reshape(const Layout& from, const Layout& to, Reader reader) const;
  double Transpose(const Layout& from, const Ints& perm, Reader reader) const;
  // The least that moving these elements in two Transposes can cost.
  double TwoCopies(const Layout& layout) const { return 3 * steps_.rates.node + steps_.Copy(Count(layout)); }
  double Diagonal(const Layout& result) const;
  double Sum(const Layout& from, const Ints& axes) const { return steps_.Sum(ExtentsOf(from), axes); }
  double MatMul(const Layout& left, const Layout& right, const Layout& result, bool right_is_constant) const;
  double Repeat(const Layout& from, const Layout& result) const {
    return MatMul(from, {"", result.back()}, result, /*right_is_constant=*/true);
  }
  double Mul(const Layout& left, const Layout& right, const Layout& result) const;
  // A product of which only the labels are known yet.
  double RoughProduct(const LabelSet& left, const LabelSet& right, const LabelSet& result) const;

 private:
  Extents ExtentsOf(const Layout& layout) const;
  double OverRank(const Layout& layout) const { return ExceedsRank(layout) ? kOverRank : 0; }
  bool IsReadByStrides(const Layout& from, const Ints& perm, Reader reader) const;

  Target target_;
  StepTimes steps_;
  std::array<double, kLabelCount> typical_;
  Labels labels_;
  LabelSet dynamic_, may_be_empty_, equal_everywhere_;
  bool has_allowzero_;
  size_t max_rank_;
};

}  // namespace onnxopt::einsum
