// Fourier transforms, as matrix products in double, and the mel filters.
#include <cmath>
#include <numbers>

#include "graph/node_arguments.h"
#include "runtime/ops/operators.h"

namespace onnxopt::runtime {
namespace {

struct Transform {
  int64_t length;
  bool inverse, onesided;

  int64_t half() const { return length / 2 + 1; }
  // The inverse of a one-sided spectrum is real.
  bool gives_reals() const { return inverse && onesided; }
};

// The matrix that takes [samples, parts] to `count` results from `first` on, each with its parts.
Array FourierMatrix(Engine& engine, const Transform& transform, int64_t samples, int64_t parts, int64_t first,
                    int64_t count) {
  const int64_t result_parts = transform.gives_reals() ? 1 : 2, n = transform.length;
  if (!engine.Reserve({samples, parts, count, result_parts}, 16).ok()) return Array(engine);
  std::vector<double> matrix(samples * parts * count * result_parts);
  for (int64_t j = 0; j < samples; ++j) {
    // A bin of a one-sided spectrum also stands for its mirror image.
    const double copies = transform.gives_reals() && j != 0 && 2 * j != n ? 2 : 1;
    const double scale = transform.inverse ? copies / static_cast<double>(n) : 1;
    for (int64_t k = 0; k < count; ++k) {
      const double turns = static_cast<double>(j * (first + k) % n) / static_cast<double>(n);
      const double angle = (transform.inverse ? 2 : -2) * std::numbers::pi * turns;
      const double cosine = std::cos(angle), sine = std::sin(angle),
                   rotation[2][2] = {{cosine, sine}, {-sine, cosine}};
      for (int64_t from = 0; from < parts; ++from) {
        for (int64_t to = 0; to < result_parts; ++to) {
          matrix[((j * parts + from) * count + k) * result_parts + to] = scale * rotation[from][to];
        }
      }
    }
  }
  return FromHost(engine, {samples * parts, count * result_parts}, std::move(matrix));
}

// Along the last axis but one. The last holds the real part, and perhaps the imaginary one.
absl::StatusOr<Array> Fourier(const Array& x, const Transform& transform) {
  const int64_t parts = x.dim(-1);
  if (parts != 1 && parts != 2) return Invalid("the last axis of ", Describe(x), " must have size 1 or 2");
  if (transform.length < 1 || transform.length > INT32_MAX)
    return Invalid("length ", transform.length, " is out of range");
  const int64_t samples = std::min(x.dim(-2), transform.gives_reals() ? transform.half() : transform.length);
  const int64_t results = transform.onesided && !transform.inverse ? transform.half() : transform.length;
  const Ints batch = Part(x.shape(), 0, x.rank() - 2);
  const Array rows =
      x.Slice(-2, 0, samples).Cast(DataType::kDouble).Reshape({ElementCount(batch), samples * parts});
  // The whole matrix would take memory by the square of the length.
  const int64_t band = CeilDiv(1 << 20, samples + 1);
  std::vector<Array> bands;
  for (int64_t first = 0; first == 0 || (first < results && x.ok()); first += band) {
    bands.push_back(MatMul(
        rows, FourierMatrix(x.engine(), transform, samples, parts, first, std::min(band, results - first))));
  }
  return Concat(bands, 1).Reshape(Join({batch, {results, transform.gives_reals() ? 1 : 2}})).Cast(x.type());
}

absl::Status Dft(Call& call) {
  const Array x = call.input(0);
  ABSL_ASSIGN_OR_RETURN(const int64_t given, call.IntInput(2, call.Int("axis", call.opset() < 20 ? 1 : -2)));
  ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(given, x.rank()));
  if (axis == x.rank() - 1)
    return Invalid("the last axis holds the parts of a number, and cannot be transformed");
  Transform transform{x.dim(axis), call.Int("inverse", 0) != 0, call.Int("onesided", 0) != 0};
  if (transform.gives_reals()) transform.length = 2 * (transform.length - 1);
  ABSL_ASSIGN_OR_RETURN(transform.length, call.IntInput(1, transform.length));
  ABSL_ASSIGN_OR_RETURN(const Array y, Fourier(x.MoveAxis(axis, -2), transform));
  return call.Return(y.MoveAxis(-2, axis));
}

absl::Status Stft(Call& call) {
  // Exporters leave out the last axis of a real signal.
  const Array given = call.input(0), signal = given.rank() == 2 ? given.Unsqueeze(2) : given;
  ABSL_RETURN_IF_ERROR(RequireShape("the signal", signal, {-1, -1, -1}));
  const int64_t samples = signal.dim(1), parts = signal.dim(2);
  ABSL_ASSIGN_OR_RETURN(const int64_t step, ReadInt(call.input(1)));
  ABSL_ASSIGN_OR_RETURN(const int64_t length,
                        call.IntInput(3, call.has_input(2) ? call.input(2).size() : samples));
  if (step < 1 || length < 1 || length > samples) {
    return Invalid("frames of ", length, " at steps of ", step, " do not fit ", Describe(signal));
  }
  Array frames = signal.Strided({signal.dim(0), (samples - length) / step + 1, length, parts},
                                {samples * parts, std::min(step, samples) * parts, parts, 1});
  if (call.has_input(2)) frames = frames * call.input(2).Reshape({length, 1});
  ABSL_ASSIGN_OR_RETURN(const Array y, Fourier(frames, {length, false, call.Int("onesided", 1) != 0}));
  return call.Return(y);
}

absl::Status MelWeightMatrix(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const int64_t filters, ReadInt(call.input(0)));
  ABSL_ASSIGN_OR_RETURN(const int64_t length, ReadInt(call.input(1)));
  ABSL_ASSIGN_OR_RETURN(const double rate, ReadDouble(call.input(2)));
  ABSL_ASSIGN_OR_RETURN(const double lowest, ReadDouble(call.input(3)));
  ABSL_ASSIGN_OR_RETURN(const double highest, ReadDouble(call.input(4)));
  if (length < 0 || !(rate > 0)) return Invalid("dft_length or sample_rate is out of range");
  const int64_t bins = length / 2 + 1;
  ABSL_RETURN_IF_ERROR(call.engine().Reserve({bins, filters}, 16));
  // The bin of the i-th corner of the triangles. The corners are evenly spaced in mel, which is logarithmic.
  const auto corner = [&](int64_t i) {
    const double share = static_cast<double>(i) / static_cast<double>(filters + 2);
    const double hertz = (700 + lowest) * std::pow((700 + highest) / (700 + lowest), share) - 700;
    return std::floor((static_cast<double>(length) + 1) * hertz / rate);
  };
  std::vector<double> weights(bins * filters);
  for (int64_t filter = 0; filter < filters; ++filter) {
    const double left = corner(filter), peak = corner(filter + 1), right = corner(filter + 2);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const auto x = static_cast<double>(bin);
      const double foot = x < peak ? left : right;
      if (x > left && x < right) weights[bin * filters + filter] = (x - foot) / (peak - foot);
      if (x == peak) weights[bin * filters + filter] = 1;
    }
  }
  call.engine().NoteHostWork();
  const Array matrix = FromHost(call.engine(), {bins, filters}, std::move(weights));
  return call.Return(matrix.Cast(call.TypeAttribute("output_datatype", DataType::kFloat)));
}

}  // namespace

constexpr Kernels kSignalKernels = {
    {"DFT", Dft, "axis inverse onesided"},
    {"MelWeightMatrix", MelWeightMatrix, "output_datatype"},
    {"STFT", Stft, "onesided", Operator::kInFloat32},
};

}  // namespace onnxopt::runtime
