// Estimates the time of a step, in nanoseconds.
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

// Whether runtimes have a fast path for it: it moves one axis, and the others keep their order.
bool MovesOneAxis(const Ints& perm);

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
  double TwoCopies(const Layout& layout) const { return 3 * rates_.node + Copy(layout); }
  double Diagonal(const Layout& result) const;
  double Sum(const Layout& from, const Ints& axes) const;
  double MatMul(const Layout& left, const Layout& right, const Layout& result, bool right_is_constant) const;
  double Repeat(const Layout& from, const Layout& result) const {
    return MatMul(from, {"", result.back()}, result, /*right_is_constant=*/true);
  }
  double Mul(const Layout& left, const Layout& right, const Layout& result) const;
  // A product of which only the labels are known yet.
  double RoughProduct(const LabelSet& left, const LabelSet& right, const LabelSet& result) const;

 private:
  bool IsKeptFromFusing(const Layout& from, const Ints& perm, Reader reader) const;
  double Copy(const Layout& layout) const { return 2 * rates_.streamed_element * Count(layout); }
  // Reading the part of a tensor that passes the cache's size.
  double FarRead(const Layout& layout) const;
  double FarReadsInProduct(const Layout& operand, const Layout& result) const;
  // A node that writes a new tensor.
  double Node(const Layout& result) const;

  Rates rates_;
  std::array<double, kLabelCount> typical_;
  Labels labels_;
  LabelSet dynamic_, may_be_empty_, equal_everywhere_;
  bool has_allowzero_;
  size_t max_rank_;
};

}  // namespace onnxopt::einsum
