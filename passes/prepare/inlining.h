// Local functions: putting a body in the place of a call, and dropping the functions that are left over.
#pragma once

#include <functional>

#include "passes/pass.h"

namespace onnxopt {

using NodeTest = std::function<bool(const Node&)>;

// Inlines every call of a function that holds such a node, directly or through its calls.
absl::Status InlineFunctionsHolding(Session& session, const NodeTest& is_wanted);

void RemoveUncalledFunctions(Session& session, const std::function<bool(const Function&)>& may_go);

}  // namespace onnxopt
