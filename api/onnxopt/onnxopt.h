// onnx-opt as a library. Calls never print, abort or throw, keep no state, and may come from several threads.
// An error means bad input or usage (InvalidArgument), something that the library lacks (Unimplemented), a
// limit such as memory (ResourceExhausted), or a backend that cannot be used, has failed or is full
// (Unavailable). Internal means a fault of ours, or a callback that threw. A difference that verification
// finds is a result.
//
// Structs gain fields only at their end, so set options by name.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxopt/doctor.h"
#include "onnxopt/einsum.h"
#include "onnxopt/export.h"
#include "onnxopt/model.h"
#include "onnxopt/progress.h"
#include "onnxopt/report.h"
#include "onnxopt/values.h"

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
  // Inputs to verify on, beside the generated ones. `feeds` takes several.
  std::optional<ValueSource> feed;
  // Sizes to pin, by input and by size name. An empty name stands for the only input, and a negative size
  // leaves its axis dynamic.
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
  // Give no model if an Einsum is kept, verification is incomplete, or a node falls back to the host.
  bool strict = false;

  // Files to write, none where a path is empty. They are checked before the work starts. Generated inputs
  // that show a difference go to "<output_file>.inputs.npz".
  std::filesystem::path output_file;
  // Put the weights in "<output_file>.data" at any size.
  bool external_data = false;
  // The report as JSON, also where no model is given.
  std::filesystem::path report_file;

  // For finding a faulty rewrite: stop after this many, see the graph after each, and hear why rules held
  // back. The callbacks run on the calling thread.
  std::optional<int64_t> stop_after;
  std::function<void(std::string_view text)> print_graph, print_declined;

  // "cpu" or "cuda": where verification runs the result. The model does not depend on it.
  std::string backend = "cpu";
  ProgressCallback progress;

  // More inputs to verify on, after `feed`.
  std::vector<ValueSource> feeds;
  // Take input axes that share a size name as equal. The result may then be wrong where they are not.
  bool trust_size_names = false;
};

struct OptimizeResult {
  // Null where verification failed or `strict` was not met.
  std::optional<OnnxModel> model;
  Report report;
};

// Decomposes every Einsum, simplifies the rest, and verifies the result.
ONNXOPT_API absl::StatusOr<OptimizeResult> OptimizeModel(const OnnxModel& model,
                                                         const OptimizeOptions& options = {});
// The same with the pass decompose-einsum alone, which leaves the other nodes as they are. `options.passes`
// must be empty.
ONNXOPT_API absl::StatusOr<OptimizeResult> DecomposeEinsums(const OnnxModel& model,
                                                            const OptimizeOptions& options = {});

struct PassInfo {
  std::string name, summary;
};
ONNXOPT_API absl::StatusOr<std::vector<PassInfo>> ListPasses();

struct SeededFeedOptions {
  // As in OptimizeOptions. The other dynamic sizes are small ones that the model can run at.
  std::map<std::string, std::vector<int64_t>> shapes;
  std::map<std::string, int64_t> dims;
};

// Values for the inputs that have no default, the same on every call.
ONNXOPT_API absl::StatusOr<NamedValues> MakeSeededFeed(const OnnxModel& model,
                                                       const SeededFeedOptions& options = {});

enum class RunPrecision {
  kStrict,   // each type as the model states it
  kTf32,     // float32 factors of products and convolutions are first rounded to 10 fraction bits
  kFloat16,  // every float32 weight, input and node result is rounded to float16
  kFloat64,  // float16, bfloat16 and float32 are all double, in the outputs too
};

struct RunModelOptions {
  // That of MakeSeededFeed where it is null.
  std::optional<ValueSource> feed;
  RunPrecision precision = RunPrecision::kStrict;
  // Run this often, for the best time.
  int repeat = 1;
  // An .npz file for the outputs.
  std::filesystem::path output_file;
  // "cpu" or "cuda".
  std::string backend = "cpu";
  // Give no outputs if a node falls back to the host.
  bool strict = false;
  ProgressCallback progress;
};

struct RunResult {
  NamedValues outputs;
  // A line for each output in the graph's order, with its type and first elements.
  std::string summary;
  BackendReport backend;
  double best_seconds = 0;
  // Unless empty, `strict` was not met, and there are no outputs.
  std::string refusal;
};

// Runs the model on the reference runtime.
ONNXOPT_API absl::StatusOr<RunResult> RunModel(const OnnxModel& model, const RunModelOptions& options = {});

struct VerificationOptions {
  // Inputs to compare on. Two models are also compared on generated ones. `feeds` takes several.
  std::optional<ValueSource> feed;
  // The result as JSON.
  std::filesystem::path report_file;
  // An .npz file for generated inputs that show a difference.
  std::filesystem::path failing_feed_file;
  // "cpu" or "cuda": where the second model runs. With expected outputs, the model runs there too, and must
  // also agree with the CPU.
  std::string backend = "cpu";
  ProgressCallback progress;
  // More inputs to compare two models on, after `feed`.
  std::vector<ValueSource> feeds;
  // Generate only inputs whose axes are equal where they share a size name.
  bool trust_size_names = false;
};

// Do two models compute the same?
ONNXOPT_API absl::StatusOr<VerificationReport> VerifyModels(const OnnxModel& first, const OnnxModel& second,
                                                            const VerificationOptions& options = {});
// Did another runtime compute these outputs rightly from `options.feed`?
ONNXOPT_API absl::StatusOr<VerificationReport> VerifyOutputs(const OnnxModel& model,
                                                             const ValueSource& expected,
                                                             const VerificationOptions& options = {});

// Such as "0.1.0".
ONNXOPT_API std::string_view Version();

}  // namespace onnxopt
