// Operators that make a tensor from attributes or sizes.
#include <cmath>

#include "graph/io/schema.h"
#include "runtime/ops/operators.h"

namespace onnxopt::runtime {
namespace {

// A Constant's output holds its weight, unless that is sparse.
absl::StatusOr<Weight> WeightOf(const Node& constant, Engine& engine) {
  if (constant.output() && constant.output()->weight) return *constant.output()->weight;
  const auto* sparse = constant.attributes.Get<OpaqueAttribute>("sparse_value");
  if (!sparse) return Invalid("its attribute holds no value");
  ABSL_ASSIGN_OR_RETURN(Weight dense, DenseWeightOf(*sparse));
  if (!engine.Admit(dense.type(), dense.shape())) return engine.status();
  return dense;
}

absl::Status Constant(Call& call) {
  if (call.node().attributes.size() != 1) return Invalid("it must have exactly one attribute");
  if (!call.wants_output(0)) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const Weight weight, WeightOf(call.node(), call.engine()));
  ABSL_ASSIGN_OR_RETURN(Tensor value, weight.Load());
  return call.Return(std::move(value));
}

absl::Status ConstantOfShape(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Ints shape, ReadInts(call.input(0)));
  const Weight* given = call.node().attributes.Get<Weight>("value");
  if (!given && call.Has("value")) return Invalid("attribute 'value' is of the wrong kind");
  ABSL_ASSIGN_OR_RETURN(const Tensor value, given ? given->Load() : Tensor::Scalar(0.0f));
  const Array element = Array(call.engine(), value).Reshape({});
  return call.Return(element.Cast(call.engine().Effective(value.type())).Broadcast(shape));
}

absl::Status EyeLike(Call& call) {
  const Array x = call.input(0);
  ABSL_RETURN_IF_ERROR(RequireShape("the input", x, {-1, -1}));
  const Array rows = Iota(call.engine(), x.dim(0)).Unsqueeze(1), columns = Iota(call.engine(), x.dim(1));
  const Array diagonal = Equal(rows + static_cast<double>(call.Int("k", 0)), columns);
  return call.Return(diagonal.Cast(call.TypeAttribute("dtype", x.type())));
}

absl::StatusOr<int64_t> RangeLength(const Array& start, const Array& limit, const Array& delta) {
  ABSL_ASSIGN_OR_RETURN(const double step, ReadDouble(delta));
  if (step == 0) return Invalid("delta is 0");
  if (IsFloat(start.type())) {
    // In double at every precision, or the length would depend on it.
    ABSL_ASSIGN_OR_RETURN(const double first, ReadDouble(start));
    ABSL_ASSIGN_OR_RETURN(const double end, ReadDouble(limit));
    const double steps = (end - first) / step;
    if (!(steps < 0x1p62)) return Invalid("the range does not end");
    return static_cast<int64_t>(std::ceil(std::max(steps, 0.0)));
  }
  ABSL_ASSIGN_OR_RETURN(const Ints numbers, ReadInts(Stack(std::array{start, limit, delta}, 0)));
  const int64_t low = numbers[step < 0], high = numbers[step > 0];
  if (high <= low) return 0;
  const uint64_t stride = step > 0 ? numbers[2] : -static_cast<uint64_t>(numbers[2]);
  return std::min<uint64_t>((static_cast<uint64_t>(high) - low - 1) / stride + 1, INT64_MAX);
}

absl::Status Range(Call& call) {
  if (call.Int("stash_type", 1) != 1) return Unsupported("stash_type must be float");
  const Array start = call.input(0).Reshape({}), delta = call.input(2).Reshape({});
  ABSL_ASSIGN_OR_RETURN(const int64_t length, RangeLength(start, call.input(1).Reshape({}), delta));
  return call.Return(start + Iota(call.engine(), length).Cast(start.type()) * delta);
}

}  // namespace

constexpr Kernels kGeneratorKernels = {
    {"Constant", Constant,
     "sparse_value value value_float value_floats value_int value_ints value_string value_strings"},
    {"ConstantOfShape", ConstantOfShape, "value"},
    {"EyeLike", EyeLike, "dtype k"},
    {"Range", Range, "stash_type", Operator::kInFloat32},
};

}  // namespace onnxopt::runtime
