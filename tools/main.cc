// The onnx-opt command: it parses the flags, calls the library, and prints.
#include <CLI/CLI.hpp>
#include <iostream>
#include <new>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "onnxopt/onnxopt.h"

namespace onnxopt {
namespace {

enum ExitStatus { kDone = 0, kDiffers = 1, kBadInput = 2 };

constexpr const char* kFooter = R"(Other commands, each with its own --help:
  onnx-opt run MODEL [--input FEED] [--output OUT.npz]
  onnx-opt verify A B [--input FEED]
  onnx-opt verify MODEL --input FEED --expect OUT.npz
  onnx-opt explain EQUATION --shapes 4x128x312,312x12x26

Examples:
  onnx-opt model.onnx -o small.onnx
  onnx-opt model.onnx -o small.onnx --dim batch=1 --strict --report report.json

Exit status: 0 done; 1 results differ, or --strict is not met; 2 bad input or usage.
Only status 0 writes a model.)";

constexpr const char* kFeedHelp = "Inputs: an .npz file, or a folder of input_N.pb";

int Fail(std::string_view message, ExitStatus status = kBadInput) {
  std::cerr << "onnx-opt: " << Printable(message) << "\n";
  return status;
}

// Null where the command should go on.
std::optional<int> Parse(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app.exit(error) : Fail(absl::StrCat(error.what(), "; see --help"));
  }
}

template <typename Enum>
void AddChoice(CLI::App& app, const std::string& flag, Enum& choice, std::map<std::string, Enum> names,
               const std::string& help) {
  std::vector<std::string> keys;
  for (const auto& [name, value] : names) keys.push_back(name);
  app.add_option_function<std::string>(
         flag, [&choice, names](const std::string& name) { choice = names.at(name); }, help)
      ->check(CLI::IsMember(keys));
}

void AddBackend(CLI::App& app) {
  const auto check = [](const std::string& name) {
    if (name != "cpu")
      throw CLI::ValidationError("--backend", "this build has no '" + name + "' backend, only 'cpu'");
  };
  app.add_option_function<std::string>("--backend", check, "Where the reference runtime runs: cpu")
      ->type_name("NAME");
}

// A flag that takes one argument each time that it is given.
CLI::Option* AddRepeated(CLI::App& app, const std::string& flag,
                         const std::function<void(const std::string&)>& take, const std::string& help) {
  return app.add_option_function<std::string>(flag, take, help)->trigger_on_parse();
}

// "x:1,3,224,224". Input names may hold colons themselves.
void ParseShape(const std::string& text, OptimizeOptions& options) {
  const size_t colon = text.rfind(':');
  std::vector<int64_t> sizes;
  for (const std::string_view word :
       absl::StrSplit(std::string_view(text).substr(colon + 1), absl::ByAnyChar(",x"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word == "?" ? "-1" : word, &sizes.emplace_back())) {
      throw CLI::ValidationError("--shape", "'" + text + "' is not like x:1,3,224,224");
    }
  }
  options.shapes[colon == std::string::npos ? "" : text.substr(0, colon)] = sizes;
}

// "batch=1,seq=128"
void AddNamedSizes(CLI::App& app, const std::string& flag, std::map<std::string, int64_t>& sizes,
                   const std::string& help) {
  const auto parse = [&sizes, flag](const std::string& text) {
    for (const std::string_view pair : absl::StrSplit(text, ',')) {
      const size_t sign = pair.rfind('=');
      if (sign == std::string_view::npos ||
          !absl::SimpleAtoi(pair.substr(sign + 1), &sizes[std::string(pair.substr(0, sign))])) {
        throw CLI::ValidationError(flag, "'" + text + "' is not like batch=1");
      }
    }
  };
  AddRepeated(app, flag, parse, help)->type_name("NAME=SIZE");
}

template <typename T>
void AddList(CLI::App& app, const std::string& flag, std::vector<T>& list, const std::string& help) {
  app.add_option(flag, list, help)->delimiter(',')->allow_extra_args(false)->type_name("A,B");
}

void AddPlanningFlags(CLI::App& app, std::map<std::string, int64_t>& hints, std::optional<int>& max_rank) {
  AddNamedSizes(app, "--hint", hints, "Plan Einsums for this typical value of a size that stays dynamic");
  app.add_option("--max-rank", max_rank, "Keep the tensors of an Einsum's lowering within N axes")
      ->type_name("N");
}

void AddDebuggingFlags(CLI::App& app, OptimizeOptions& options) {
  constexpr const char* kGroup = "Finding a faulty rewrite";
  const auto print = [](std::string_view text) { std::cerr << Printable(text); };
  app.add_option("--stop-after", options.stop_after, "Stop after N rewrites")
      ->check(CLI::Range(int64_t{0}, std::numeric_limits<int64_t>::max()).description(""))
      ->type_name("N")
      ->group(kGroup);
  app.add_flag_callback(
         "--print-after-each", [&options, print] { options.print_graph = print; },
         "Print the graph after each rewrite")
      ->group(kGroup);
  app.add_flag_callback(
         "--print-declined", [&options, print] { options.print_declined = print; },
         "Print why each rule held back")
      ->group(kGroup);
}

int OptimizeCommand(int argc, char** argv) {
  CLI::App app(
      "Optimizes an ONNX model: decomposes every Einsum, simplifies the rest, and verifies the result.",
      "onnx-opt");
  std::string input, output;
  bool list_passes = false, quiet = false;
  OptimizeOptions options;
  app.add_option("IN", input, "The model: .onnx or .onnxtxt");
  app.add_option("OUT,-o,--output", output, "Where the result goes: .onnx or .onnxtxt");
  AddList(app, "--passes", options.passes, "Run only these passes");
  AddList(app, "--skip", options.skip, "Run all passes but these");
  app.add_flag("--list-passes", list_passes, "Print the passes and exit");
  AddChoice(app, "--verify", options.verify,
            {{"auto", VerifyMode::kAuto}, {"each", VerifyMode::kEach}, {"off", VerifyMode::kOff}},
            "auto (default): the whole model; each: also every rewrite");
  app.add_option("--input", options.input, absl::StrCat(kFeedHelp, ", to verify on"))->type_name("FEED");
  AddRepeated(
      app, "--shape", [&](const std::string& text) { ParseShape(text, options); },
      "Pin an input's sizes; ? stays dynamic")
      ->type_name("NAME:1,3,224,224");
  AddNamedSizes(app, "--dim", options.dims, "Pin a named size");
  AddPlanningFlags(app, options.hints, options.max_rank);
  app.add_option("--opset", options.opset, "Raise the model to this opset, which admits more fusions")
      ->type_name("N");
  app.add_option("--max-growth", options.max_growth,
                 "What folding may add, such as 4MB; by default 128KiB and a tenth of the weights")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("BYTES");
  AddList(app, "--outputs", options.outputs, "Keep only these outputs");
  app.add_flag("--freeze-defaults", options.freeze_defaults,
               "Make the inputs that have a default into constants");
  AddBackend(app);
  app.add_flag("--strict", options.strict, "Fail if an Einsum is kept or verification is incomplete");
  app.add_flag("--external-data", options.external_data, "Write the weights to OUT.data, also below 2 GB");
  app.add_option("--report", options.report, "Write the report as JSON")->type_name("FILE");
  app.add_flag("-q,--quiet", quiet, "Print the summary only on a failure");
  AddDebuggingFlags(app, options);
  app.set_version_flag("--version", "onnx-opt " + Version());
  app.footer(kFooter);
  app.get_formatter()->enable_footer_formatting(false);
  if (const std::optional<int> status = Parse(app, argc, argv)) return *status;

  if (list_passes) {
    for (const PassInfo& pass : ListPasses())
      std::cout << absl::StrFormat("%-26s%s\n", pass.name, pass.summary);
    return kDone;
  }
  if (input.empty() || output.empty())
    return Fail("give a model and an output, as in: onnx-opt model.onnx -o small.onnx; see --help");
  const absl::StatusOr<Report> report = OptimizeFile(input, output, options);
  if (!report.ok()) return Fail(report.status().message());
  if (!report->written) {
    std::cerr << Summarize(*report);
    return Fail(absl::StrCat(report->refusal, ", so ", output, " was not written"), kDiffers);
  }
  if (!quiet) std::cout << Summarize(*report) << "Wrote " << Printable(output) << "\n";
  return kDone;
}

int RunCommand(int argc, char** argv) {
  CLI::App app("Runs a model on the reference runtime.", "onnx-opt run");
  std::string model;
  RunFileOptions options;
  app.add_option("MODEL", model)->required();
  app.add_option("--input", options.input, absl::StrCat(kFeedHelp, "; seeded ones by default"))
      ->type_name("FEED");
  app.add_option("-o,--output", options.output, "Write the outputs as .npz")->type_name("FILE");
  AddChoice(
      app, "--precision", options.precision,
      {{"strict", RunPrecision::kStrict}, {"tf32", RunPrecision::kTf32}, {"float64", RunPrecision::kFloat64}},
      "strict (default): the model's own types");
  AddBackend(app);
  app.add_option("--repeat", options.repeat, "Run this often, and print the best time")
      ->check(CLI::Range(1, 1'000'000));
  if (const std::optional<int> status = Parse(app, argc, argv)) return *status;

  const absl::StatusOr<RunReport> report = RunFile(model, options);
  if (!report.ok()) return Fail(report.status().message());
  for (const std::string& line : report->outputs) std::cout << Printable(line) << "\n";
  std::cerr << "ran on " << report->backend << ", precision "
            << (app.count("--precision") ? app["--precision"]->as<std::string>() : "strict") << "\n";
  if (app.count("--repeat"))
    std::cerr << absl::StrFormat("best of %d runs: %.3f ms\n", options.repeat, report->best_seconds * 1e3);
  return kDone;
}

int VerifyCommand(int argc, char** argv) {
  CLI::App app("Compares two models, or a model with the outputs that another runtime gave.",
               "onnx-opt verify");
  std::string first, second, expected;
  bool strict = false;
  VerifyFileOptions options;
  app.add_option("A", first, "The original model")->required();
  app.add_option("B", second, "The model to compare with it");
  app.add_option("--input", options.input, kFeedHelp)->type_name("FEED");
  app.add_option("--expect", expected, "Outputs to compare with it: an .npz file, or a folder of output_N.pb")
      ->type_name("FILE");
  AddBackend(app);
  app.add_flag("--strict", strict, "Fail if verification is incomplete");
  app.add_option("--report", options.report, "Write the result as JSON")->type_name("FILE");
  if (const std::optional<int> status = Parse(app, argc, argv)) return *status;
  if (second.empty() == expected.empty())
    return Fail("give either a second model or --expect; see onnx-opt verify --help");

  const auto report =
      second.empty() ? VerifyOutputs(first, expected, options) : VerifyFiles(first, second, options);
  if (!report.ok()) return Fail(report.status().message());
  std::cout << Summarize(*report);
  return report->status == "failed" || (strict && report->status != "passed") ? kDiffers : kDone;
}

int ExplainCommand(int argc, char** argv) {
  CLI::App app("Prints the plan for an Einsum equation.", "onnx-opt explain");
  std::string equation, shapes;
  ExplainOptions options;
  app.add_option("EQUATION", equation, "Such as 'abc,cde->abde'; quote it, or the shell takes the >")
      ->required();
  app.add_option("--shapes", shapes, "Such as 4x128x312,312x12x26; a name is a dynamic size")
      ->required()
      ->type_name("SHAPES");
  AddList(app, "--constant", options.constants, "The operands that are constants, counting from 0");
  AddPlanningFlags(app, options.hints, options.max_rank);
  if (const std::optional<int> status = Parse(app, argc, argv)) return *status;

  const absl::StatusOr<std::string> table = Explain(equation, shapes, options);
  if (!table.ok()) return Fail(table.status().message());
  std::cout << Printable(*table);
  return kDone;
}

int Main(int argc, char** argv) {
  const std::string_view command = argc > 1 ? argv[1] : "";
  if (command == "run") return RunCommand(argc - 1, argv + 1);
  if (command == "verify") return VerifyCommand(argc - 1, argv + 1);
  if (command == "explain") return ExplainCommand(argc - 1, argv + 1);
  return OptimizeCommand(argc, argv);
}

}  // namespace
}  // namespace onnxopt

int main(int argc, char** argv) {
  try {
    return onnxopt::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    return onnxopt::Fail("out of memory");
  }
}
