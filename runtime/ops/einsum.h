// The reference for Einsum. It shares the parser with the lowering and nothing else, and never uses MatMul.
#pragma once

#include "runtime/array.h"

namespace onnxopt::runtime {

// Contracts two operands at a time, left to right, and sums a label once no later term needs it.
absl::StatusOr<Array> Einsum(std::string_view equation, std::span<const Array> operands);

}  // namespace onnxopt::runtime
