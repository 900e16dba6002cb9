// Changes of the element type.
#include "runtime/ops/cast.h"

#include <cmath>

#include "runtime/ops/operators.h"
#include "runtime/small_floats.h"

namespace onnxopt::runtime {
namespace {

// The type has only powers of two, and its own ways to round.
Array ToFloat8E8M0(const Array& x, const CastOptions& options) {
  absl::StatusOr<std::vector<double>> values = ReadDoubles(x);
  if (!values.ok()) return x.Fail(values.status());
  for (double& value : *values) {
    if (options.saturate && !std::isnan(value)) value = std::clamp(std::abs(value), 0x1p-127, 0x1p127);
    if (!std::isnormal(value) || options.round_mode == "nearest") continue;
    const double below = std::ldexp(1.0, std::ilogb(value));
    value = options.round_mode == "up" && std::abs(value) > below ? 2 * below : below;
  }
  return FromHost(x.engine(), x.shape(), *std::move(values)).Cast(DataType::kFloat8E8M0);
}

absl::Status CastTo(Call& call, DataType type) {
  const CastOptions options{call.Int("saturate", 1) != 0,
                            call.Choice("round_mode", {"up", "down", "nearest"}), call.opset()};
  return call.Return(CastArray(call.input(0), type, options));
}

absl::Status Cast(Call& call) { return CastTo(call, call.TypeAttribute("to", DataType::kUndefined)); }
absl::Status CastLike(Call& call) { return CastTo(call, call.input(1).type()); }

absl::Status BitCast(Call& call) {
  Array x = call.input(0);
  call.TypeAttribute("to", DataType::kUndefined);
  const auto type = static_cast<DataType>(call.Int("to"));
  // At float64 precision, the width of the result tells what a double input stands for.
  if (x.type() == call.engine().Effective(DataType::kFloat) && x.type() == DataType::kDouble) {
    if (BitsOf(type) == 16) return Unsupported("the bits of a half-precision value are lost in float64");
    if (BitsOf(type) == 32) x = x.Cast(DataType::kFloat);
  }
  return call.Return(x.Reinterpret(type));
}

}  // namespace

Array CastArray(const Array& x, DataType type, const CastOptions& options) {
  if (x.type() == type || !IsSmallFloat(type)) return x.Cast(type);
  if (type == DataType::kFloat8E8M0) return ToFloat8E8M0(x, options);
  if (!options.saturate) return x.Cast(type);
  const Array wide = x.Cast(DataType::kDouble);
  const Array clamped = Clamp(wide, -LargestSmallFloat(type), LargestSmallFloat(type));
  // Before opset 24, infinity did not saturate in these two.
  if (options.opset < 24 && (type == DataType::kFloat8E4M3Fnuz || type == DataType::kFloat8E5M2Fnuz)) {
    return Where(Abs(wide) < Like(wide, INFINITY), clamped, wide).Cast(type);
  }
  return clamped.Cast(type);
}

constexpr Kernels kCastKernels = {
    {"BitCast", BitCast, "to"},
    {"Cast", Cast, "round_mode saturate to"},
    {"CastLike", CastLike, "round_mode saturate"},
};

}  // namespace onnxopt::runtime
