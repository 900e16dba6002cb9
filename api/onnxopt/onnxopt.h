// onnx-opt as a library. Calls report errors and never print or abort. An error means bad input or usage; a
// difference that verification finds is a result.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxopt/report.h"

namespace onnxopt {

enum class VerifyMode {
  kAuto,  // the whole model; each rewrite instead where the whole cannot run
  kEach,  // the whole model, and each rewrite on its own
  kOff,
};

struct OptimizeOptions {
  // All passes where it is empty.
  std::vector<std::string> passes;
  std::vector<std::string> skip;
  VerifyMode verify = VerifyMode::kAuto;
  // Inputs to verify on, in place of generated ones: an .npz file, or a folder of input_N.pb.
  std::filesystem::path input;
  // Sizes to pin, by input and by size name. A negative size leaves its axis dynamic.
  std::map<std::string, std::vector<int64_t>> shapes;
  std::map<std::string, int64_t> dims;
  // Typical values of named sizes that stay dynamic. They only steer the choice among Einsum plans.
  std::map<std::string, int64_t> hints;
  // Raise the model to this opset, which admits more fusions.
  std::optional<int> opset;
  // Keep the tensors that an Einsum's lowering adds within this many axes, where its operands and result are.
  std::optional<int> max_rank;
  // The bytes that constant folding may add. By default 128 KiB and a tenth of the weights.
  std::optional<int64_t> max_growth;
  // The outputs to keep; all where it is empty.
  std::vector<std::string> outputs;
  // Make the inputs that have a default into constants.
  bool freeze_defaults = false;
  // Write no model if an Einsum is kept or verification is incomplete.
  bool strict = false;
  // Put the weights in "<output>.data" at any size.
  bool external_data = false;
  // Where to write the report as JSON, also when no model is written.
  std::filesystem::path report;

  // For finding a faulty rewrite: stop after this many, see the graph after each, and hear why rules held
  // back.
  std::optional<int64_t> stop_after;
  std::function<void(std::string_view text)> print_graph, print_declined;
};

// Writes `output` only if the report says so, and then whole.
absl::StatusOr<Report> OptimizeFile(const std::filesystem::path& model, const std::filesystem::path& output,
                                    const OptimizeOptions& options = {});

struct PassInfo {
  std::string name, summary;
};
std::vector<PassInfo> ListPasses();

enum class RunPrecision { kStrict, kTf32, kFloat64 };

struct RunFileOptions {
  // Seeded inputs are made where it is empty.
  std::filesystem::path input;
  // An .npz file for the outputs.
  std::filesystem::path output;
  RunPrecision precision = RunPrecision::kStrict;
  int repeat = 1;
};

struct RunReport {
  // A line for each output, with its type and first elements.
  std::vector<std::string> outputs;
  std::string backend;
  double best_seconds = 0;
};

absl::StatusOr<RunReport> RunFile(const std::filesystem::path& model, const RunFileOptions& options = {});

struct VerifyFileOptions {
  std::filesystem::path input;
  // Where to write the result as JSON.
  std::filesystem::path report;
};

// Do two models compute the same?
absl::StatusOr<VerificationReport> VerifyFiles(const std::filesystem::path& first,
                                               const std::filesystem::path& second,
                                               const VerifyFileOptions& options = {});
// Are these the outputs for `options.input`? `expected` is an .npz file, or a folder of output_N.pb.
absl::StatusOr<VerificationReport> VerifyOutputs(const std::filesystem::path& model,
                                                 const std::filesystem::path& expected,
                                                 const VerifyFileOptions& options);

struct ExplainOptions {
  // The operands that are constants, counting from 0.
  std::vector<int> constants;
  // As in OptimizeOptions.
  std::map<std::string, int64_t> hints;
  std::optional<int> max_rank;
};

// The plan as a table. `shapes` is like "4x128x312,312x12x26"; a name is a dynamic size, and a scalar is
// empty.
absl::StatusOr<std::string> Explain(std::string_view equation, std::string_view shapes,
                                    const ExplainOptions& options = {});

std::string Version();

}  // namespace onnxopt
