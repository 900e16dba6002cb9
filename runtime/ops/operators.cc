#include "runtime/ops/operators.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_split.h"

namespace onnxopt::runtime {
namespace {

constexpr std::span<const Operator> (*kFamilies[])() = {
    ActivationOperators,    CastOperators,      ControlFlowOperators, ConvolutionOperators,
    ElementwiseOperators,   GeneratorOperators, IndexingOperators,    LayoutOperators,
    NormalizationOperators, PoolingOperators,   ProductOperators,     QuantizationOperators,
    RandomOperators,        RecurrentOperators, ReductionOperators,   RegionOperators,
    ResizeOperators,        SamplingOperators,  SearchOperators,      SequenceOperators,
    SignalOperators,        SlicingOperators,
};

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
    for (const auto family : kFamilies) {
      for (const Operator& op : family()) by_name->emplace(op.name, &op);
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
