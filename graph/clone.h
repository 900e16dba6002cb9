// Copies of models, graphs and function bodies. Weights are shared, never copied.
#pragma once

#include <memory>

#include "absl/container/flat_hash_map.h"
#include "graph/model.h"

namespace onnxopt {

// Copies nodes from one graph into another, and remembers which value became which.
class Cloner {
 public:
  Cloner() = default;
  // For a function's body: attribute references take the call's attributes, or else the defaults.
  Cloner(const Function& function, const Node& call) : function_(&function), call_(&call) {}

  void Map(const Value* from, Value* to) { copies_[from] = to; }
  bool Has(const Value* value) const { return copies_.contains(value); }
  // A value that has no copy stands for itself.
  Value* CopyOf(Value* value) const;

  Value* CloneInput(const Value& input, Graph& into);
  Value* CloneInitializer(const Value& initializer, Graph& into);
  Node* CloneNode(const Node& node, Graph& into);
  // Initializers and nodes. Returns the copies of the outputs.
  std::vector<Value*> CloneBody(const Graph& graph, Graph& into);
  // Inputs and outputs too.
  void CloneGraph(const Graph& graph, Graph& into);

 private:
  Value* Adopt(const Value& original, Value* copy);
  Attributes Bind(const Attributes& attributes) const;

  const Function* function_ = nullptr;
  const Node* call_ = nullptr;
  absl::flat_hash_map<const Value*, Value*> copies_;
};

Model Clone(const Model& model);

// The function's body for one call, with its attributes bound. The result has an input for each input that
// the call supplies, in order; where the call leaves one out, so do the nodes that read it.
absl::StatusOr<std::unique_ptr<Graph>> Instantiate(const Function& function, const Node& call);

}  // namespace onnxopt
