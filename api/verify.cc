#include "verify/verify.h"

#include <unistd.h>

#include "api/files.h"
#include "graph/inference/inference.h"
#include "graph/io/atomic_file.h"
#include "graph/io/model_io.h"
#include "onnxopt/onnxopt.h"
#include "verify/expected.h"

namespace onnxopt {
namespace {

absl::StatusOr<VerificationReport> Deliver(VerificationReport report, const VerifyFileOptions& options) {
  if (!options.report.empty()) {
    ABSL_RETURN_IF_ERROR(WriteFileAtomically(options.report, ToJson(report)));
  }
  return report;
}

// Comparing two models writes nothing beside them.
std::filesystem::path TemporaryInputsPath(const std::filesystem::path& model) {
  std::error_code ignored;
  return std::filesystem::temp_directory_path(ignored) /
         absl::StrCat(model.filename().string(), ".", getpid(), ".inputs.npz");
}

}  // namespace

absl::StatusOr<VerificationReport> VerifyFiles(const std::filesystem::path& first,
                                               const std::filesystem::path& second,
                                               const VerifyFileOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Model original, OpenModel(first));
  ABSL_ASSIGN_OR_RETURN(Model other, LoadModel(second));
  ABSL_RETURN_IF_ERROR(CheckSideOutput(options.report, original, {options.input}));
  ABSL_RETURN_IF_ERROR(CheckSideOutput(options.report, other, {}));
  // Shapes that contradict each other there are a difference, which the run will locate.
  InferTypes(other).IgnoreError();
  VerifyOptions verify;
  if (!options.input.empty()) {
    ABSL_ASSIGN_OR_RETURN(verify.feed, LoadInputs(original, options.input));
  }
  ABSL_ASSIGN_OR_RETURN(const Verdict verdict, Within(first.string(), Verify(original, other, verify)));
  return Deliver(ReportOf(verdict, verify.feed ? "" : TemporaryInputsPath(second)), options);
}

absl::StatusOr<VerificationReport> VerifyOutputs(const std::filesystem::path& path,
                                                 const std::filesystem::path& expected,
                                                 const VerifyFileOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Model model, OpenModel(path));
  ABSL_RETURN_IF_ERROR(CheckSideOutput(options.report, model, {options.input, expected}));
  if (options.input.empty() && !CheckFeed(model, {}).ok())
    return Invalid("expected outputs need the inputs that gave them (--input)");
  ABSL_ASSIGN_OR_RETURN(const Feed feed, options.input.empty() ? Feed() : LoadInputs(model, options.input));
  ABSL_ASSIGN_OR_RETURN(const Feed claimed, LoadOutputs(model, expected));
  ABSL_ASSIGN_OR_RETURN(const ExpectedVerdict result,
                        Within(path.string(), VerifyExpected(model, feed, claimed)));
  VerificationReport report = ReportOf(result.verdict, "");
  if (result.verdict.status == Verdict::Status::kFailed) {
    report.cause = !result.explained_by                      ? "wrong-result"
                   : result.explained_by == Precision::kTf32 ? "tf32"
                                                             : "float16";
  }
  return Deliver(std::move(report), options);
}

}  // namespace onnxopt
