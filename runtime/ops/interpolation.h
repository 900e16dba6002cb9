// Values between pixels. The host works out which pixels count and how much; the backend mixes them.
#pragma once

#include "runtime/array_math.h"

namespace onnxopt::runtime {

// The pixels that make up each of several points, equally many for each.
struct Taps {
  // Stands for a pixel outside the image, whose value is 0.
  static constexpr int64_t kOutside = -1;

  Ints pixels;
  std::vector<double> weights;

  void Add(int64_t pixel, double weight) {
    pixels.push_back(pixel);
    weights.push_back(weight);
  }
  void Clear() {
    pixels.clear();
    weights.clear();
  }
  // Adds one point of a flattened image, from its taps along each axis.
  void AddProduct(std::span<const Taps> axes, const Ints& sizes);
};

// A pixel's weight at a distance from the point.
double LinearWeight(double distance);
double CubicWeight(double distance, double coefficient);
// The floor, kept within a range where arithmetic on it is safe; 0 for NaN.
int64_t PixelBelow(double coordinate);

// Puts `points` in place of the axis: for each, the sum of its weighted pixels, or with kMax the greatest.
Array Interpolate(const Array& x, int axis, Taps taps, int64_t points, MapOp combine = MapOp::kAdd);

}  // namespace onnxopt::runtime
