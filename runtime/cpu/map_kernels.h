// The element-wise functions, on dense runs of a wide type.
#pragma once

#include "runtime/backend.h"

namespace onnxopt::runtime::cpu {

// `out` has the operands' type, or bool, and overlaps neither. False on an integer division by zero.
using MapKernel = bool (*)(const void* a, const void* b, void* out, int64_t count);

// Null where the function does not take that type.
MapKernel FindMapKernel(MapOp op, DataType wide);
// For the few functions of float that models apply to large tensors; null for the others.
MapKernel FindVectorMath(MapOp op);

}  // namespace onnxopt::runtime::cpu
