// What each value of a model can be moved by: the elements of which inputs, and whether by the sizes.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graph/model.h"

namespace onnxopt {

class Dependencies {
 public:
  explicit Dependencies(const Model& model);

  // Whether it is the same in every run.
  bool IsFixed(const Value* value) const { return !Of(value).varies; }
  // Whether it may be computed from that input's elements.
  bool Follows(const Value* value, size_t input) const { return (Of(value).inputs >> (input % 64)) & 1; }
  // Whether it is computed from sizes, positions or counts, by arithmetic.
  bool FollowsSizes(const Value* value) const { return Of(value).sizes; }
  // Whether the node has a part in the condition of an If or a Loop, or in a conjunction.
  bool Decides(const Node& node) const { return deciding_.contains(&node); }

 private:
  struct Sources {
    uint64_t inputs = 0;
    bool sizes = false;
    bool varies = false;

    void Add(const Sources& other) {
      inputs |= other.inputs;
      sizes |= other.sizes;
      varies |= other.varies;
    }
  };

  Sources Of(const Value* value) const;
  void Follow(const Graph& graph);
  void MarkDeciding(const Value* condition);

  absl::flat_hash_map<const Value*, Sources> sources_;
  absl::flat_hash_set<const Node*> deciding_;
};

}  // namespace onnxopt
