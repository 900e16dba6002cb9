// ONNX Runtime lets a MatMul read by strides through a Transpose that moves the first axis behind the batch.
// In version 1.26 that kernel divides by the size of this axis, so a size of 0 ends the process. Many rules
// can bring the two nodes together, and each undoes a Reshape that changes nothing, so this comes after them
// all:
//   t = Transpose<[1,2,0,3]>(x)  y = MatMul(t, w)  ->  y = MatMul(Reshape(t, {0,0,0,0}), w)
#pragma once

#include <string>

#include "absl/container/flat_hash_set.h"
#include "graph/model.h"

namespace onnxopt {

struct Session;

class StridedProducts {
 public:
  // Notes those that the model has already. They fail in the original too, and stay as fast as they were.
  explicit StridedProducts(const Model& original);
  void GuardNewOnes(Session& session) const;

 private:
  absl::flat_hash_set<std::string> given_;
};

}  // namespace onnxopt
