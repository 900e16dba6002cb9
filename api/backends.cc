#include "api/backends.h"

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "api/guard.h"
#include "graph/io/schema.h"
#include "onnxopt/onnxopt.h"
#include "runtime/cuda/memory.h"
#include "verify/self_test.h"

namespace onnxopt {
namespace {

absl::StatusOr<BackendHealth> CheckBackend(const std::string& name) {
  BackendHealth found{.name = name};
  const absl::StatusOr<std::unique_ptr<Device>> device = OpenBackend(name);
  if (absl::IsUnavailable(device.status())) {
    found.obstacle = absl::StripPrefix(device.status().message(), absl::StrCat("backend ", name, ": "));
    return found;
  }
  ABSL_RETURN_IF_ERROR(device.status());
  found.description = ReportOf(device->get()).description;
  const auto add = [&](const std::vector<SelfTest>& tests) {
    for (const SelfTest& test : tests)
      found.checks.push_back({test.name, std::string(test.result.message())});
  };
  add(TestFieldCases(device->get()));
  if (*device) add(TestPrimitives(**device));
  if (*device && (*device)->memory().was_full())
    return BackendHealth{.name = name, .obstacle = "the device is full: it has no room for the checks"};
  return found;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Device>> OpenBackend(std::string_view name) {
  return name == "cpu" ? std::unique_ptr<Device>() : Device::Open(name);
}

BackendReport ReportOf(const Device* device, RunPrecision precision) {
  const NodeCounts counts = device ? device->counts() : NodeCounts();
  return {.name = device ? device->name() : "cpu",
          .description = device ? device->Describe() : DescribeCpuBackend(),
          .precision = std::string(WordOf(precision)),
          .device_nodes = counts.on_device,
          .shape_nodes = counts.shape_arithmetic,
          .host_nodes = counts.on_host};
}

std::string FallbackRefusal(const BackendReport& backend) {
  if (backend.host_nodes.empty()) return "";
  const auto name = [](std::string* text, const auto& entry) { *text += entry.first; };
  return absl::StrCat("--strict is set, and ", absl::StrJoin(backend.host_nodes, ", ", name),
                      " ran on the host");
}

absl::StatusOr<DoctorReport> CheckBackends(std::string_view backend) {
  return Guarded([&]() -> absl::StatusOr<DoctorReport> {
    std::vector<std::string> names = DeviceBackends();
    names.insert(names.begin(), "cpu");
    if (!backend.empty()) names = {std::string(backend)};
    DoctorReport found{absl::StrCat("onnx-opt ", Version(), ", ONNX ", OnnxLibraryVersion(),
                                    ", opsets up to ", NewestOpset())};
    for (const std::string& name : names) {
      ABSL_ASSIGN_OR_RETURN(found.backends.emplace_back(), CheckBackend(name));
    }
    return found;
  });
}

}  // namespace onnxopt
