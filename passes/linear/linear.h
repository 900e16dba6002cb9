// A Conv, Gemm or MatMul with constant weights, as a linear map that can be scaled, added and composed.
// New weights are nodes on constants, which Folder::FoldWeights then turns into lazy weights.
#pragma once

#include <optional>

#include "graph/builder.h"

namespace onnxopt {

struct Linear {
  Value* x;
  Value* weight;
  Value* bias = nullptr;  // a vector, or null
  // [outputs, inputs / groups, kernel...]. A matrix has no kernel, and works on the last axis of x.
  Ints shape;
  // Whether `weight` is a matrix that is stored as [inputs, outputs].
  bool is_turned = false;
  int64_t groups = 1;
  Ints strides, dilations, pads;

  bool is_matrix() const { return shape.size() == 2; }
  int channel_axis() const { return is_matrix() ? x->rank() - 1 : 1; }
  int64_t size() const { return ElementCount(shape); }
  bool is_padded() const { return std::ranges::count(pads, 0) != std::ssize(pads); }
  // Whether it applies one matrix at each position.
  bool is_pointwise() const;
};

// The layer that computes the value, with the Add of a MatMul's bias. Null unless it works in float32 or
// float64, where a small term survives in a sum of weights, and has its weight to itself.
std::optional<Linear> LinearOf(const Value* value);
// Likewise, and null too where the value has several readers.
std::optional<Linear> PrivateLinearOf(const Value* value);

// The weight, in `shape`.
Value* WeightOf(Builder& builder, const Linear& layer);
// The same layer with another weight, which is in `shape`.
Linear WithWeight(Linear layer, Value* weight);
// A pointwise layer that works on this axis of x, which is axis 1 or the last.
Linear Moved(Builder& builder, const Linear& pointwise, Value* x, int axis);

// Whether one layer can do the work of both, and its weights are quick to compute. `second` works on the
// channels that `first` gives.
bool CanCompose(const Linear& first, const Linear& second);
Linear Compose(Builder& builder, const Linear& first, const Linear& second);

Value* Emit(Builder& builder, const Linear& layer);

}  // namespace onnxopt
