// Activation functions. ONNX has bodies for most, but those overflow, or exist only at later opsets.
#include "runtime/ops/activation.h"

#include <numbers>

#include "absl/strings/match.h"
#include "runtime/ops/operators.h"

namespace onnxopt::runtime {
namespace {

Array IfNegative(const Array& x, const Array& replacement) { return Where(x < Like(x, 0), replacement, x); }

Array Affine(const Array& x, double alpha, double beta) { return x * alpha + beta; }
Array Elu(const Array& x, double alpha, double) { return IfNegative(x, Map(MapOp::kExpm1, x) * alpha); }
Array HardSigmoid(const Array& x, double alpha, double beta) { return Clamp(x * alpha + beta, 0, 1); }
Array LeakyRelu(const Array& x, double alpha, double) { return IfNegative(x, x * alpha); }
Array Relu(const Array& x, double, double) { return Max(x, Like(x, 0)); }
Array ScaledTanh(const Array& x, double alpha, double beta) { return Map(MapOp::kTanh, x * beta) * alpha; }
Array Sigmoid(const Array& x, double, double) { return 1 / (Exp(-x) + 1); }
Array Softplus(const Array& x, double, double) { return Relu(x, 0, 0) + Map(MapOp::kLog1p, Exp(-Abs(x))); }
Array Softsign(const Array& x, double, double) { return x / (Abs(x) + 1); }
Array Tanh(const Array& x, double, double) { return Map(MapOp::kTanh, x); }
Array ThresholdedRelu(const Array& x, double alpha, double) {
  return Where(Like(x, alpha) < x, x, Like(x, 0));
}

constexpr Activation kActivations[] = {
    {"Affine", Affine, 1, 0},
    {"Elu", Elu, 1},
    {"HardSigmoid", HardSigmoid, 0.2f, 0.5f},
    {"LeakyRelu", LeakyRelu, 0.01f},
    {"Relu", Relu},
    {"ScaledTanh", ScaledTanh, 1, 1},
    {"Sigmoid", Sigmoid},
    {"Softplus", Softplus},
    {"Softsign", Softsign},
    {"Tanh", Tanh},
    {"ThresholdedRelu", ThresholdedRelu, 1},
};

absl::Status Celu(Call& call) {
  const Array x = call.input(0);
  const double alpha = call.Float("alpha", 1);
  return call.Return(IfNegative(x, Map(MapOp::kExpm1, x / alpha) * alpha));
}

absl::Status Gelu(Call& call) {
  const Array x = call.input(0);
  if (call.Choice("approximate", {"none", "tanh"}) == "none") {
    return call.Return((Map(MapOp::kErf, x / std::numbers::sqrt2) + 1) * (x * 0.5));
  }
  const Array inner = (x + x * x * x * 0.044715) * (std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return call.Return((Map(MapOp::kTanh, inner) + 1) * (x * 0.5));
}

absl::Status HardSwish(Call& call) {
  const Array x = call.input(0);
  return call.Return(x * HardSigmoid(x, 1.0 / 6, 0.5));
}

absl::Status Mish(Call& call) {
  const Array x = call.input(0);
  return call.Return(x * Map(MapOp::kTanh, Softplus(x, 0, 0)));
}

absl::Status PRelu(Call& call) {
  const Array x = call.input(0);
  return call.Return(IfNegative(x, x * call.input(1).Broadcast(x.shape())));
}

absl::Status Selu(Call& call) {
  return call.Return(Elu(call.input(0), call.Float("alpha", 1.67326319f), 0) *
                     call.Float("gamma", 1.05070102f));
}

absl::Status Shrink(Call& call) {
  const DataType type = call.input(0).type();
  const Array x = IsFloat(type) ? call.input(0) : call.input(0).Cast(DataType::kDouble);
  const double bias = call.Float("bias", 0), threshold = call.Float("lambd", 0.5);
  const Array above = Where(Like(x, threshold) < x, x + -bias, Like(x, 0));
  return call.Return(Where(x < Like(x, -threshold), x + bias, above).Cast(type));
}

}  // namespace

const Activation* FindActivation(std::string_view name) {
  for (const Activation& activation : kActivations) {
    if (absl::EqualsIgnoreCase(activation.name, name)) return &activation;
  }
  return nullptr;
}

absl::Status Activate(Call& call) {
  const Activation& function = *FindActivation(call.node().op);
  return call.Return(function.apply(call.input(0), call.Float("alpha", function.alpha.value_or(0)),
                                    call.Float("beta", function.beta.value_or(0))));
}

constexpr Kernels kActivationKernels = {
    {"Celu", Celu, "alpha", Operator::kInFloat32},
    {"Elu", Activate, "alpha", Operator::kInFloat32},
    {"Gelu", Gelu, "approximate", Operator::kInFloat32},
    {"HardSigmoid", Activate, "alpha beta", Operator::kInFloat32},
    {"HardSwish", HardSwish, "", Operator::kInFloat32},
    {"LeakyRelu", Activate, "alpha", Operator::kInFloat32},
    {"Mish", Mish, "", Operator::kInFloat32},
    {"PRelu", PRelu},
    {"Relu", Activate},
    {"Selu", Selu, "alpha gamma", Operator::kInFloat32},
    {"Shrink", Shrink, "bias lambd", Operator::kInFloat32},
    {"Sigmoid", Activate, "", Operator::kInFloat32},
    {"Softplus", Activate, "", Operator::kInFloat32},
    {"Softsign", Activate, "", Operator::kInFloat32},
    {"ThresholdedRelu", Activate, "alpha", Operator::kInFloat32},
};

}  // namespace onnxopt::runtime
