// Questions that the shape and algebra rules ask about the graph around a node.
#pragma once

#include <optional>

#include "graph/op_traits.h"
#include "graph/patch.h"
#include "passes/neighbours.h"

namespace onnxopt::algebra {

// Whether both shapes are known, and equal in every run.
bool HaveSameShape(const Value& a, const Value& b);
bool HasOneElement(const Value& value);
// The number that fills the value: a small constant, or a ConstantOfShape, however it was rearranged since.
std::optional<double> UniformElement(const Value* value);
// The node's `axis` attribute, counted from the front of its first input.
std::optional<int> AxisOf(const Node& node, int64_t fallback = 0);

// The same operator with the same attributes, but for `changes`, on other inputs.
Node* Reapply(Patch& patch, const Node& node, const std::vector<Value*>& inputs,
              const Attributes& changes = {});
inline std::vector<Value*> InputsOf(const Node& node) { return {node.inputs().begin(), node.inputs().end()}; }

}  // namespace onnxopt::algebra
