// Conversions between each element type and the wide types, on dense runs of elements.
#pragma once

#include "runtime/backend.h"

namespace onnxopt::runtime::cpu {

// From `type` to WideTypeOf(type), which must be defined.
void Widen(DataType type, const void* in, void* out, int64_t count);
// From a wide type to any type that has one.
void Narrow(DataType wide, const void* in, DataType type, void* out, int64_t count);

// For the conversions of quantized models, which would not vectorize by way of 64 bits. Null for all others.
using Conversion = void (*)(const void* in, void* out, int64_t count);
Conversion FindShortcut(DataType from, DataType to);

}  // namespace onnxopt::runtime::cpu
