// Estimates the time of a step, in nanoseconds on one core of a CPU runtime.
#pragma once

#include <array>

#include "einsum/plan.h"

namespace onnxopt::einsum {

// Whether runtimes have a fast path for it: it moves one axis, and the others keep their order.
bool MovesOneAxis(const Ints& perm);
// Whether a MatMul can read its operand through this permutation, by strides.
bool FusesIntoMatMul(const Ints& perm);

class CostModel {
 public:
  CostModel(const Problem& problem, const PlanOptions& options);

  // Elements, with each dynamic size at its typical value.
  double Count(const Labels& labels) const;
  double Count(const Layout& layout) const;
  double Count(const LabelSet& labels) const;
  bool MayBeEmpty(const Labels& labels) const { return (SetOf(labels) & may_be_empty_).any(); }

  // Whether to keep a product of constants in the file, by its elements and those of its factors.
  static bool IsWorthStoring(double product, double factors) { return product <= factors + 1024; }

  double Reshape(const Layout& from, const Layout& to) const;
  double Copy(const Layout& layout) const;
  double Transpose(const Layout& from, const Ints& perm, bool feeds_matmul) const;
  double Sum(const Layout& from, const Ints& axes) const;
  double MatMul(const Layout& left, const Layout& right, const Layout& result, bool right_is_constant) const;
  double Mul(const Layout& left, const Layout& right, const Layout& result) const;
  // A product of which only the labels are known yet.
  double RoughProduct(const LabelSet& left, const LabelSet& right, const LabelSet& result) const;

 private:
  bool HasConstantTarget(const Layout& from, const Layout& to) const;

  std::array<double, kLabelCount> typical_;
  Labels labels_;
  LabelSet dynamic_, may_be_empty_;
  bool has_allowzero_;
};

}  // namespace onnxopt::einsum
