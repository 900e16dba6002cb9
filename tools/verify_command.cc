#include <unistd.h>

#include <iostream>
#include <ranges>

#include "onnxopt/onnxopt.h"
#include "tools/commands.h"
#include "tools/flag_values.h"
#include "tools/progress_bar.h"
#include "tools/summary_stream.h"

namespace onnxopt {
namespace {

constexpr const char* kFooter = R"(Examples:
  onnx-opt verify model.onnx small.onnx
  onnx-opt verify model.onnx --input feed.npz --expect theirs.npz)";

// Comparing two models writes nothing beside them.
std::filesystem::path TemporaryFeedFile(const std::filesystem::path& model) {
  std::error_code ignored;
  return std::filesystem::temp_directory_path(ignored) /
         absl::StrCat(model.filename().string(), ".", getpid(), ".inputs.npz");
}

absl::StatusOr<VerificationReport> Compare(const std::string& first, const std::string& second,
                                           const std::optional<ValueSource>& expected,
                                           VerificationOptions options, bool quiet) {
  ProgressBar bar(!quiet);
  options.progress = bar.Callback();
  ABSL_ASSIGN_OR_RETURN(const OnnxModel model, OnnxModel::Load(first));
  if (expected) return VerifyOutputs(model, *expected, options);
  ABSL_ASSIGN_OR_RETURN(const OnnxModel other, OnnxModel::Load(second));
  options.failing_feed_file = TemporaryFeedFile(second);
  return VerifyModels(model, other, options);
}

}  // namespace

int VerifyCommand(int argc, char** argv) {
  CommandLine line("onnx-opt verify",
                   "Compares two models, or a model with the outputs that another runtime gave.", kFooter);
  std::string first, second;
  std::optional<ValueSource> expected;
  bool strict = false, quiet = false;
  VerificationOptions options;
  line.Add("A", "", TakeText(first), "The original model", Words::kRequired);
  line.Add("B", "", TakeText(second), "The model to compare with it");
  line.Add("--input", "FEED", TakeValuesFiles(options.feeds), absl::StrCat(kFeedHelp, "; may be repeated"),
           Words::kRepeated);
  line.AddSwitch("--trust-size-names", options.trust_size_names,
                 "Keep input axes that share a size name equal");
  line.Add("--expect", "FILE", TakeValuesFile(expected),
           "Outputs to compare with it: an .npz file, or a folder of output_N.pb");
  line.Add("--backend", "cpu|cuda", TakeText(options.backend),
           "Where B runs, or with --expect where A runs as well");
  line.AddSwitch("--strict", strict, "Fail if verification is incomplete, or a node falls back to the host");
  line.Add("--report", "FILE", TakeText(options.report_file), "Write the result as JSON");
  line.AddSwitch("-q,--quiet", quiet, "Show no progress, and print the result only where it has not passed");
  if (const std::optional<int> status = line.Parse(argc, argv)) return *status;
  if (second.empty() == !expected)
    return Fail("give either a second model or --expect; see onnx-opt verify --help");

  const absl::StatusOr<VerificationReport> report = Compare(first, second, expected, options, quiet);
  if (!report.ok()) return Fail(report.status().message());
  if (!quiet || report->status != "passed") SummaryStream({options.report_file}) << Summarize(*report);
  if (report->status == "failed" || (strict && report->status != "passed")) return kDiffers;
  if (!strict || report->backend.host_nodes.empty()) return kDone;
  const auto ops = std::views::keys(report->backend.host_nodes);
  return Fail(
      absl::StrCat("--strict is set, and ", absl::StrJoin(ops.begin(), ops.end(), ", "), " ran on the host"),
      kDiffers);
}

}  // namespace onnxopt
