// What flows along an edge while a graph runs.
#pragma once

#include <variant>
#include <vector>

#include "graph/tensor.h"
#include "runtime/sequence.h"

namespace onnxopt {

// A tensor, a sequence of tensors, or nothing: an empty optional, or an input that is left out. An optional
// that holds a value is that value. Immutable and cheap to copy.
class Datum {
 public:
  Datum() = default;
  Datum(Tensor tensor) : value_(std::move(tensor)) {}  // NOLINT(google-explicit-constructor)
  explicit Datum(Sequence sequence) : value_(std::move(sequence)) {}
  explicit Datum(const std::vector<Tensor>& sequence) : value_(Sequence(sequence)) {}

  bool is_nothing() const { return std::holds_alternative<std::monostate>(value_); }
  // Null where it is something else.
  const Tensor* tensor() const { return std::get_if<Tensor>(&value_); }
  const Sequence* sequence() const { return std::get_if<Sequence>(&value_); }
  // The tensor, those of the sequence, or none.
  std::vector<Tensor> Tensors() const {
    return sequence() ? sequence()->ToVector() : tensor() ? std::vector{*tensor()} : std::vector<Tensor>();
  }

 private:
  std::variant<std::monostate, Tensor, Sequence> value_;
};

}  // namespace onnxopt
