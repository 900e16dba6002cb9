// A constant whose type and shape are known, and whose elements are fetched only when they are read.
#pragma once

#include <functional>
#include <memory>

#include "graph/tensor.h"

namespace onnxopt {

// Immutable, and shared by its copies.
class Weight {
 public:
  // Must give a tensor of the stated type and shape, the same on every call and from any thread.
  using Recipe = std::function<absl::StatusOr<Tensor>()>;

  // Held in memory, or a view of a mapped file.
  Weight(Tensor tensor)  // NOLINT(google-explicit-constructor): a tensor is a weight
      : state_(std::make_shared<State>(tensor.type(), tensor.shape(), tensor, nullptr)) {}
  // Evaluated on every Load and never kept, so that memory follows the largest weight and not their sum.
  Weight(DataType type, Ints shape, Recipe recipe)
      : state_(std::make_shared<State>(type, std::move(shape), Tensor(), std::move(recipe))) {}

  DataType type() const { return state_->type; }
  const Ints& shape() const { return state_->shape; }
  int64_t size() const { return ElementCount(shape()); }
  int64_t byte_size() const { return (size() * BitsOf(type()) + 7) / 8; }
  // The same for all copies, for as long as one lives.
  const void* id() const { return state_.get(); }
  bool SharesStateWith(const Weight& other) const { return state_ == other.state_; }

  absl::StatusOr<Tensor> Load() const { return state_->recipe ? state_->recipe() : state_->tensor; }

 private:
  struct State {
    DataType type;
    Ints shape;
    Tensor tensor;
    Recipe recipe;
  };
  std::shared_ptr<const State> state_;
};

// The same type, shape and bits. False where either cannot be read.
inline bool Identical(const Weight& a, const Weight& b) {
  if (a.SharesStateWith(b)) return true;
  if (a.type() != b.type() || a.shape() != b.shape()) return false;
  const absl::StatusOr<Tensor> x = a.Load(), y = b.Load();
  return x.ok() && y.ok() && Identical(*x, *y);
}

}  // namespace onnxopt
