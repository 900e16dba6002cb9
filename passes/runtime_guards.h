// ONNX Runtime's own optimizer fuses some pairs of nodes into a form that is wrong, mostly on empty
// tensors. Many rules
// can bring such a pair together, and each removes a node that changes nothing, so this comes after them all:
//   t = Transpose(x)  y = MatMul(t, w)        ->  y = MatMul(Reshape(t, {0,0,0}), w)
//   s = Concat({0}, n)  y = Reshape(x, s)     ->  y = Reshape(x, Abs(s))
//   t = Pad(x, p)  y = MaxPool(t)             ->  y = MaxPool(Reshape(t, {0,0,0,0}))
#pragma once

#include <string>

#include "absl/container/flat_hash_set.h"
#include "graph/model.h"

namespace onnxopt {

struct Session;

class RuntimeGuards {
 public:
  // Notes the pairs that are exposed already. They fail in the original too, and stay as fast as they were.
  explicit RuntimeGuards(const Model& original);
  void Insert(Session& session) const;

 private:
  absl::flat_hash_set<std::string> given_;
};

}  // namespace onnxopt
