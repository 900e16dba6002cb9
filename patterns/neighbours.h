// Which node makes a value, and which read it.
#pragma once

#include <algorithm>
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

// Likewise, but that one reader may use it several times.
inline Node* ProducerReadOnlyBy(const Value* value, const Node& reader, std::string_view op) {
  const bool alone = std::ranges::all_of(value->uses(), [&](const Use& use) { return use.node == &reader; });
  return alone && value->graph() == reader.graph() ? ProducedBy(value, op) : nullptr;
}

// Null unless the value has one use, which is by a node of its own graph.
inline Node* SoleReader(const Value* value) {
  Node* reader = value && IsPrivate(value) ? value->uses()[0].node : nullptr;
  return reader && !reader->is_sink() && reader->graph() == value->graph() ? reader : nullptr;
}

inline bool IsUnread(const Node& node) {
  return std::ranges::all_of(node.outputs(),
                             [](const Value* output) { return !output || output->uses().empty(); });
}

}  // namespace onnxopt
