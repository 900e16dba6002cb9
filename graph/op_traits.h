// Kinds of operators that passes and verification treat alike.
#pragma once

#include <initializer_list>
#include <string_view>

#include "graph/model.h"

namespace onnxopt {

bool IsOneOf(const Node& node, std::initializer_list<std::string_view> ops);
// Leaves the elements in their order.
inline bool OnlyReshapes(const Node& node) {
  return IsOneOf(node, {"Reshape", "Squeeze", "Unsqueeze", "Flatten"});
}
// Runtimes match these with their neighbours to run in integers, so they stay exactly where they are.
inline bool IsQuantization(const Node& node) {
  return IsOneOf(node, {"QuantizeLinear", "DequantizeLinear", "DynamicQuantizeLinear"});
}
bool IsRandom(const Node& node);
// Whether it is one of ONNX's operators that gives the same outputs for the same inputs, subgraphs included.
bool IsPure(const Node& node);

}  // namespace onnxopt
