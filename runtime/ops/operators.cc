#include "runtime/ops/operators.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"

namespace onnxopt::runtime {
namespace {

constexpr const Kernels* kFiles[] = {
    &kActivationKernels,    &kCastKernels,      &kControlFlowKernels, &kConvolutionKernels,
    &kElementwiseKernels,   &kGeneratorKernels, &kIndexingKernels,    &kLayoutKernels,
    &kNormalizationKernels, &kPoolingKernels,   &kProductKernels,     &kQuantizationKernels,
    &kRandomKernels,        &kRecurrentKernels, &kReductionKernels,   &kRegionKernels,
    &kResizeKernels,        &kSamplingKernels,  &kSearchKernels,      &kSequenceKernels,
    &kSignalKernels,        &kSlicingKernels};

bool Understands(const Operator& op, std::string_view attribute) {
  for (std::string_view known : absl::StrSplit(op.attributes, ' ')) {
    if (known == attribute) return true;
  }
  return false;
}

}  // namespace

const Operator* FindOperator(std::string_view name) {
  static const auto* const kByName = [] {
    auto* by_name = new absl::flat_hash_map<std::string_view, const Operator*>;
    for (const Kernels* kernels : kFiles) {
      for (const Operator& op : *kernels) by_name->emplace(op.name, &op);
    }
    return by_name;
  }();
  const auto found = kByName->find(name);
  return found == kByName->end() ? nullptr : found->second;
}

absl::StatusOr<std::vector<Datum>> RunKernel(const Operator& op, Call& call) {
  for (const Attribute& attribute : call.node().attributes) {
    if (!Understands(op, attribute.name)) return Unsupported("attribute '", attribute.name, "' is unknown");
  }
  if (op.halves == Operator::kInFloat32) {
    ABSL_RETURN_IF_ERROR(call.ComputeInFloat32());
  }
  ABSL_RETURN_IF_ERROR(call.engine().Take(op.kernel(call)));
  return call.TakeOutputs();
}

}  // namespace onnxopt::runtime
