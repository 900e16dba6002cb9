// Tensors that Einsums pass to each other through element-wise operators and Softmax. Their axes can stand in
// any order, as long as it is the same for all.
#pragma once

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "passes/einsum/einsum_view.h"

namespace onnxopt {

struct LayoutRegion {
  // The region around an Einsum's result. It takes no value that is in `claimed`, and adds its own.
  static LayoutRegion Around(Value& start, const Session& session,
                             absl::flat_hash_set<const Value*>& claimed);

  bool Holds(const Value* value) const { return std::ranges::count(values, value) > 0; }
  // Whether anything but the region's own nodes reads it, and so needs the old order.
  bool Escapes(const Value& value) const;

  std::vector<Value*> values;
  // The Einsums that make or read the values, and the operators between them.
  std::vector<Node*> nodes;
};

bool IsSoftmax(const Node& node);

}  // namespace onnxopt
