// Builds a matched node again, on other values.
#pragma once

#include <vector>

#include "graph/builder.h"

namespace onnxopt {

inline std::vector<Value*> InputsOf(const Node& node) { return {node.inputs().begin(), node.inputs().end()}; }

// The same operator with the same attributes, but for `changes`, on other inputs.
Node* Reapply(Builder& builder, const Node& node, const std::vector<Value*>& inputs,
              const Attributes& changes = {});
// The result of a copy of the node that reads `x` as its first input.
Value* ReapplyTo(Builder& builder, const Node& node, Value* x);
// The same reduction over other axes.
Value* ReapplyReduction(Builder& builder, const Node& reduction, Value* x, Ints axes, bool keep_axes);

}  // namespace onnxopt
