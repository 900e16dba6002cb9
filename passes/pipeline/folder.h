// Computes nodes whose inputs are all constants, by calling the runtime.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/patch.h"

namespace onnxopt {

class Folder {
 public:
  // Whether it is pure, reads only constants, and is no quantizer.
  static bool IsFoldable(const Node& node);
  // Whether a foldable node would store another form of a weight that stays for its other readers, as a tied
  // embedding does. `patch` is the one that the node is part of.
  static bool CopiesSharedWeight(const Node& node, const Patch* patch = nullptr);
  // The bytes of its outputs, where inference knows them.
  static std::optional<int64_t> OutputBytes(const Node& node);

  // An entry for each output. A large result is a recipe where that cannot fail later. Fails where the
  // runtime cannot run the node, its result is in dispute, the outputs would pass `max_bytes`, or the work
  // its budget.
  absl::StatusOr<std::vector<std::optional<Weight>>> Fold(const Node& node, int64_t max_bytes);

  // Folds those of a patch's new nodes whose results take no more room than their inputs.
  void FoldDraft(Patch& patch);
  // Folds all that read only constants, for a rule that knows its weights to be no larger in the end. False
  // where one of them cannot be folded.
  bool FoldWeights(Patch& patch);

  // Whether this is a large result of folding. Equal ones are shared already, and reading one costs time.
  bool IsRecipe(const Weight& weight) const { return depths_.contains(weight.id()); }

 private:
  struct Made {
    Operation operation;
    std::vector<std::optional<Weight>> inputs;
    Weight result;
  };

  std::optional<Weight> MakeRecipe(const Node& node);
  bool FoldDrafted(Patch& patch, Node& node, int64_t max_bytes);

  // Shared by all folds that are dear for their size, so that a small file cannot keep the pipeline busy.
  double spare_work_ = 1e9;
  // By their first input, which they keep alive.
  std::multimap<const void*, Made> recipes_;
  // How many nodes reading each recipe runs.
  absl::flat_hash_map<const void*, int> depths_;
};

}  // namespace onnxopt
