#include "runtime/transfer.h"

#include "runtime/cuda/memory.h"
#include "runtime/device.h"

namespace onnxopt::runtime {
namespace {

// Whether one is a copy of the other. It looks at no element.
bool IsSame(const Datum& a, const Datum& b) {
  const Tensor *x = a.tensor(), *y = b.tensor();
  if (a.sequence() && b.sequence()) return a.sequence()->IsCopyOf(*b.sequence());
  if (!x || !y) return a.is_nothing() && b.is_nothing();
  return x->storage() == y->storage() && x->type() == y->type() && x->shape() == y->shape();
}

}  // namespace

absl::Status ReplaceTensors(Datum& datum, absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&)> replace) {
  if (const Tensor* tensor = datum.tensor()) {
    ABSL_ASSIGN_OR_RETURN(datum, replace(*tensor));
  } else if (datum.sequence()) {
    std::vector<Tensor> tensors = datum.Tensors();
    for (Tensor& element : tensors) {
      ABSL_ASSIGN_OR_RETURN(element, replace(element));
    }
    datum = Datum(tensors);
  }
  return absl::OkStatus();
}

absl::Status MoveToHost(Device* device, std::span<Datum> data) {
  if (!device) return absl::OkStatus();
  const auto download = [device](const Tensor& tensor) { return device->memory().Download(tensor); };
  for (Datum& datum : data) ABSL_RETURN_IF_ERROR(ReplaceTensors(datum, download));
  return absl::OkStatus();
}

absl::Status MoveToDevice(Device* device, Datum& datum) {
  if (!device) return absl::OkStatus();
  return ReplaceTensors(datum, [device](const Tensor& tensor) { return device->memory().Upload(tensor); });
}

absl::StatusOr<std::vector<Datum>> CollectOutputs(Device& device,
                                                  absl::StatusOr<std::vector<Datum>> outputs) {
  if (outputs.ok()) {
    ABSL_RETURN_IF_ERROR(MoveToHost(&device, *outputs));
  }
  // A kernel may have failed that no output waits for, or whose failure is behind another error.
  const absl::Status finished = device.memory().Synchronize();
  if (!finished.ok() && !absl::IsUnavailable(outputs.status())) return finished;
  return outputs;
}

absl::Status ShowOnHost(Device* device, Observer& observer, const Node& node, std::span<const Datum> inputs,
                        std::vector<Datum>& outputs) {
  if (!device) return observer.AfterNode(node, inputs, outputs);
  std::vector<Datum> copies = outputs;
  ABSL_RETURN_IF_ERROR(MoveToHost(device, copies));
  std::vector<Datum> seen = copies;
  ABSL_RETURN_IF_ERROR(observer.AfterNode(node, inputs, seen));
  seen.resize(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (IsSame(seen[i], copies[i])) continue;
    outputs[i] = std::move(seen[i]);
    ABSL_RETURN_IF_ERROR(MoveToDevice(device, outputs[i]));
  }
  return absl::OkStatus();
}

}  // namespace onnxopt::runtime
