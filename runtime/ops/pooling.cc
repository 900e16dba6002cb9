// Poolings, as reductions over the windows of the image.
#include "runtime/ops/operators.h"
#include "runtime/ops/window.h"

namespace onnxopt::runtime {
namespace {

absl::StatusOr<Window> PoolWindow(const Call& call, const Array& x) {
  return FitWindow(call, call.IntList("kernel_shape"), x.shape());
}

Array PaddedWindows(const Array& x, const Window& window, const Array& value) {
  return WindowsOf(PadImage(x, window, value), window, value);
}

// Leaves the kernel's axes in place, with size 1.
Array OverKernel(MapOp op, const Array& windows, const Window& window) {
  return Reduce(op, windows, AxisRange(2, 2 + window.rank()));
}

Array AsImage(const Array& pooled, const Window& window) {
  return pooled.Reshape(Join({Part(pooled.shape(), 0, 2), window.places}));
}

absl::Status MaxPool(Call& call) {
  const Array given = call.input(0), x = given.Cast(WideTypeOf(given.type()));
  ABSL_ASSIGN_OR_RETURN(const Window window, PoolWindow(call, x));
  const Array windows = PaddedWindows(x, window, Lowest(call.engine(), given.type()).Cast(x.type()));
  const Array peaks = OverKernel(MapOp::kMax, windows, window);
  ABSL_RETURN_IF_ERROR(call.Return(AsImage(peaks, window).Cast(given.type())));
  if (!call.wants_output(1)) return absl::OkStatus();

  // A window that lies wholly in the padding has no position, and gives -1.
  const Array positions = Iota(call.engine(), x.size()),
              nowhere = Like(positions, static_cast<double>(x.size()));
  const Array hits = Where(Equal(windows, peaks) | IsNan(windows),
                           PaddedWindows(positions.Reshape(x.shape()), window, nowhere), nowhere);
  ABSL_ASSIGN_OR_RETURN(Ints first, ReadInts(OverKernel(MapOp::kMin, hits, window)));
  Array numbering = positions;
  if (call.Int("storage_order", 0)) {
    Ints reversed = AxisRange(0, x.rank()), shape = x.shape();
    std::reverse(reversed.begin() + 2, reversed.end());
    std::reverse(shape.begin() + 2, shape.end());
    numbering = positions.Reshape(shape).Transpose(reversed).Flatten();
  }
  return call.Return(Gather(Pad(numbering, {0}, {1}, Like(positions, -1)), 0, std::move(first),
                            AsImage(peaks, window).shape()));
}

absl::Status AveragePool(Call& call) {
  const Array x = call.input(0), zero = Like(x, 0), one = Like(x, 1);
  ABSL_ASSIGN_OR_RETURN(const Window window, PoolWindow(call, x));
  const Array counted = PadImage(one.Broadcast(Join({{1, 1}, Part(x.shape(), 2)})), window,
                                 call.Int("count_include_pad", 0) ? one : zero);
  // As in ONNX Runtime, what a window has beyond an image that is too small counts as padding before
  // opset 19.
  const bool overhang_counts =
      call.Int("count_include_pad", 0) && !call.Int("ceil_mode", 0) && call.opset() < 19;
  const Array counts =
      OverKernel(MapOp::kAdd, WindowsOf(counted, window, overhang_counts ? one : zero), window);
  const Array sums = OverKernel(MapOp::kAdd, PaddedWindows(x, window, zero), window);
  return call.Return(AsImage(sums / Max(counts, one), window));
}

absl::Status LpPool(Call& call) {
  const Array x = call.input(0);
  ABSL_ASSIGN_OR_RETURN(const Window window, PoolWindow(call, x));
  const auto p = static_cast<double>(call.Int("p", 2));
  const Array sums = OverKernel(MapOp::kAdd, PaddedWindows(Pow(Abs(x), p), window, Like(x, 0)), window);
  return call.Return(AsImage(Pow(sums, 1 / p), window));
}

absl::Status GlobalAveragePool(Call& call) {
  const Array x = call.input(0);
  return call.Return(Mean(x, AxisRange(2, x.rank())));
}

absl::Status GlobalMaxPool(Call& call) {
  const Array x = call.input(0);
  return call.Return(Reduce(MapOp::kMax, x, AxisRange(2, x.rank())));
}

absl::Status GlobalLpPool(Call& call) {
  const Array x = call.input(0);
  const auto p = static_cast<double>(call.Int("p", 2));
  return call.Return(Pow(Sum(Pow(Abs(x), p), AxisRange(2, x.rank())), 1 / p));
}

// As in ONNX's own test, the indices count in the shape that the attributes imply, and output_shape pads
// that.
absl::Status MaxUnpool(Call& call) {
  const Array x = call.input(0);
  ABSL_ASSIGN_OR_RETURN(const Window window, ReadWindow(call, call.IntList("kernel_shape"), x.shape()));
  ABSL_RETURN_IF_ERROR(RequireShape("the indices", call.input(1), x.shape()));
  ABSL_ASSIGN_OR_RETURN(Ints positions, ReadInts(call.input(1)));
  ABSL_ASSIGN_OR_RETURN(const std::optional<Ints> wanted, call.IntsInput(2));
  Ints shape = x.shape();
  for (int i = 0; i < window.rank(); ++i) {
    const int64_t spread = CheckedMul(shape[i + 2], window.strides[i]);
    if (spread < 0) return Invalid("the size of the output overflows");
    shape[i + 2] =
        CheckedAdd(spread, window.kernel[i] - window.strides[i] - window.before[i] - window.after[i]);
  }
  const Array zero = Like(x, 0);
  const Array y = ScatterRows(zero.Broadcast(shape).Flatten(), std::move(positions), x, std::nullopt);
  Ints added = wanted.value_or(shape);
  if (added.size() != shape.size()) return Invalid("output_shape must have ", shape.size(), " sizes");
  for (size_t i = 0; i < shape.size(); ++i) added[i] = CheckedAdd(added[i], CheckedMul(shape[i], -1));
  return call.Return(Pad(y.Reshape(shape), Ints(shape.size()), added, zero));
}

}  // namespace

constexpr Kernels kPoolingKernels = {
    {"AveragePool", AveragePool, "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides",
     Operator::kInFloat32},
    {"GlobalAveragePool", GlobalAveragePool},
    {"GlobalLpPool", GlobalLpPool, "p", Operator::kInFloat32},
    {"GlobalMaxPool", GlobalMaxPool},
    {"LpPool", LpPool, "auto_pad ceil_mode dilations kernel_shape p pads strides", Operator::kInFloat32},
    {"MaxPool", MaxPool, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"},
    {"MaxUnpool", MaxUnpool, "kernel_shape pads strides"},
};

}  // namespace onnxopt::runtime
