// The activation functions that are operators of their own and also parts of the recurrent ones.
#pragma once

#include "runtime/array_math.h"

namespace onnxopt::runtime {

struct Activation {
  std::string_view name;
  Array (*apply)(const Array& x, double alpha, double beta);
  // The defaults of the parameters that it has.
  std::optional<float> alpha, beta;
};

// Ignores case, and gives null for an unknown name.
const Activation* FindActivation(std::string_view name);

}  // namespace onnxopt::runtime
