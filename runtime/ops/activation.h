// The activation functions that are operators of their own and also parts of the recurrent ones.
#pragma once

#include "runtime/ops/call.h"

namespace onnxopt::runtime {

struct Activation {
  std::string_view name;
  Array (*apply)(const Array& x, double alpha, double beta);
  // The defaults of the parameters that it has.
  std::optional<float> alpha, beta;
};

// Ignores case, and gives null for an unknown name.
const Activation* FindActivation(std::string_view name);
// The kernel of the operators that have such a name.
absl::Status Activate(Call& call);

}  // namespace onnxopt::runtime
