// The values that are alive in a run. Inputs and weights enter here, on the run's device and at its
// precision.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "runtime/array.h"
#include "runtime/cuda/memory.h"
#include "runtime/device.h"
#include "runtime/transfer.h"

namespace onnxopt::runtime {

// Where in the nest of graphs and calls a run is.
struct Nesting {
  int depth = 0;
  bool in_loop = false, in_function = false, in_operator_body = false;
};

class ValueStore {
 public:
  // It follows the caller's changes to `nesting`.
  ValueStore(Engine& engine, const Nesting& nesting) : engine_(engine), nesting_(nesting) {}

  void Set(const Value* value, Datum datum) { values_[value] = std::move(datum); }
  void Erase(const Value* value) { values_.erase(value); }

  // A weight is loaded on each use, except within a loop.
  absl::StatusOr<std::vector<Datum>> Fetch(std::span<Value* const> values) {
    std::vector<Datum> data(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(data[i], FetchOne(values[i]));
    }
    return data;
  }

  // Call when the outermost loop has ended.
  void ReleaseLoopWeights() {
    if (!loop_weights_.empty()) loop_weights_.clear();
  }

  // For an input that comes from the host.
  absl::Status TakeIn(Datum& input) const {
    ABSL_RETURN_IF_ERROR(MoveToDevice(engine_.options().device, input));
    return ApplyPrecision(input);
  }

  absl::Status ApplyPrecision(Datum& datum) const {
    const Precision precision = engine_.options().precision;
    const bool rounds = precision == Precision::kFloat16 && !nesting_.in_operator_body;
    if (!rounds && precision != Precision::kFloat64) return absl::OkStatus();
    return ReplaceTensors(datum, [&](const Tensor& tensor) -> absl::StatusOr<Tensor> {
      const DataType type = engine_.Effective(tensor.type());
      const bool changes = rounds ? type == DataType::kFloat : type != tensor.type();
      if (!changes) return tensor;
      Tensor result = Array(engine_, tensor).Cast(rounds ? DataType::kFloat16 : type).Cast(type).ToTensor();
      ABSL_RETURN_IF_ERROR(engine_.Take());
      return result;
    });
  }

 private:
  absl::StatusOr<Datum> FetchOne(const Value* value) {
    if (!value) return Datum();
    if (const auto found = values_.find(value); found != values_.end()) return found->second;
    if (!value->weight) return Invalid("'", value->name, "' has no value");
    if (const auto found = loop_weights_.find(value); found != loop_weights_.end()) return found->second;
    // A sparse weight can be far larger than its model.
    const Weight& weight = *value->weight;
    if (!value->sparse.empty() && !engine_.Admit(weight.type(), weight.shape())) return engine_.Take();
    // An operator's body has new weights each time, so the device would keep them in vain.
    Device* device = nesting_.in_operator_body ? nullptr : engine_.options().device;
    absl::StatusOr<Tensor> tensor = device ? device->memory().Load(weight) : weight.Load();
    if (!tensor.ok()) return Within(absl::StrCat("weight '", value->name, "'"), tensor.status());
    Datum datum = *std::move(tensor);
    ABSL_RETURN_IF_ERROR(ApplyPrecision(datum));
    // An operator's body can be replaced between trips, and another value can then take this one's address.
    if (nesting_.in_loop && !nesting_.in_operator_body) loop_weights_[value] = datum;
    return datum;
  }

  Engine& engine_;
  const Nesting& nesting_;
  // Each call has its own copy of a function's body, so one table serves all graphs.
  absl::flat_hash_map<const Value*, Datum> values_, loop_weights_;
};

}  // namespace onnxopt::runtime
