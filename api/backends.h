// Opens the backend that a call's options name, and reports what it did.
#pragma once

#include "onnxopt/options.h"
#include "onnxopt/report.h"
#include "runtime/device.h"
#include "runtime/runtime.h"

namespace onnxopt {

// Both list the precisions in the same order.
static_assert(static_cast<Precision>(RunPrecision::kTf32) == Precision::kTf32 &&
              static_cast<Precision>(RunPrecision::kFloat64) == Precision::kFloat64);

// Null for the CPU.
absl::StatusOr<std::unique_ptr<Device>> OpenBackend(std::string_view name);
BackendReport ReportOf(const Device* device, RunPrecision precision = RunPrecision::kStrict);
// Why `strict` refuses what the backend did. Empty where no node fell back to the host.
std::string FallbackRefusal(const BackendReport& backend);

}  // namespace onnxopt
