// Local functions: putting a body in the place of a call, and dropping the functions that are left over.
#pragma once

#include <functional>

#include "passes/pass.h"

namespace onnxopt {

// Inlines every call of a function that holds an Einsum, directly or through its calls.
absl::Status InlineFunctionsWithEinsum(Session& session);

void RemoveUncalledFunctions(Session& session, const std::function<bool(const Function&)>& may_go);

}  // namespace onnxopt
