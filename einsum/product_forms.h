// The layouts in which one MatMul or one Mul can contract two tensors.
#pragma once

#include <functional>

#include "einsum/cost_model.h"

namespace onnxopt::einsum {

struct ProductForm {
  Step::Kind kind;  // after a Mul, the labels that go are still to be summed
  Layout left, right, result;
};

struct Contraction {
  Layout left, right;  // as they come
  LabelSet kept;
  // The order in which the labels are wanted in the end.
  Labels wanted;
};

using FormVisitor = std::function<void(const ProductForm&)>;

// Neither exchanges left and right.
void ForEachMatMulForm(const Contraction& contraction, const CostModel& costs, const FormVisitor& visit);
void ForEachMulForm(const Contraction& contraction, const CostModel& costs, const FormVisitor& visit);

}  // namespace onnxopt::einsum
