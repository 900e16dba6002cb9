#include "api/results.h"

#include "api/feeds.h"

namespace onnxopt {

absl::Status CheckOverwritesNothing(const std::filesystem::path& path, const Model& model,
                                    std::vector<std::filesystem::path> others) {
  if (path.empty()) return absl::OkStatus();
  const auto resolve = [](const std::filesystem::path& file) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(file, ignored), ignored);
  };
  others.insert(others.end(), model.source_files.begin(), model.source_files.end());
  for (const std::filesystem::path& other : others) {
    if (!other.empty() && resolve(other) == resolve(path))
      return Invalid(path.string(), ": this would overwrite a model or a feed of the same command");
  }
  return absl::OkStatus();
}

absl::Status CheckSideOutput(const std::filesystem::path& path, const Model& model,
                             std::vector<std::filesystem::path> others) {
  ABSL_RETURN_IF_ERROR(CheckOverwritesNothing(path, model, std::move(others)));
  return path.empty() ? absl::OkStatus() : CheckWritable(path);
}

Privacy PrivacyOf(const Model& model, std::vector<std::filesystem::path> others) {
  others.insert(others.end(), model.source_files.begin(), model.source_files.end());
  return Privacy(others);
}

VerificationReport ReportOf(const Verdict& verdict, const std::filesystem::path& inputs_path,
                            const Privacy& privacy) {
  constexpr const char* kStatuses[] = {"passed", "partial", "failed"};
  VerificationReport report{kStatuses[static_cast<int>(verdict.status)],
                            verdict.reason,
                            verdict.notes,
                            verdict.runs,
                            verdict.error,
                            verdict.magnitude};
  report.further_cases = verdict.further_cases;
  if (verdict.difference) {
    report.value = verdict.difference->value;
    report.node = verdict.difference->node_name;
    report.op_type = verdict.difference->op;
    report.max_error = verdict.difference->error;
  }
  if (verdict.device_at_fault) report.cause = "backend";
  report.feed = ValuesOf(verdict.feed);
  if (!verdict.feed.empty() && !verdict.feed_was_given && !inputs_path.empty()) {
    const absl::Status saved = SaveFeed(verdict.feed, inputs_path, privacy);
    if (saved.ok()) report.saved_inputs = inputs_path.string();
    if (!saved.ok()) report.notes.push_back(absl::StrCat("the inputs could not be saved: ", saved.message()));
  }
  return report;
}

}  // namespace onnxopt
