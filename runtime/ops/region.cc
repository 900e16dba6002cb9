// Operators on boxes and regions of interest.
#include <cmath>

#include "runtime/ops/interpolation.h"
#include "runtime/ops/operators.h"

namespace onnxopt::runtime {
namespace {

// One axis of a region of RoiAlign, cut into bins that are each sampled at evenly spaced points.
struct Bins {
  double start, bin_length;
  int64_t samples, image_size;

  void SetTaps(int64_t bin, int64_t sample, Taps& taps) const {
    const double share = (static_cast<double>(sample) + 0.5) / static_cast<double>(samples);
    const double x = start + (static_cast<double>(bin) + share) * bin_length;
    const auto size = static_cast<double>(image_size);
    // Up to a pixel outside the image counts as its edge.
    const bool counts = x >= -1 && x <= size && image_size > 0;
    const double inside = counts ? std::clamp(x, 0.0, size - 1) : 0, fraction = inside - std::floor(inside);
    const int64_t below = PixelBelow(inside);
    taps.Clear();
    taps.Add(counts ? below : Taps::kOutside, 1 - fraction);
    taps.Add(counts ? std::min(below + 1, image_size - 1) : Taps::kOutside, fraction);
  }
};

absl::Status RoiAlign(Call& call) {
  const Array x = call.input(0), rois = call.input(1);
  ABSL_RETURN_IF_ERROR(RequireShape("X", x, {-1, -1, -1, -1}));
  ABSL_RETURN_IF_ERROR(RequireShape("rois", rois, {-1, 4}));
  ABSL_RETURN_IF_ERROR(RequireShape("batch_indices", call.input(2), {rois.dim(0)}));
  ABSL_ASSIGN_OR_RETURN(const std::vector<double> corners,
                        ReadDoubles(rois * call.Float("spatial_scale", 1)));
  ABSL_ASSIGN_OR_RETURN(const Ints images, ReadInts(call.input(2)));
  const bool averages = call.Choice("mode", {"avg", "max"}) == "avg";
  const bool half_pixel =
      call.Choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel" &&
      call.opset() >= 16;
  const Ints sizes = Part(x.shape(), 2), bins = {call.Int("output_height", 1), call.Int("output_width", 1)};
  if (std::min(bins[0], bins[1]) < 1) return Invalid("the output's height and width must be positive");
  const Ints shape = Join({{rois.dim(0), x.dim(1)}, bins});
  if (images.empty()) return call.Return(Like(x, 0).Broadcast(shape));

  std::vector<Array> pooled;
  for (size_t roi = 0; roi < images.size(); ++roi) {
    Bins along[2];
    for (int i = 0; i < 2; ++i) {
      const double start = corners[4 * roi + 1 - i], length = corners[4 * roi + 3 - i] - start;
      const double bin_length = (half_pixel ? length : std::max(length, 1.0)) / static_cast<double>(bins[i]);
      const int64_t ratio = call.Int("sampling_ratio", 0);
      along[i] = {half_pixel ? start - 0.5 : start, bin_length,
                  ratio > 0 ? ratio : std::max<int64_t>(-PixelBelow(-bin_length), 0), sizes[i]};
    }
    const Ints grid = Join({bins, {along[0].samples, along[1].samples}});
    ABSL_RETURN_IF_ERROR(call.engine().Reserve(Join({grid, {8}}), 16));
    Taps taps, axes[2];
    Ints at(4);
    for (int64_t left = ElementCount(grid); left > 0; --left, Advance(at, grid)) {
      for (int i = 0; i < 2; ++i) along[i].SetTaps(at[i], at[2 + i], axes[i]);
      taps.AddProduct(axes, sizes);
    }
    const Array image = x.At(0, images[roi]).Reshape({x.dim(1), ElementCount(sizes)});
    const Array mixed =
        Interpolate(image, 1, std::move(taps), ElementCount(bins), averages ? MapOp::kAdd : MapOp::kMax);
    pooled.push_back(averages ? mixed / std::max(static_cast<double>(CountOf(grid, 2)), 1.0) : mixed);
  }
  return call.Return(Stack(pooled, 0).Reshape(shape));
}

absl::Status MaxRoiPool(Call& call) {
  const Array x = call.input(0), rois = call.input(1);
  ABSL_RETURN_IF_ERROR(RequireShape("X", x, {-1, -1, -1, -1}));
  ABSL_RETURN_IF_ERROR(RequireShape("rois", rois, {-1, 5}));
  const Ints bins = call.IntList("pooled_shape"), grid = Join({{rois.dim(0)}, bins});
  if (bins.size() != 2 || std::min(bins[0], bins[1]) < 1)
    return Invalid("pooled_shape needs two positive sizes");
  ABSL_RETURN_IF_ERROR(call.engine().Reserve(Join({grid, {16}}), 64));
  ABSL_ASSIGN_OR_RETURN(const std::vector<double> numbers, ReadDoubles(rois));
  const Array zeros = Like(x, 0).Broadcast({x.dim(1)});
  std::vector<Array> peaks;
  Ints at(3);
  for (int64_t left = ElementCount(grid); left > 0 && call.ok(); --left, Advance(at, grid)) {
    const double* roi = &numbers[5 * at[0]];
    const auto pixel = [&](int index) { return std::round(roi[index] * call.Float("spatial_scale", 1)); };
    Array part = x.At(0, PixelBelow(roi[0]));
    for (int i = 0; i < 2; ++i) {
      const double start = pixel(2 - i), length = std::max(pixel(4 - i) - start + 1, 1.0);
      const auto edge = [&](int64_t bin) {
        return start + static_cast<double>(bin) * length / static_cast<double>(bins[i]);
      };
      const int64_t from = std::clamp<int64_t>(PixelBelow(edge(at[i + 1])), 0, x.dim(i + 2));
      const int64_t to = std::clamp<int64_t>(-PixelBelow(-edge(at[i + 1] + 1)), from, x.dim(i + 2));
      part = part.Slice(i + 1, from, to - from);
    }
    peaks.push_back(part.size() == 0 ? zeros : Reduce(MapOp::kMax, part, {1, 2}).Flatten());
  }
  const Ints shape = Join({grid, {x.dim(1)}});
  return call.Return(
      (peaks.empty() ? zeros.Broadcast(shape) : Stack(peaks, 0).Reshape(shape)).MoveAxis(3, 1));
}

// In float at every precision: a comparison with a float threshold must not depend on it.
struct Box {
  float low[2], high[2];

  Box(const double* numbers, bool centred) {
    for (int i = 0; i < 2; ++i) {
      const auto a = static_cast<float>(numbers[i]), b = static_cast<float>(numbers[i + 2]);
      low[i] = centred ? a - b / 2 : std::min(a, b);
      high[i] = centred ? a + b / 2 : std::max(a, b);
    }
  }

  float Area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
  float IntersectionOverUnion(const Box& other) const {
    float shared = 1;
    for (int i = 0; i < 2; ++i) {
      shared *= std::max(std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]), 0.0f);
    }
    return shared > 0 ? shared / (Area() + other.Area() - shared) : 0;
  }
};

absl::Status NonMaxSuppression(Call& call) {
  const Array boxes = call.input(0), scores = call.input(1);
  const int64_t count = boxes.dim(1), classes = scores.dim(1);
  ABSL_RETURN_IF_ERROR(RequireShape("boxes", boxes, {-1, -1, 4}));
  ABSL_RETURN_IF_ERROR(RequireShape("scores", scores, {boxes.dim(0), -1, count}));
  ABSL_ASSIGN_OR_RETURN(const int64_t most, call.IntInput(2, 0));
  ABSL_ASSIGN_OR_RETURN(const double most_overlap, ReadDouble(call.InputOr(3, DataType::kDouble, 0)));
  ABSL_ASSIGN_OR_RETURN(const double least_score, ReadDouble(call.InputOr(4, DataType::kDouble, -INFINITY)));
  ABSL_ASSIGN_OR_RETURN(const std::vector<double> corners, ReadDoubles(boxes));
  ABSL_ASSIGN_OR_RETURN(const std::vector<double> all_scores, ReadDoubles(scores));
  const bool centred = call.Int("center_point_box", 0);
  Ints selected;
  for (int64_t row = 0; row * count < scores.size(); ++row) {
    const double* score = &all_scores[row * count];
    Ints order;
    for (int64_t i = 0; i < count; ++i) {
      if (score[i] > least_score) order.push_back(i);
    }
    std::ranges::stable_sort(order, [score](int64_t a, int64_t b) { return score[a] > score[b]; });
    std::vector<Box> kept;
    for (int64_t i : order) {
      if (std::ssize(kept) >= most || !call.engine().Charge(8.0 * static_cast<double>(kept.size()))) break;
      const Box box(&corners[4 * (row / classes * count + i)], centred);
      const auto hides = [&](const Box& better) { return better.IntersectionOverUnion(box) > most_overlap; };
      if (std::ranges::any_of(kept, hides)) continue;
      kept.push_back(box);
      selected.insert(selected.end(), {row / classes, row % classes, i});
    }
  }
  return call.Return(FromHost(call.engine(), {std::ssize(selected) / 3, 3}, selected));
}

}  // namespace

constexpr Kernels kRegionKernels = {
    {"MaxRoiPool", MaxRoiPool, "pooled_shape spatial_scale"},
    {"NonMaxSuppression", NonMaxSuppression, "center_point_box"},
    {"RoiAlign", RoiAlign,
     "coordinate_transformation_mode mode output_height output_width sampling_ratio spatial_scale",
     Operator::kInFloat32},
};

}  // namespace onnxopt::runtime
