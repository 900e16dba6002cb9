// Cutting an array into pieces, for Split and SplitToSequence.
#pragma once

#include "runtime/array.h"

namespace onnxopt::runtime {

// Fails unless the sizes add up to the axis.
absl::StatusOr<std::vector<Array>> SplitArray(const Array& x, int axis, const Ints& sizes);

}  // namespace onnxopt::runtime
