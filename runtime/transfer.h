// Moves the values of a run between the host and its device. With a null device, nothing moves.
#pragma once

#include "absl/functional/function_ref.h"
#include "runtime/runtime.h"

namespace onnxopt::runtime {

// Replaces the tensor, or each tensor of the sequence.
absl::Status ReplaceTensors(Datum& datum, absl::FunctionRef<absl::StatusOr<Tensor>(const Tensor&)> replace);

absl::Status MoveToHost(Device* device, std::span<Datum> data);
absl::Status MoveToDevice(Device* device, Datum& datum);
// Waits for the device, and gives the outputs of a run on the host.
absl::StatusOr<std::vector<Datum>> CollectOutputs(Device& device, absl::StatusOr<std::vector<Datum>> outputs);
// The observer sees copies of the outputs on the host. What it does not replace stays on the device.
absl::Status ShowOnHost(Device* device, Observer& observer, const Node& node, std::span<const Datum> inputs,
                        std::vector<Datum>& outputs);

}  // namespace onnxopt::runtime
