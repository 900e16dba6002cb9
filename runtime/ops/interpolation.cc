#include "runtime/ops/interpolation.h"

#include <cmath>

#include "runtime/shapes.h"

namespace onnxopt::runtime {

void Taps::AddProduct(std::span<const Taps> axes, const Ints& sizes) {
  size_t count = 1;
  for (const Taps& axis : axes) count *= axis.pixels.size();
  for (size_t tap = 0; tap < count; ++tap) {
    int64_t pixel = 0;
    double weight = 1;
    for (size_t i = 0, rest = tap; i < axes.size(); rest /= axes[i++].pixels.size()) {
      const size_t chosen = rest % axes[i].pixels.size();
      const int64_t along = axes[i].pixels[chosen];
      pixel = pixel == kOutside || along < 0 || along >= sizes[i] ? kOutside : pixel * sizes[i] + along;
      weight *= axes[i].weights[chosen];
    }
    Add(pixel, weight);
  }
}

double LinearWeight(double distance) { return std::max(1 - std::abs(distance), 0.0); }

double CubicWeight(double distance, double coefficient) {
  const double d = std::abs(distance);
  if (d >= 2) return 0;
  return d <= 1 ? (d - 1) * ((coefficient + 2) * d * d - d - 1) : coefficient * (d - 1) * (d - 2) * (d - 2);
}

int64_t PixelBelow(double coordinate) {
  return std::isnan(coordinate) ? 0
                                : static_cast<int64_t>(std::floor(std::clamp(coordinate, -0x1p52, 0x1p52)));
}

Array Interpolate(const Array& x, int axis, Taps taps, int64_t points, MapOp combine) {
  const Ints shape = Replaced(x.shape(), axis, {points});
  if (taps.pixels.empty()) return Like(x, 0).Broadcast(shape);
  const int64_t per_point = std::ssize(taps.pixels) / points;
  Array planes = x.Reshape({CountOf(x.shape(), 0, axis), x.dim(axis), CountOf(x.shape(), axis + 1)});
  // Gather takes kOutside for the last row.
  if (std::ranges::count(taps.pixels, Taps::kOutside) > 0)
    planes = Pad(planes, {0, 0, 0}, {0, 1, 0}, Like(x, 0));
  const Array pixels = Gather(planes, 1, std::move(taps.pixels), {points, per_point}).MoveAxis(2, 3);
  const Array weights = FromHost(x.engine(), {points, 1, per_point}, std::move(taps.weights)).Cast(x.type());
  return (combine == MapOp::kAdd ? Contract(pixels, weights, 3) : Reduce(combine, pixels * weights, {3}))
      .Reshape(shape);
}

}  // namespace onnxopt::runtime
