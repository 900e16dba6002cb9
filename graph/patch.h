// A rewrite, built aside. The graph does not change until a rewriter applies it.
#pragma once

#include <memory>
#include <vector>

#include "graph/builder.h"

namespace onnxopt {

struct Replacement {
  Value* old;
  Value* with;
};

// New nodes will stand right before the root. They may read any value that is defined there, and replace any
// value that is first read after it. Until the patch is applied or dropped, they count among those values'
// uses.
class Patch : public Builder {
 public:
  Patch(Model& model, Node& root) : Patch(model, root, std::make_unique<Graph>(root.graph()->owner())) {}

  Node& root() const { return root_; }
  // Holds the new nodes and constants.
  Graph& draft() const { return *draft_; }
  const std::vector<Replacement>& replacements() const { return replacements_; }

  bool empty() const {
    return replacements_.empty() && draft_->nodes().empty() && draft_->initializers().empty();
  }

  // `with` must always hold what `old` does, apart from rounding.
  void Replace(Value* old, Value* with) { replacements_.push_back({old, with}); }
  void ReplaceRoot(Value* with) { Replace(root_.output(), with); }
  // Puts `with` in the place of one of the patch's own values.
  void Substitute(Value* drafted, Value* with) {
    drafted->ReplaceAllUsesWith(with);
    for (Replacement& replacement : replacements_) {
      if (replacement.with == drafted) replacement.with = with;
    }
  }

 private:
  Patch(Model& model, Node& root, std::unique_ptr<Graph> draft)
      : Builder(model, *draft), root_(root), draft_(std::move(draft)) {
    draft_->known_sizes = root.graph()->known_sizes;
  }

  Node& root_;
  std::unique_ptr<Graph> draft_;
  std::vector<Replacement> replacements_;
};

}  // namespace onnxopt
