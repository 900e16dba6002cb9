// The one place where a model changes. It guards graph outputs, names the new values, keeps types fresh,
// erases what a patch leaves dead, and knows which nodes deserve another look.
#pragma once

#include <deque>

#include "absl/container/flat_hash_set.h"
#include "graph/patch.h"
#include "passes/pipeline/names.h"

namespace onnxopt {

class Rewriter {
 public:
  explicit Rewriter(Model& model) : model_(model), names_(*model.graph) {}

  // Why the patch cannot be applied, or would come to nothing. Empty where it can.
  std::string_view Objection(const Patch& patch) const;
  void Apply(Patch& patch);
  // Erases a node whose outputs nothing reads, and whatever only it kept alive.
  void Erase(Node& node);
  // Whether nothing reads its outputs, and it is known to have no other effect.
  bool IsDead(const Node& node) const;
  void RemoveUnusedInitializers();

  void EnqueueAll();
  // Null when the worklist is empty.
  Node* Next();

 private:
  Value* OutputFor(Patch& patch, const Replacement& replacement);
  void NameDraft(Patch& patch);
  void Enqueue(Node* node, bool first = false);

  Model& model_;
  Names names_;
  std::deque<Node*> worklist_;
  absl::flat_hash_set<const Node*> enqueued_;
};

}  // namespace onnxopt
