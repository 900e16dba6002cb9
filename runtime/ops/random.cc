// Random operators. They draw doubles on the host, so every precision and backend sees the same numbers.
#include <cmath>
#include <numbers>
#include <random>

#include "runtime/ops/operators.h"

namespace onnxopt::runtime {
namespace {

// In [0, 1). The standard fixes this generator's output, but not that of its distributions.
Array DrawUniform(const Call& call, const Ints& shape) {
  Engine& engine = call.engine();
  if (!engine.Reserve(shape, 8).ok()) return Array(engine);
  engine.NoteHostWork();
  const Value* output = call.node().output();
  std::mt19937_64 generator(engine.NextRandomSeed(output ? output->name : ""));
  std::vector<double> values(ElementCount(shape));
  for (double& value : values) value = static_cast<double>(generator() >> 11) * 0x1p-53;
  return FromHost(engine, shape, std::move(values));
}

Array Uniform(const Call& call, const Ints& shape) {
  const double low = call.Float("low", 0), high = call.Float("high", 1);
  return DrawUniform(call, shape) * (high - low) + low;
}

// By the Box-Muller transform.
Array Normal(const Call& call, const Ints& shape) {
  const Array pairs = DrawUniform(call, Join({shape, {2}}));
  const Array radius = Sqrt(Map(MapOp::kLog1p, -pairs.At(-1, 0)) * -2);
  const Array standard = radius * Map(MapOp::kCos, pairs.At(-1, 1) * (2 * std::numbers::pi));
  return standard * call.Float("scale", 1) + call.Float("mean", 0);
}

template <Array (*kDraw)(const Call&, const Ints&)>
absl::Status OfShape(Call& call) {
  if (!call.Has("shape")) return Invalid("attribute 'shape' is missing");
  return call.Return(kDraw(call, call.IntList("shape")).Cast(call.TypeAttribute("dtype", DataType::kFloat)));
}

template <Array (*kDraw)(const Call&, const Ints&)>
absl::Status LikeInput(Call& call) {
  const Array x = call.input(0);
  return call.Return(kDraw(call, x.shape()).Cast(call.TypeAttribute("dtype", x.type())));
}

absl::Status Bernoulli(Call& call) {
  const Array chance = call.input(0);
  const Array hits = DrawUniform(call, chance.shape()) < chance.Cast(DataType::kDouble);
  return call.Return(hits.Cast(call.TypeAttribute("dtype", chance.type())));
}

absl::Status Multinomial(Call& call) {
  const Array logits = call.input(0).Cast(DataType::kDouble);
  ABSL_RETURN_IF_ERROR(RequireShape("the input", logits, {-1, -1}));
  const int64_t classes = logits.dim(1), samples = call.Int("sample_size", 1);
  if (classes == 0) return Invalid("there are no classes to draw from");
  const Array running = Accumulate(MapOp::kAdd, Exp(logits - Reduce(MapOp::kMax, logits, {1})), 1);
  const Array draws = DrawUniform(call, {logits.dim(0), samples}) * running.Slice(1, classes - 1, 1);
  // A binary search for each draw.
  ABSL_RETURN_IF_ERROR(call.engine().Reserve(draws.shape(), 100));
  ABSL_ASSIGN_OR_RETURN(const std::vector<double> bounds, ReadDoubles(running));
  ABSL_ASSIGN_OR_RETURN(const std::vector<double> points, ReadDoubles(draws));
  Ints chosen(points.size());
  for (int64_t i = 0; i < std::ssize(points); ++i) {
    const auto row = bounds.begin() + i / samples * classes;
    chosen[i] = std::upper_bound(row, row + classes - 1, points[i]) - row;
  }
  const Array y = FromHost(call.engine(), draws.shape(), std::move(chosen));
  return call.Return(y.Cast(call.TypeAttribute("dtype", DataType::kInt32)));
}

absl::Status Dropout(Call& call) {
  const Array x = call.input(0);
  ABSL_ASSIGN_OR_RETURN(const int64_t training, call.IntInput(2, 0));
  if (!training) {
    const Array all = Scalar(call.engine(), call.opset() < 10 ? x.type() : DataType::kBool, 1);
    return call.ReturnAll({x, all.Broadcast(x.shape())});
  }
  ABSL_ASSIGN_OR_RETURN(const double ratio, ReadDouble(call.InputOr(1, DataType::kDouble, 0.5)));
  if (!(ratio >= 0 && ratio < 1)) return Invalid("the ratio ", ratio, " is not in [0, 1)");
  const Array kept = Scalar(call.engine(), DataType::kDouble, ratio) <= DrawUniform(call, x.shape());
  const Array wide = x.AtLeastFloat32();
  return call.ReturnAll({(wide * kept.Cast(wide.type()) / (1 - ratio)).Cast(x.type()), kept});
}

}  // namespace

constexpr Kernels kRandomKernels = {
    {"Bernoulli", Bernoulli, "dtype seed"},
    {"Dropout", Dropout, "ratio seed"},
    {"Multinomial", Multinomial, "dtype sample_size seed"},
    {"RandomNormal", OfShape<Normal>, "dtype mean scale seed shape"},
    {"RandomNormalLike", LikeInput<Normal>, "dtype mean scale seed"},
    {"RandomUniform", OfShape<Uniform>, "dtype high low seed shape"},
    {"RandomUniformLike", LikeInput<Uniform>, "dtype high low seed"},
};

}  // namespace onnxopt::runtime
