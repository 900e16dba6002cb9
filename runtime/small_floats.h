// The float types of 8 and 4 bits.
#pragma once

#include <span>

#include "graph/data_type.h"

namespace onnxopt::runtime {

inline bool IsSmallFloat(DataType type) { return IsFloat(type) && BitsOf(type) <= 8; }

// The value of each code.
std::span<const float, 256> SmallFloatValues(DataType type);
double LargestSmallFloat(DataType type);
// Rounds to nearest. What is too large becomes infinity, or else NaN, or else the largest value.
uint8_t EncodeSmallFloat(DataType type, double value);

}  // namespace onnxopt::runtime
