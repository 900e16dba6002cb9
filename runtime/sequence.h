// A list of tensors, as ONNX's sequence operators see it.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "graph/tensor.h"

namespace onnxopt {

// Immutable and cheap to copy. An edited sequence shares all but a logarithmic part with the one that it came
// from, so that a loop can build a long one while others still hold its earlier states.
class Sequence {
 public:
  Sequence() = default;
  explicit Sequence(std::span<const Tensor> tensors);

  size_t size() const;
  bool empty() const { return !root_; }
  const Tensor& operator[](size_t position) const;
  std::vector<Tensor> ToVector() const;
  // Whether one is a copy of the other. It looks at no tensor.
  bool IsCopyOf(const Sequence& other) const { return root_ == other.root_; }

  // `position` may be the size.
  Sequence Inserted(size_t position, const Tensor& tensor) const;
  Sequence Erased(size_t position) const;

 private:
  struct Branch;
  using Tree = std::shared_ptr<const Branch>;
  explicit Sequence(Tree root) : root_(std::move(root)) {}

  Tree root_;
};

}  // namespace onnxopt
