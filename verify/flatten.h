// A run shows nothing of what happens inside a local function, so verification works on copies without them.
#pragma once

#include "graph/model.h"

namespace onnxopt {

// Each call is replaced by its function's body, whose values are named "<the call's output>/<their own
// name>". Null where the model calls no function, or would grow too large.
std::optional<Model> WithoutCalls(const Model& model);

// Moves the body's nodes into the node's place. Identity nodes of that opset keep the names of its outputs.
void SpliceInPlaceOf(Node& node, Graph& body, int opset);

}  // namespace onnxopt
