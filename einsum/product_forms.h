// The layouts in which one MatMul or one Mul can contract two tensors.
#pragma once

#include <functional>

#include "einsum/cost_model.h"

namespace onnxopt::einsum {

struct ProductForm {
  Step::Kind kind;  // after a Mul, the labels that go are still to be summed
  Layout left, right, result;
  // Unless empty: what the left operand is repeated to before a Mul, which is slow on a short broadcast axis.
  Layout repeated;
};

struct Contraction {
  Layout left, right;  // as they come
  LabelSet kept;
  // The order in which the labels are wanted in the end.
  Labels wanted;
  bool may_repeat_left = false;
  // Whether an outer product may be a MatMul over an axis of size 1.
  bool matmul_without_sum = false;
};

using FormVisitor = std::function<void(const ProductForm&)>;

// Neither exchanges left and right.
void ForEachMatMulForm(const Contraction& contraction, const CostModel& costs, const FormVisitor& visit);
void ForEachMulForm(const Contraction& contraction, const CostModel& costs, const FormVisitor& visit);

}  // namespace onnxopt::einsum
