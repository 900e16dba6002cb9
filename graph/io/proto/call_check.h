// Makes sure that a model's function calls can be followed to their end.
#pragma once

#include "graph/model.h"

namespace onnxopt::io {

// Fails on recursion, on a call with too many inputs or outputs, and past the limits on calls.
absl::Status CheckCalls(const Model& model);

}  // namespace onnxopt::io
