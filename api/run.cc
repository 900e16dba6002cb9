#include <unistd.h>

#include <chrono>

#include "absl/strings/str_join.h"
#include "api/files.h"
#include "graph/numbers.h"
#include "onnxopt/onnxopt.h"
#include "verify/inputs.h"

namespace onnxopt {
namespace {

std::string Preview(const Datum& datum) {
  constexpr int64_t kShown = 6;
  if (!datum.tensor())
    return datum.sequence() ? absl::StrCat("a sequence of ", datum.sequence()->size(), " tensors") : "empty";
  const Tensor& tensor = *datum.tensor();
  const absl::StatusOr<std::vector<double>> first =
      ToDoubles(tensor.Reshaped({std::min(tensor.size(), kShown)}));
  if (!first.ok()) return Describe(tensor);
  return absl::StrCat(Describe(tensor), " {", absl::StrJoin(*first, ", "),
                      tensor.size() > kShown ? ", ...}" : "}");
}

int64_t PhysicalMemory() { return static_cast<int64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE); }

absl::StatusOr<Feed> InputsFor(const Model& model, const std::filesystem::path& path) {
  if (!path.empty()) return LoadInputs(model, path);
  return MakeFeed(model, {ChooseSizes(model.sizes, InputWishes(model, 2, 5), Aim::kRevealing)},
                  PhysicalMemory() / 2);
}

Precision PrecisionOf(RunPrecision precision) {
  if (precision == RunPrecision::kStrict) return Precision::kStrict;
  return precision == RunPrecision::kTf32 ? Precision::kTf32 : Precision::kFloat64;
}

}  // namespace

absl::StatusOr<RunReport> RunFile(const std::filesystem::path& path, const RunFileOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Model model, OpenModel(path));
  ABSL_RETURN_IF_ERROR(CheckSideOutput(options.output, model, {options.input}));
  ABSL_ASSIGN_OR_RETURN(const Feed feed, InputsFor(model, options.input));

  const RunOptions run{.precision = PrecisionOf(options.precision), .budget = {.bytes = PhysicalMemory()}};
  RunReport report{.backend = DescribeCpuBackend(), .best_seconds = std::numeric_limits<double>::infinity()};
  std::vector<Datum> outputs;
  for (int turn = 0; turn < std::max(options.repeat, 1); ++turn) {
    const auto start = std::chrono::steady_clock::now();
    ABSL_ASSIGN_OR_RETURN(outputs, Within(path.string(), Run(model, feed, run)));
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    report.best_seconds = std::min(report.best_seconds, elapsed.count());
  }

  Feed named;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string& name = model.graph->outputs()[i]->name;
    report.outputs.push_back(absl::StrCat(name, ": ", Preview(outputs[i])));
    named[name] = outputs[i];
  }
  if (!options.output.empty()) {
    ABSL_RETURN_IF_ERROR(SaveFeed(named, options.output));
  }
  return report;
}

}  // namespace onnxopt
