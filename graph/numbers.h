// A tensor's elements as plain numbers, for analysis and comparison. The runtime has its own, faster casts.
#pragma once

#include "graph/tensor.h"

namespace onnxopt {

// Whether the functions below take this type: bool, and integers of 8 and floats of 16 bits or more.
bool IsPlainNumber(DataType type);

absl::StatusOr<std::vector<double>> ToDoubles(const Tensor& tensor);
// For integers and bool only.
absl::StatusOr<Ints> ToInts(const Tensor& tensor);

// `values` must hold one for each element, within the type's range.
absl::StatusOr<Tensor> FromDoubles(DataType type, Ints shape, std::span<const double> values);
absl::StatusOr<Tensor> FromInts(DataType type, Ints shape, std::span<const int64_t> values);

}  // namespace onnxopt
