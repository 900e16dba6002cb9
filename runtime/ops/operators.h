// The table of operators. Each family's file has its rows, and operators.cc lists the families.
#pragma once

#include "runtime/ops/call.h"

namespace onnxopt::runtime {

struct Operator {
  enum Halves {
    kAsStored,
    kInFloat32,  // for kernels of several steps, which should round once: see Call::ComputeInFloat32
  };

  std::string_view name;
  absl::Status (*kernel)(Call& call);
  // Those that the kernel understands, with spaces between. A node with any other is Unimplemented.
  std::string_view attributes;
  Halves halves = kAsStored;
};

// Null where there is no kernel, though ONNX may define the operator by a function body.
const Operator* FindOperator(std::string_view name);

// Checks the attributes, and runs the kernel.
absl::StatusOr<std::vector<Datum>> RunKernel(const Operator& op, Call& call);

std::span<const Operator> ActivationOperators();
std::span<const Operator> CastOperators();
std::span<const Operator> ControlFlowOperators();
std::span<const Operator> ConvolutionOperators();
std::span<const Operator> ElementwiseOperators();
std::span<const Operator> GeneratorOperators();
std::span<const Operator> IndexingOperators();
std::span<const Operator> LayoutOperators();
std::span<const Operator> NormalizationOperators();
std::span<const Operator> PoolingOperators();
std::span<const Operator> ProductOperators();
std::span<const Operator> QuantizationOperators();
std::span<const Operator> RandomOperators();
std::span<const Operator> RecurrentOperators();
std::span<const Operator> ReductionOperators();
std::span<const Operator> RegionOperators();
std::span<const Operator> ResizeOperators();
std::span<const Operator> SamplingOperators();
std::span<const Operator> SearchOperators();
std::span<const Operator> SequenceOperators();
std::span<const Operator> SignalOperators();
std::span<const Operator> SlicingOperators();

}  // namespace onnxopt::runtime
