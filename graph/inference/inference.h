// Symbolic type and shape inference. It proves facts from the inputs and the operators, and stores them in
// Value::type. Facts from an earlier inference stay true under rewriting, so it only ever sharpens them.
#pragma once

#include "graph/model.h"

namespace onnxopt {

// Each dynamic axis of an input is a size of its own, whatever its name. The graph is inferred again until
// its operators force nothing more on those sizes; see graph/known_sizes.h.
// Fails, naming the node, on a contradiction that every run would meet. A contradiction inside a subgraph
// may never be reached, and leaves its types unknown.
absl::Status InferTypes(Model& model);
// Drops all that inference has found.
void ForgetTypes(Graph& graph);
// For a node that is new, or whose inputs have changed.
absl::Status InferNode(Node& node, Model& model);

// The plainest form that the size has in the runs which enter this graph.
Dim Simplified(const Dim& size, const Graph& graph);

// With the contents, where they are small.
Type TypeOf(const Weight& weight);
// Adds to `type` whatever `also`, another description of the same value, knows better.
void Sharpen(Type& type, const Type& also);

}  // namespace onnxopt
