// Which of the baseline's pinned nodes a node of the second model stands for.
#pragma once

#include "verify/baseline.h"

namespace onnxopt {

// Twins do the same, and have the same name. Where values were renamed, their order pairs them instead. That
// may be wrong, which does no harm: a twin's outputs are taken only where the inputs agree.
class Twins {
 public:
  Twins(const Baseline& baseline, const Model& second) : baseline_(baseline), second_(second) {}

  // Null where it has none. Pairing `by_order` costs a pass over both models, once.
  const PinnedNode* Find(const Node& node, Moment now, bool by_order);
  // The first model's nodes that have a twin.
  absl::flat_hash_set<const Node*> AllOfFirst();

 private:
  void PairByOrder();

  const Baseline& baseline_;
  const Model& second_;
  std::optional<absl::flat_hash_map<const Node*, std::string_view>> names_in_first_;
};

}  // namespace onnxopt
