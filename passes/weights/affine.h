// Nodes that scale and shift a value by constants, a number for each channel.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace onnxopt {

inline constexpr int64_t kMaxChannels = 1 << 16;

// Element i, in row-major order, becomes x * scale[c] + shift[c], where c = i / stride % channels(). That
// holds in any shape, so a Reshape does not change it.
struct Affine {
  Value* x;
  std::vector<double> scale, shift;
  Dim stride = 1;

  int64_t channels() const { return std::ssize(scale); }
  bool scales() const;
  bool shifts() const;
  // Restates it with a number for each position on this axis. False where it varies along another.
  bool AlignWith(const Shape& shape, int axis);
  // Restates it for the input of the Transpose that computes x. False where that scatters the channels.
  bool MoveBefore(const Node& transpose);
};

// For Add, Sub, Mul and Div by a constant that does not widen x, for Neg, and for BatchNormalization in
// inference mode. Null also where a number is not finite, or so large or small that folding it could change
// which results overflow or vanish.
std::optional<Affine> AffineOf(const Node& node);

double LargestMagnitude(const std::vector<double>& numbers);

}  // namespace onnxopt
