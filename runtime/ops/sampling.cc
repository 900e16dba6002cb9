// Operators that read an image at coordinates which are themselves an input.
#include <cmath>

#include "runtime/ops/convolution.h"
#include "runtime/ops/interpolation.h"
#include "runtime/ops/operators.h"
#include "runtime/ops/window.h"

namespace onnxopt::runtime {
namespace {

// The pixels around `x` along one axis, which may lie outside the image.
void SetTaps(std::string_view mode, double x, Taps& taps) {
  taps.Clear();
  if (mode == "nearest") return taps.Add(PixelBelow(std::rint(x)), 1);
  const bool cubic = mode.ends_with("cubic");
  const int64_t below = PixelBelow(x);
  const double fraction = std::isinf(x) ? 0 : x - std::floor(x);
  for (int step = cubic ? -1 : 0; step <= (cubic ? 2 : 1); ++step) {
    taps.Add(below + step, cubic ? CubicWeight(step - fraction, -0.75) : LinearWeight(step - fraction));
  }
}

// Mirrors at the centres of the outer pixels, or at their outer edges.
int64_t Reflected(int64_t pixel, int64_t size, bool at_centres) {
  const int64_t period = at_centres ? std::max<int64_t>(2 * size - 2, 1) : 2 * size;
  const int64_t phase = (pixel % period + period) % period;
  return phase < size ? phase : period - phase - !at_centres;
}

absl::Status ReserveTaps(const Call& call, int64_t points, int64_t per_axis, int rank) {
  return call.engine().Reserve(Join({{points, 2}, Ints(rank, per_axis)}), 8 * rank);
}

absl::Status GridSample(Call& call) {
  const Array given = call.input(0), grid = call.input(1);
  const Ints sizes = Part(given.shape(), 2);
  const int rank = static_cast<int>(sizes.size());
  const int64_t batch = given.dim(0), channels = given.dim(1);
  ABSL_RETURN_IF_ERROR(RequireShape("the grid", grid, Join({{batch}, Ints(rank, -1), {rank}})));
  const std::string_view mode = call.Choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  const std::string_view padding = call.Choice("padding_mode", {"zeros", "border", "reflection"});
  const bool align_corners = call.Int("align_corners", 0);
  if (mode != "nearest") {
    ABSL_RETURN_IF_ERROR(RequireFloat(given));
  }
  const Ints places = Part(grid.shape(), 1, rank + 1), shape = Join({{batch, channels}, places});
  if (given.size() == 0 || grid.size() == 0) return call.Return(Like(given, 0).Broadcast(shape));

  const int64_t points = ElementCount(places), interpolated = mode.ends_with("cubic") ? 4 : 2;
  std::vector<Array> images;
  std::vector<Taps> axes(rank);
  for (int64_t n = 0; n < batch; ++n) {
    ABSL_RETURN_IF_ERROR(ReserveTaps(call, points, mode == "nearest" ? 1 : interpolated, rank));
    ABSL_ASSIGN_OR_RETURN(const std::vector<double> coordinates, ReadDoubles(grid.At(0, n)));
    Taps taps;
    for (int64_t point = 0; point < points; ++point) {
      for (int i = 0; i < rank; ++i) {
        // The grid lists the innermost axis first, with the image from -1 to 1.
        const double share = (coordinates[(point + 1) * rank - 1 - i] + 1) / 2;
        const auto size = static_cast<double>(sizes[i]);
        SetTaps(mode, align_corners ? share * (size - 1) : share * size - 0.5, axes[i]);
        for (int64_t& pixel : axes[i].pixels) {
          if (padding == "border") pixel = std::clamp<int64_t>(pixel, 0, sizes[i] - 1);
          if (padding == "reflection") pixel = Reflected(pixel, sizes[i], align_corners);
        }
      }
      taps.AddProduct(axes, sizes);
    }
    const Array image = given.At(0, n).Reshape({channels, ElementCount(sizes)}).AtLeastFloat32();
    images.push_back(Interpolate(image, 1, std::move(taps), points));
  }
  return call.Return(Stack(images, 0).Cast(given.type()).Reshape(shape));
}

// ONNX's body makes the coordinates with a Range of floats, whose length is at the mercy of rounding.
absl::Status AffineGrid(Call& call) {
  const Array theta = call.input(0).AtLeastFloat32();
  ABSL_ASSIGN_OR_RETURN(const Ints given, ReadInts(call.input(1)));
  if (given.size() != 4 && given.size() != 5) return Invalid("size must have 4 or 5 numbers");
  const Ints sizes = Part(given, 2);
  const int rank = static_cast<int>(sizes.size());
  ABSL_RETURN_IF_ERROR(RequireShape("theta", theta, {given[0], rank, rank + 1}));
  ABSL_RETURN_IF_ERROR(call.engine().Reserve(Join({sizes, {rank + 1}})));
  // The innermost axis comes first, and a 1 for the shift last.
  std::vector<Array> coordinates;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const auto size = static_cast<double>(sizes[axis]);
    const Array doubled = Iota(call.engine(), sizes[axis]).Cast(theta.type()) * 2 + (1 - size);
    const Array line = doubled / std::max(call.Int("align_corners", 0) ? size - 1 : size, 1.0);
    coordinates.push_back(line.Reshape(Replaced(Ints(rank, 1), axis, {sizes[axis]})).Broadcast(sizes));
  }
  coordinates.push_back(Like(theta, 1).Broadcast(sizes));
  const Array points = Stack(coordinates, rank).Reshape({ElementCount(sizes), rank + 1});
  const Array grid = MatMul(points, theta.MoveAxis(1, 2)).Reshape(Join({{given[0]}, sizes, {rank}}));
  return call.Return(grid.Cast(call.input(0).type()));
}

// The taps of [kernel..., places...], moved by `offsets`, which is [kernel..., axes, places...].
Taps DeformedTaps(const Window& window, const Ints& sizes, const std::vector<double>& offsets) {
  const int rank = window.rank();
  const Ints shape = Join({window.kernel, window.places});
  const int64_t places = ElementCount(window.places), points = ElementCount(shape);
  Taps taps;
  std::vector<Taps> axes(rank);
  Ints at(shape.size());
  for (int64_t point = 0; point < points; ++point, Advance(at, shape)) {
    for (int i = 0; i < rank; ++i) {
      const int64_t usual = at[i] * window.dilations[i] + at[rank + i] * window.strides[i] - window.before[i];
      const double offset = offsets[(point / places * rank + i) * places + point % places];
      SetTaps("linear", static_cast<double>(usual) + offset, axes[i]);
    }
    taps.AddProduct(axes, sizes);
  }
  return taps;
}

absl::Status DeformConv(Call& call) {
  const Array x = call.input(0), weights = call.input(1), offsets = call.input(2);
  ABSL_ASSIGN_OR_RETURN(const Window window, FitWindow(call, Part(weights.shape(), 2), x.shape()));
  ABSL_ASSIGN_OR_RETURN(const int64_t groups, GroupsOf(call, x, weights));
  const int64_t batch = x.dim(0), channels = x.dim(1), offset_groups = call.Int("offset_group", 1);
  if (offset_groups < 1 || channels % offset_groups != 0)
    return Invalid("offset_group does not divide ", channels);
  const int64_t kernel = ElementCount(window.kernel), places = ElementCount(window.places);
  const Ints sizes = Part(x.shape(), 2), shape = Join({{batch, weights.dim(0)}, window.places});
  ABSL_RETURN_IF_ERROR(RequireShape("offset", offsets, Join({{batch, -1}, window.places})));
  const Array moves = offsets.Reshape({batch, offset_groups, kernel, window.rank(), places});
  Array y = Like(x, 0).Broadcast(shape);
  if (x.size() > 0 && y.size() > 0) {
    const Array images = x.Reshape({batch, offset_groups, channels / offset_groups, ElementCount(sizes)});
    std::vector<Array> parts;
    for (int64_t i = 0; i < batch * offset_groups; ++i) {
      const int64_t n = i / offset_groups, group = i % offset_groups;
      ABSL_ASSIGN_OR_RETURN(const std::vector<double> moved, ReadDoubles(moves.At(0, n).At(0, group)));
      ABSL_RETURN_IF_ERROR(ReserveTaps(call, kernel * places, 2, window.rank()));
      parts.push_back(
          Interpolate(images.At(0, n).At(0, group), 1, DeformedTaps(window, sizes, moved), kernel * places));
    }
    Array columns = Stack(parts, 0);
    if (call.has_input(4))
      columns = columns * call.input(4).Reshape({batch * offset_groups, 1, kernel * places});
    const int64_t depth = CountOf(weights.shape(), 1);
    y = MatMul(weights.Reshape({groups, weights.dim(0) / groups, depth}),
               columns.Reshape({batch, groups, depth, places}))
            .Reshape(shape);
  }
  return call.Return(call.has_input(3) ? y + AlongChannels(call.input(3), y) : y);
}

}  // namespace

constexpr Kernels kSamplingKernels = {
    {"AffineGrid", AffineGrid, "align_corners"},
    {"DeformConv", DeformConv, "dilations group kernel_shape offset_group pads strides",
     Operator::kInFloat32},
    {"GridSample", GridSample, "align_corners mode padding_mode"},
};

}  // namespace onnxopt::runtime
