// Which node makes a value, and which read it.
#pragma once

#include <optional>
#include <string_view>

#include "graph/graph.h"

namespace onnxopt {

// The value's producer if it is that operator, or else null. Takes null.
inline Node* ProducedBy(const Value* value, std::string_view op) {
  return value && value->producer() && value->producer()->Is(op) ? value->producer() : nullptr;
}

// Whether the value has one use, so that a rewrite of its reader leaves it dead. Work must not move into a
// subgraph, which may run many times.
inline bool IsPrivate(const Value* value) {
  return value->uses().size() == 1 &&
         (!value->producer() || value->uses()[0].node->graph() == value->graph());
}

inline Node* PrivateProducer(const Value* value, std::string_view op) {
  return value && IsPrivate(value) ? ProducedBy(value, op) : nullptr;
}

// Null unless the value has one use, which is by a node of its own graph.
inline Node* SoleReader(const Value* value) {
  Node* reader = value && IsPrivate(value) ? value->uses()[0].node : nullptr;
  return reader && !reader->is_sink() && reader->graph() == value->graph() ? reader : nullptr;
}

// The operands of a binary node that commutes, whichever side its constant stands on.
struct WithConstant {
  Value *variable, *constant;
};
inline std::optional<WithConstant> SplitConstant(const Node& node) {
  if (node.inputs().size() != 2) return std::nullopt;
  if (node.input(1)->constant()) return WithConstant{node.input(0), node.input(1)};
  if (node.input(0)->constant()) return WithConstant{node.input(1), node.input(0)};
  return std::nullopt;
}

}  // namespace onnxopt
