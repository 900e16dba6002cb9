// Convolutions, as matrix products over the windows of the image.
#include "runtime/ops/convolution.h"

#include "runtime/ops/operators.h"
#include "runtime/ops/window.h"

namespace onnxopt::runtime {
namespace {

absl::Status ReturnWithBias(Call& call, const Array& y) {
  if (!call.has_input(2)) return call.Return(y);
  ABSL_RETURN_IF_ERROR(RequireShape("the bias", call.input(2), {y.dim(1)}));
  return call.Return(y + AlongChannels(call.input(2), y));
}

// With one input channel in each group, the products are too thin for BLAS.
Array ConvolveEachChannel(const Array& windows, const Array& weights, const Window& window) {
  const int rank = window.rank();
  const int64_t channels = windows.dim(1);
  // Both become [batch, channels, filters of a channel, places..., kernel...].
  const Array x =
      windows.Transpose(Join({{0, 1}, AxisRange(2 + rank, 2 + 2 * rank), AxisRange(2, 2 + rank)}));
  const Array w =
      weights.Reshape(Join({{channels, weights.dim(0) / channels}, Ints(rank, 1), window.kernel}));
  return Contract(x.Unsqueeze(2), AsFactor(w), 3 + rank);
}

// Gives [batch, groups, filters of a group, places]. The windows are copied a band of places at a time.
Array ConvolveGroups(const Array& windows, const Array& weights, const Window& window, int64_t groups) {
  constexpr int64_t kBandElements = 1 << 24;
  const int64_t depth = CountOf(weights.shape(), 1), height = window.places[0];
  const Array filters = weights.Reshape({groups, weights.dim(0) / groups, depth});
  const int64_t band_height = CeilDiv(height, CeilDiv(windows.size(), kBandElements));
  std::vector<Array> bands;
  for (int64_t top = 0; top < height && windows.ok(); top += band_height) {
    const int64_t rows = std::min(band_height, height - top);
    const Array band = windows.Slice(2 + window.rank(), top, rows);
    bands.push_back(
        MatMul(filters, band.Reshape({band.dim(0), groups, depth, rows * CountOf(window.places, 1)})));
  }
  return windows.ok() ? Concat(bands, 3) : Array(windows.engine());
}

absl::Status Conv(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Array y, Convolve(call, call.input(0), call.input(1)));
  return ReturnWithBias(call, y);
}

absl::Status ConvTranspose(Call& call) {
  const Array x = call.input(0), weights = call.input(1);
  ABSL_ASSIGN_OR_RETURN(Window window, ReadWindow(call, Part(weights.shape(), 2), x.shape()));
  const int rank = window.rank();
  const int64_t groups = call.Int("group", 1), batch = x.dim(0), channels = x.dim(1);
  if (groups < 1 || channels % groups != 0 || weights.dim(0) != channels) {
    return Invalid("weights ", Describe(weights), " do not fit ", Describe(x), " in ", groups, " groups");
  }
  ABSL_ASSIGN_OR_RETURN(const Ints extra, SpatialAttribute(call, "output_padding", rank, 0));
  Ints wanted = call.IntList("output_shape");
  if (wanted.size() == rank + 2) wanted = Part(wanted, 2);
  if (!wanted.empty() && wanted.size() != rank) return Invalid("output_shape must have ", rank, " sizes");
  const std::string_view auto_pad = AutoPad(call);
  window.places = Part(x.shape(), 2);
  Ints sizes(rank);
  for (int i = 0; i < rank; ++i) {
    const int64_t spread = CheckedMul(window.places[i], window.strides[i]);
    if (spread < 0 || spread > INT64_MAX / 4) return Invalid("the size of the output overflows");
    const int64_t whole = spread - window.strides[i] + window.extent(i) + extra[i];
    sizes[i] = whole - window.before[i] - window.after[i];
    if (wanted.empty() && !auto_pad.starts_with("SAME")) continue;
    sizes[i] = wanted.empty() ? std::min(spread, whole) : wanted[i];
    const int64_t total = whole - std::clamp<int64_t>(sizes[i], 0, std::max<int64_t>(whole, 0));
    window.before[i] = (total + (auto_pad != "SAME_UPPER")) / 2;
  }
  const Array filters = weights.Reshape({groups, channels / groups, CountOf(weights.shape(), 1)});
  const int64_t pixels = ElementCount(window.places);
  const Array columns = MatMul(filters.MoveAxis(1, 2), x.Reshape({batch, groups, channels / groups, pixels}));
  const Ints by_channel = {batch, CheckedMul(groups, weights.dim(1)),
                           CheckedMul(ElementCount(window.kernel), pixels)};
  return ReturnWithBias(call, SumOfWindows(columns.Reshape(by_channel), window, sizes));
}

absl::Status Col2Im(Call& call) {
  const Array x = call.input(0);
  ABSL_ASSIGN_OR_RETURN(const Ints sizes, ReadInts(call.input(1)));
  ABSL_ASSIGN_OR_RETURN(const Ints block, ReadInts(call.input(2)));
  ABSL_ASSIGN_OR_RETURN(const Window window, FitWindow(call, block, Join({{1, 1}, sizes})));
  ABSL_RETURN_IF_ERROR(call.engine().Reserve(Join({block, window.places}), 0));
  const int64_t taps = ElementCount(block), places = ElementCount(window.places), channels = x.dim(1) / taps;
  ABSL_RETURN_IF_ERROR(RequireShape("the input", x, {-1, channels * taps, places}));
  return call.Return(SumOfWindows(x.Reshape({x.dim(0), channels, taps * places}), window, sizes));
}

}  // namespace

absl::StatusOr<int64_t> GroupsOf(const Call& call, const Array& x, const Array& weights) {
  const int64_t groups = call.Int("group", 1);
  if (groups >= 1 && weights.dim(0) % groups == 0 && CheckedMul(weights.dim(1), groups) == x.dim(1))
    return groups;
  return Invalid("weights ", Describe(weights), " do not fit ", Describe(x), " in ", groups, " groups");
}

Array AlongChannels(const Array& values, const Array& image) {
  const Array shaped = values.Reshape(Join({{values.size()}, Ints(std::max(image.rank() - 2, 0), 1)}));
  return shaped.Broadcast(Replaced(shaped.shape(), 0, {image.dim(1)}));
}

absl::StatusOr<Array> Convolve(const Call& call, const Array& x, const Array& weights) {
  ABSL_ASSIGN_OR_RETURN(const Window window, FitWindow(call, Part(weights.shape(), 2), x.shape()));
  ABSL_ASSIGN_OR_RETURN(const int64_t groups, GroupsOf(call, x, weights));
  const Ints shape = Join({{x.dim(0), weights.dim(0)}, window.places});
  const Array zero = Like(x, 0), windows = WindowsOf(PadImage(AsFactor(x), window, zero), window, zero);
  if (windows.size() == 0) return zero.Broadcast(shape);
  if (groups > 1 && weights.dim(1) == 1) return ConvolveEachChannel(windows, weights, window).Reshape(shape);
  return ConvolveGroups(windows, weights, window, groups).Reshape(shape);
}

constexpr Kernels kConvolutionKernels = {
    {"Col2Im", Col2Im, "dilations pads strides", Operator::kInFloat32},
    {"Conv", Conv, kConvAttributes, Operator::kInFloat32},
    {"ConvTranspose", ConvTranspose,
     "auto_pad dilations group kernel_shape output_padding output_shape pads strides", Operator::kInFloat32},
};

}  // namespace onnxopt::runtime
