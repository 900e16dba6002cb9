// Resize and Upsample, one axis at a time.
#include <cmath>

#include "graph/node_arguments.h"
#include "runtime/ops/interpolation.h"
#include "runtime/ops/operators.h"

namespace onnxopt::runtime {
namespace {

struct Axis {
  int index;
  int64_t old_size, size = 0;
  // The new size before it is rounded, and its ratio to the old.
  double length = 0, scale = 0;
  // The region of tf_crop_and_resize.
  double start = 0, end = 1;
};

struct Method {
  explicit Method(const Call& call)
      : mode(call.Choice("mode", {"nearest", "linear", "cubic", "bilinear"})),
        transformation(
            call.Choice("coordinate_transformation_mode",
                        {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                         "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
        rounding(call.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
        cubic_coefficient(call.Float("cubic_coeff_a", -0.75)),
        antialias(call.Int("antialias", 0)),
        exclude_outside(call.Int("exclude_outside", 0)) {
    if (call.opset() < 11) transformation = "asymmetric", rounding = "";
  }

  bool crops() const { return transformation == "tf_crop_and_resize"; }

  // Where a new pixel lies in the old image.
  double Source(const Axis& axis, double x) const {
    const auto last = static_cast<double>(axis.old_size - 1);
    // A scale such as 1/3 is not exact in float. Rounding the quotient puts it back on the pixel that was
    // meant.
    const auto unscaled = [&](double place) -> double {
      return mode == "nearest" && last < 0x1p22 ? static_cast<float>(place / axis.scale) : place / axis.scale;
    };
    if (transformation == "asymmetric") return unscaled(x);
    if (transformation == "tf_half_pixel_for_nn") return unscaled(x + 0.5);
    if (transformation == "align_corners") return axis.size > 1 ? x * last / (axis.length - 1) : 0;
    if (crops()) {
      if (axis.size == 1) return (axis.start + axis.end) / 2 * last;
      return axis.start * last + x * (axis.end - axis.start) * last / (axis.length - 1);
    }
    if (transformation == "pytorch_half_pixel" && axis.size == 1) return 0;
    const double lost = 1 - static_cast<double>(axis.size) / axis.length;
    return unscaled(x + 0.5) - 0.5 + (transformation == "half_pixel_symmetric" ? (last + 1) / 2 * lost : 0);
  }

  int64_t Nearest(const Axis& axis, double x) const {
    // Before opset 11 the rounding is not specified; this is what ONNX Runtime does.
    if (rounding == "ceil" || (rounding.empty() && axis.scale < 1)) return -PixelBelow(-x);
    if (rounding == "round_prefer_floor") return -PixelBelow(0.5 - x);
    return PixelBelow(rounding == "round_prefer_ceil" ? x + 0.5 : x);
  }

  double Squeeze(const Axis& axis) const { return antialias ? std::min(axis.scale, 1.0) : 1; }
  // How many pixels count on each side of a point.
  int64_t Reach(const Axis& axis) const { return -PixelBelow((mode == "cubic" ? -2 : -1) / Squeeze(axis)); }

  void AddTaps(const Axis& axis, double x, Taps& taps) const {
    const int64_t reach = Reach(axis), below = PixelBelow(x);
    const double squeeze = Squeeze(axis);
    const bool cubic = mode == "cubic";
    double total = 0;
    for (int64_t pixel = below - reach + 1; pixel <= below + reach; ++pixel) {
      const int64_t inside = std::clamp<int64_t>(pixel, 0, axis.old_size - 1);
      const double distance = (static_cast<double>(pixel) - x) * squeeze;
      const double weight = cubic ? CubicWeight(distance, cubic_coefficient) : LinearWeight(distance);
      taps.Add(inside, exclude_outside && inside != pixel ? 0 : weight);
      total += taps.weights.back();
    }
    for (double& weight : std::span(taps.weights).last(2 * reach)) weight = total == 0 ? 0 : weight / total;
  }

  std::string_view mode, transformation, rounding;
  double cubic_coefficient;
  bool antialias, exclude_outside;
};

// Empty where it is left out.
absl::StatusOr<std::vector<double>> NumbersOf(const Call& call, size_t index) {
  return call.has_input(index) ? ReadParameters(call.input(index)) : std::vector<double>();
}

void FitToSizes(const Call& call, const std::vector<double>& sizes, std::vector<Axis>& axes) {
  for (size_t i = 0; i < axes.size(); ++i) {
    axes[i].length = sizes[i];
    axes[i].scale = sizes[i] / static_cast<double>(axes[i].old_size);
  }
  const std::string_view policy =
      call.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != "stretch") {
    const auto [least, most] = std::ranges::minmax(axes, {}, &Axis::scale);
    for (Axis& axis : axes) {
      axis.scale = policy == "not_larger" ? least.scale : most.scale;
      axis.length = axis.scale * static_cast<double>(axis.old_size);
    }
  }
  for (Axis& axis : axes) axis.size = PixelBelow(axis.length + 0.5);
}

absl::StatusOr<std::vector<Axis>> AxesOf(const Call& call, const Method& method, const Array& x) {
  ABSL_ASSIGN_OR_RETURN(const Ints indices,
                        NormalizeAxes(call.IntList("axes", AxisRange(0, x.rank())), x.rank()));
  ABSL_ASSIGN_OR_RETURN(std::vector<double> scales, NumbersOf(call, call.opset() < 11 ? 1 : 2));
  for (float scale : call.FloatList("scales")) scales.push_back(scale);
  ABSL_ASSIGN_OR_RETURN(const std::vector<double> sizes, NumbersOf(call, 3));
  ABSL_ASSIGN_OR_RETURN(const std::vector<double> region,
                        method.crops() ? NumbersOf(call, 1) : std::vector<double>());
  const size_t count = indices.size();
  if (scales.empty() == sizes.empty() || scales.size() + sizes.size() != count) {
    return Invalid("it needs either ", count, " scales or ", count, " sizes");
  }
  if (method.crops() && region.size() != 2 * count) return Invalid("roi must have ", 2 * count, " numbers");
  std::vector<Axis> axes;
  for (size_t i = 0; i < count; ++i) {
    Axis& axis = axes.emplace_back(static_cast<int>(indices[i]), x.shape()[indices[i]]);
    if (method.crops()) axis.start = region[i], axis.end = region[count + i];
    if (scales.empty()) continue;
    if (!(scales[i] > 0)) return Invalid("scale ", scales[i], " is not positive");
    // In float at every precision, or the size would depend on it.
    axis.scale = static_cast<float>(scales[i]);
    axis.length = axis.scale * static_cast<double>(axis.old_size);
    if (axis.length < 0x1p24) axis.length = static_cast<float>(axis.length);
    axis.size = PixelBelow(axis.length);
  }
  if (!sizes.empty()) FitToSizes(call, sizes, axes);
  // Shrinking first keeps the steps between small.
  std::ranges::stable_partition(axes, [](const Axis& axis) { return axis.size < axis.old_size; });
  return axes;
}

absl::Status Resize(Call& call) {
  const Method method(call);
  const Array x = call.input(0);
  ABSL_ASSIGN_OR_RETURN(const std::vector<Axis> axes, AxesOf(call, method, x));
  const bool nearest = method.mode == "nearest", rounds = !nearest && !IsFloat(x.type());
  Array y = x;
  if (!nearest) y = rounds ? x.Cast(DataType::kDouble) : x.AtLeastFloat32();
  Array outside = Scalar(call.engine(), DataType::kBool, 0);
  for (const Axis& axis : axes) {
    const bool stays = axis.size == axis.old_size && axis.scale == 1 && axis.start == 0 && axis.end == 1;
    if (stays) continue;
    if (axis.old_size == 0 && axis.size != 0) return Invalid("cannot enlarge the empty axis ", axis.index);
    ABSL_RETURN_IF_ERROR(
        call.engine().Reserve({axis.size, nearest || axis.size == 0 ? 1 : 4 * method.Reach(axis)}, 16));
    Taps taps;
    Ints beyond;
    for (int64_t i = 0; i < axis.size; ++i) {
      const double source = method.Source(axis, static_cast<double>(i));
      beyond.push_back(source < 0 || source > static_cast<double>(axis.old_size - 1));
      if (nearest) {
        taps.Add(std::clamp<int64_t>(method.Nearest(axis, source), 0, axis.old_size - 1), 1);
      } else {
        method.AddTaps(axis, source, taps);
      }
    }
    y = nearest ? Gather(y, axis.index, std::move(taps.pixels), {axis.size})
                : Interpolate(y, axis.index, std::move(taps), axis.size);
    if (!method.crops()) continue;
    const Ints shape = Replaced(Ints(x.rank(), 1), axis.index, {axis.size});
    outside = outside | FromHost(call.engine(), shape, std::move(beyond)).Cast(DataType::kBool);
  }
  if (method.crops()) y = Where(outside, Like(y, call.Float("extrapolation_value", 0)), y);
  if (rounds) {
    y = Max(Map(MapOp::kRound, y), Lowest(call.engine(), x.type()).Cast(y.type()));
    y = Min(y, Highest(call.engine(), x.type()).Cast(y.type()));
  }
  return call.Return(y.Cast(x.type()));
}

}  // namespace

constexpr Kernels kResizeKernels = {
    {"Resize", Resize,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode"},
    {"Upsample", Resize, "mode scales"},
};

}  // namespace onnxopt::runtime
