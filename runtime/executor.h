// Runs graphs node by node: keeps values until their last use, loads weights, and calls functions.
#pragma once

#include "runtime/engine.h"

namespace onnxopt::runtime {

// Inputs that the feed leaves out take their defaults. The outputs are on the host.
absl::StatusOr<std::vector<Datum>> ExecuteModel(Engine& engine, const Model& model, const Feed& feed);
absl::StatusOr<std::vector<Datum>> ExecuteNode(Engine& engine, const Node& node,
                                               std::span<const Datum> inputs);

}  // namespace onnxopt::runtime
