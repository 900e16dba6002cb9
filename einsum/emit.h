// Turns a plan into nodes.
#pragma once

#include <span>

#include "einsum/plan.h"
#include "graph/builder.h"

namespace onnxopt::einsum {

// `problem` gives the sizes of `operands`, and has the layouts that the plan was made for.
Value* Emit(const Plan& plan, const Problem& problem, std::span<Value* const> operands, DataType element,
            Builder& builder);

}  // namespace onnxopt::einsum
