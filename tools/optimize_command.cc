#include <iostream>

#include "absl/strings/str_format.h"
#include "onnxopt/onnxopt.h"
#include "tools/commands.h"
#include "tools/flag_values.h"
#include "tools/onnxsim.h"
#include "tools/progress_bar.h"
#include "tools/summary_stream.h"

namespace onnxopt {
namespace {

constexpr const char* kFooter = R"(Other commands, each with its own --help:
  onnx-opt run MODEL [--input FEED] [--output OUT.npz]
  onnx-opt verify A B [--input FEED]...
  onnx-opt verify MODEL --input FEED --expect OUT.npz
  onnx-opt explain EQUATION --shapes 4x128x312,312x12x26
  onnx-opt doctor
  python -m onnx_opt diagnose MODEL --runtime openvino:GPU

Examples:
  onnx-opt model.onnx -o small.onnx
  onnx-opt model.onnx -o small.onnx --dim batch=1 --strict --report report.json

Exit status: 0 done; 1 results differ, or --strict is not met; 2 bad input or usage, or an
unusable backend. Only status 0 writes a model.)";

using FlagAndReason = std::pair<const char*, const char*>;
constexpr FlagAndReason kOnnxsimSwitchesWithoutEffect[] = {
    {"--dynamic-input-shape", "sizes stay dynamic unless they are pinned"},
    {"--enable-fuse-bn", "BatchNormalization is folded by default"},
    {"--include-subgraph", "subgraphs are always optimized"},
    {"--skip-shape-inference", "every pass needs the shapes"},
};
constexpr FlagAndReason kOnnxsimFlagsWithoutEffect[] = {
    {"--check-atol", "the tolerance follows the model's own rounding"},
    {"--check-rtol", "the tolerance follows the model's own rounding"},
    {"--input-data-path", "give the inputs in one file, with --input"},
    {"--custom-lib", "unknown operators are kept, and the rest is verified"},
    {"--no-large-tensor", "folding is always limited; see --max-growth"},
};

void AddOptimizerFlags(CommandLine& line, OptimizeOptions& options) {
  line.Add("--passes", "A,B", TakeList(options.passes), "Run only these passes", Words::kRepeated);
  line.Add("--skip", "A,B", TakeList(options.skip), "Run all passes but these", Words::kRepeated);
  line.Add("--verify", "auto|each|off",
           TakeChoice(options.verify,
                      {{"auto", VerifyMode::kAuto}, {"each", VerifyMode::kEach}, {"off", VerifyMode::kOff}}),
           "auto (default): the whole model; each: also every rewrite");
  line.Add("--input", "FEED", TakeValuesFiles(options.feeds),
           absl::StrCat(kFeedHelp, ", to verify on as well; may be repeated"), Words::kRepeated);
  line.Add("--shape", "NAME:1,3,224,224", TakeShape(options.shapes), "Pin an input's sizes; ? stays dynamic",
           Words::kRepeated);
  line.Add("--dim", "NAME=SIZE", TakeNamedSizes(options.dims), "Pin a named size", Words::kRepeated);
  line.AddSwitch("--trust-size-names", options.trust_size_names,
                 "Take input axes that share a size name as equal");
  AddPlanningFlags(line, options.hints, options.max_rank);
  line.Add("--opset", "N", TakeNumber<int>(options.opset),
           "Raise the model to this opset, which admits more fusions");
  const auto take_growth = [&options](const std::string& word) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(options.max_growth, ParseByteSize(word));
    return absl::OkStatus();
  };
  line.Add("--max-growth", "BYTES", take_growth,
           "What folding may add, such as 4MB; by default 128KiB and a tenth of the weights");
  line.Add("--outputs", "A,B", TakeList(options.outputs), "Keep only these outputs", Words::kRepeated);
  line.AddSwitch("--freeze-defaults", options.freeze_defaults,
                 "Make the inputs that have a default into constants");
  line.Add("--backend", "cpu|cuda", TakeText(options.backend), "Where verification runs the result");
  line.AddSwitch("--strict", options.strict,
                 "Fail if an Einsum is kept, verification is incomplete, or a node falls back to the host");
  line.AddSwitch("--external-data", options.external_data, "Write the weights to OUT.data, also below 2 GB");
  line.Add("--report", "FILE", TakeText(options.report_file), "Write the report as JSON");
}

void AddDebuggingFlags(CommandLine& line, OptimizeOptions& options) {
  line.StartGroup("Finding a faulty rewrite");
  const auto print = [](std::string_view text) { std::cerr << Printable(text); };
  line.Add("--stop-after", "N", TakeNumber<int64_t>(options.stop_after), "Stop after N rewrites");
  line.AddSwitch(
      "--print-after-each", [&options, print] { options.print_graph = print; },
      "Print the graph after each rewrite");
  line.AddSwitch(
      "--print-declined", [&options, print] { options.print_declined = print; },
      "Print why each rule held back");
}

void AddOnnxsimFlags(CommandLine& line, OptimizeOptions& options, OnnxsimArguments& arguments,
                     std::string& check_count) {
  line.StartGroup("As in onnxsim");
  line.Add("CHECK_N", "", TakeText(check_count),
           "A number, as in onnxsim; the result is verified with or without it");
  line.Add("--overwrite-input-shape,--input-shape", "SHAPE",
           TakeShape(options.shapes, /*zero_is_dynamic=*/true), "As --shape; 0 stays dynamic too",
           Words::kSeveral);
  line.Add("--test-input-shape", "SHAPE", TakeShape(arguments.test_shapes),
           "Also verify at these sizes, and keep them dynamic", Words::kSeveral);
  const auto take_skipped = [&arguments](const std::string& word) {
    arguments.only_fold |= word.empty();
    if (!word.empty()) arguments.skipped.push_back(word);
    return absl::OkStatus();
  };
  line.Add("--skip-optimization,--skip-optimizer", "NAME", take_skipped,
           "Skip the passes that stand for these optimizers; with no name, only fold constants", Words::kAny);
  line.AddSwitch(
      "--skip-fuse-bn", [&arguments] { arguments.skipped.emplace_back("fuse_bn_into_conv"); },
      "As --skip fold-into-weights");
  line.AddSwitch(
      "--skip-constant-folding", [&arguments] { arguments.skipped.emplace_back("fold-constants"); },
      "As --skip fold-constants");
  line.Add("--unused-output", "NAME", TakeList(arguments.unused_outputs), "Drop these outputs",
           Words::kSeveral);
  line.Add("--target-opset", "N", TakeNumber<int>(options.opset), "As --opset");
  line.AddSwitch("--save-as-external-data", options.external_data, "As --external-data");
  line.AddSwitch("--mutable-initializer", [] {}, "The default here; see --freeze-defaults");

  // An empty heading keeps these out of the help.
  line.StartGroup("");
  for (const auto& [flag, why] : kOnnxsimSwitchesWithoutEffect)
    line.AddSwitch(flag, [flag, why] { Warn(absl::StrCat(flag, " has no effect: ", why)); }, "");
  for (const auto& [flag, why] : kOnnxsimFlagsWithoutEffect) {
    const auto warn = [flag, why](const std::string&) {
      Warn(absl::StrCat(flag, " has no effect: ", why));
      return absl::OkStatus();
    };
    line.Add(flag, "", warn, "", Words::kAny);
  }
}

int PrintPasses() {
  const absl::StatusOr<std::vector<PassInfo>> passes = ListPasses();
  if (!passes.ok()) return Fail(passes.status().message());
  for (const PassInfo& pass : *passes) std::cout << absl::StrFormat("%-26s%s\n", pass.name, pass.summary);
  return kDone;
}

absl::StatusOr<OptimizeResult> Optimize(const std::string& path, const OnnxsimArguments& onnxsim,
                                        OptimizeOptions options, bool quiet) {
  const bool shows_progress = !quiet && !options.print_graph && !options.print_declined;
  std::optional<ProgressBar> bar(std::in_place, shows_progress);
  ABSL_ASSIGN_OR_RETURN(const OnnxModel model, OnnxModel::Load(path));
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> warnings,
                        ApplyOnnxsimArguments(onnxsim, model, options));
  if (!warnings.empty()) {
    bar.reset();
    for (const std::string& warning : warnings) Warn(warning);
    bar.emplace(shows_progress);
  }
  options.progress = bar->Callback();
  return OptimizeModel(model, options);
}

}  // namespace

int OptimizeCommand(int argc, char** argv) {
  CommandLine line(
      "onnx-opt",
      "Optimizes an ONNX model: decomposes every Einsum, simplifies the rest, and verifies the result.",
      kFooter);
  std::string input, check_count = "0";
  bool list_passes = false, quiet = false, version = false;
  OptimizeOptions options;
  OnnxsimArguments onnxsim;
  line.Add("IN", "", TakeText(input), "The model: .onnx, .onnxtxt, .textproto or .json");
  line.Add("OUT,-o,--output", "FILE", TakeText(options.output_file),
           "Where the result goes: .onnx, .onnxtxt, .textproto or .json");
  AddOptimizerFlags(line, options);
  line.AddSwitch("-q,--quiet", quiet, "Show no progress, and print the summary only on a failure");
  line.AddSwitch("--list-passes", list_passes, "Print the passes and exit");
  line.AddSwitch("--version", version, "Print the version and exit");
  AddDebuggingFlags(line, options);
  AddOnnxsimFlags(line, options, onnxsim, check_count);
  if (const std::optional<int> status = line.Parse(argc, argv)) return *status;
  // Only now, since the value of an unknown flag lands here too, and that flag is the fault.
  if (int count = 0; !absl::SimpleAtoi(check_count, &count))
    return Fail(absl::StrCat("'", check_count, "' is one word too many; see --help"));

  if (version) {
    std::cout << "onnx-opt " << Version() << "\n";
    return kDone;
  }
  if (list_passes) return PrintPasses();
  const std::string output = options.output_file;
  if (input.empty() || output.empty())
    return Fail("give a model and an output, as in: onnx-opt model.onnx -o small.onnx; see --help");
  const absl::StatusOr<OptimizeResult> result = Optimize(input, onnxsim, options, quiet);
  if (!result.ok()) return Fail(result.status().message());
  const Report& report = result->report;
  if (!report.written) {
    std::cerr << Summarize(report);
    return Fail(absl::StrCat(report.refusal, ", so ", output, " was not written"), kDiffers);
  }
  if (!quiet)
    SummaryStream({options.output_file, options.report_file})
        << Summarize(report) << "Wrote " << Printable(output) << "\n";
  return kDone;
}

}  // namespace onnxopt
