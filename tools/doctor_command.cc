#include <iostream>

#include "onnxopt/onnxopt.h"
#include "tools/command_line.h"
#include "tools/commands.h"

namespace onnxopt {

int DoctorCommand(int argc, char** argv) {
  CommandLine line("onnx-opt doctor",
                   "Lists the backends, and tests the arithmetic of each that can be used.");
  std::string only;
  line.Add("--backend", only, "Tests only this backend, cpu or cuda, and fails if it cannot be used.");
  if (const std::optional<int> status = line.Parse(argc, argv)) return *status;

  const absl::StatusOr<DoctorReport> found = CheckBackends(only);
  if (!found.ok()) return Fail(found.status().message());
  std::cout << found->versions << "\n";
  std::vector<std::string> wrong;
  for (const BackendHealth& backend : found->backends) {
    if (!backend.obstacle.empty()) {
      if (!only.empty()) return Fail(absl::StrCat("backend ", backend.name, ": ", backend.obstacle));
      std::cout << "\n" << backend.name << " cannot be used: " << Printable(backend.obstacle) << "\n";
      continue;
    }
    std::cout << "\n" << Printable(backend.description) << "\n";
    for (const BackendCheck& check : backend.checks) {
      if (check.failure.empty()) {
        std::cout << "  ok      " << check.name << "\n";
        continue;
      }
      std::cout << "  FAILED  " << check.name << ": " << Printable(check.failure) << "\n";
      if (wrong.empty() || wrong.back() != backend.name) wrong.push_back(backend.name);
    }
  }
  return wrong.empty() ? kDone
                       : Fail(absl::StrCat("checks failed on ", absl::StrJoin(wrong, ", ")), kDiffers);
}

}  // namespace onnxopt
