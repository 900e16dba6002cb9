// Conversions by the rules of the Cast operator.
#pragma once

#include "runtime/array.h"

namespace onnxopt::runtime {

// The attributes that matter for the 8-bit floats.
struct CastOptions {
  bool saturate = true;
  std::string_view round_mode = "up";
  int opset = std::numeric_limits<int>::max();
};

Array CastArray(const Array& x, DataType type, const CastOptions& options = {});

}  // namespace onnxopt::runtime
