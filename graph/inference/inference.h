// Symbolic type and shape inference. It proves facts from the inputs and the operators, and stores them in
// Value::type. Facts from an earlier inference stay true under rewriting, so it only ever sharpens them.
#pragma once

#include "graph/model.h"

namespace onnxopt {

// Fails, naming the node, on a contradiction that every run would meet. A contradiction inside a subgraph
// may never be reached, and leaves its types unknown.
absl::Status InferTypes(Model& model);
// For a node that is new, or whose inputs have changed.
absl::Status InferNode(Node& node, Model& model);

// With the contents, where they are small.
Type TypeOf(const Weight& weight);
// Adds to `type` whatever `also`, another description of the same value, knows better.
void Sharpen(Type& type, const Type& also);
// Whether nothing that the declaration states is known to be false.
bool Consistent(const Declaration& declared, const Type& type);

}  // namespace onnxopt
