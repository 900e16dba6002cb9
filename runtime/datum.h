// What flows along an edge while a graph runs.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "graph/tensor.h"

namespace onnxopt {

// A tensor, a sequence of tensors, or nothing: an empty optional, or an input that is left out. An optional
// that holds a value is that value. Immutable and cheap to copy.
class Datum {
 public:
  Datum() = default;
  Datum(Tensor tensor) : value_(std::move(tensor)) {}  // NOLINT(google-explicit-constructor)
  explicit Datum(std::vector<Tensor> sequence)
      : value_(std::make_shared<const std::vector<Tensor>>(std::move(sequence))) {}

  bool is_nothing() const { return std::holds_alternative<std::monostate>(value_); }
  // Null where it is something else.
  const Tensor* tensor() const { return std::get_if<Tensor>(&value_); }
  const std::vector<Tensor>* sequence() const {
    const auto* shared = std::get_if<Sequence>(&value_);
    return shared ? shared->get() : nullptr;
  }

 private:
  using Sequence = std::shared_ptr<const std::vector<Tensor>>;
  std::variant<std::monostate, Tensor, Sequence> value_;
};

}  // namespace onnxopt
