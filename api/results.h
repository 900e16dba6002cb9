// Handing out what a call found: as a report, and in the files that its options name.
#pragma once

#include <filesystem>

#include "graph/io/files/atomic_file.h"
#include "onnxopt/report.h"
#include "verify/verdict.h"

namespace onnxopt {

// For a report or an .npz, unless `path` is empty: it is none of the model's files or `others`.
absl::Status CheckOverwritesNothing(const std::filesystem::path& path, const Model& model,
                                    std::vector<std::filesystem::path> others);
// It can also be written.
absl::Status CheckSideOutput(const std::filesystem::path& path, const Model& model,
                             std::vector<std::filesystem::path> others);

// For a file that is made from the model and these others.
Privacy PrivacyOf(const Model& model, std::vector<std::filesystem::path> others);

// The inputs of a failure also go to `inputs_path`, unless it is empty.
VerificationReport ReportOf(const Verdict& verdict, const std::filesystem::path& inputs_path,
                            const Privacy& privacy);

// As JSON, unless `path` is empty.
template <typename AnyReport>
absl::Status WriteReport(const AnyReport& report, const std::filesystem::path& path, const Privacy& privacy) {
  if (path.empty()) return absl::OkStatus();
  const std::string json = ToJson(report);
  return json.empty() ? OverBudget("out of memory") : WriteFileAtomically(path, json, privacy);
}

}  // namespace onnxopt
