#include <algorithm>

#include "api/files.h"
#include "einsum/plan.h"
#include "graph/inference/inference.h"
#include "graph/io/atomic_file.h"
#include "graph/io/model_io.h"
#include "onnxopt/onnxopt.h"
#include "passes/declarations.h"
#include "passes/interface.h"
#include "passes/verified_pipeline.h"

namespace onnxopt {
namespace {

std::map<std::string, int64_t> CountOperators(const Model& model) {
  std::map<std::string, int64_t> counts;
  const auto count = [&](const Node& node) {
    ++counts[node.domain.empty() ? node.op : absl::StrCat(node.domain, ".", node.op)];
  };
  ForEachNode(*model.graph, count);
  for (const auto& function : model.functions) ForEachNode(function->body, count);
  return counts;
}

EinsumReport ReportOf(const EinsumRow& row) {
  constexpr const char* kStatuses[] = {"decomposed", "folded", "removed", "kept"};
  return {row.name,   row.equation, kStatuses[static_cast<int>(row.status)],
          row.reason, row.ops,      row.exact_check};
}

std::string Refusal(const Report& report, bool strict) {
  if (report.verification.status == "failed") return "the result differs from the original";
  if (strict && std::ranges::count(report.einsums, "kept", &EinsumReport::status) > 0)
    return "--strict is set, and an Einsum is kept";
  if (strict && report.verification.status == "partial")
    return "--strict is set, and verification is incomplete";
  return "";
}

absl::StatusOr<Model> Prepare(const std::filesystem::path& path, const OptimizeOptions& options) {
  ABSL_ASSIGN_OR_RETURN(Model model, LoadModel(path));
  if (options.freeze_defaults) FreezeDefaults(model);
  if (!options.outputs.empty()) {
    ABSL_RETURN_IF_ERROR(Within(path.string(), KeepOutputs(model, options.outputs)));
  }
  ABSL_RETURN_IF_ERROR(Within(path.string(), CheckSizeNames(model, options.hints)));
  ABSL_RETURN_IF_ERROR(Within(path.string(), PinSizes(model, options.shapes, options.dims)));
  ABSL_RETURN_IF_ERROR(Within(path.string(), InferTypes(model)));
  return model;
}

absl::StatusOr<PipelineOptions> PipelineOptionsOf(const OptimizeOptions& options) {
  if (options.max_rank && *options.max_rank < einsum::kLeastMaxRank)
    return Invalid("--max-rank must be at least ", einsum::kLeastMaxRank);
  PipelineOptions pipeline{.max_growth = options.max_growth,
                           .typical_sizes = options.hints,
                           .opset = options.opset,
                           .max_rank = options.max_rank};
  ABSL_ASSIGN_OR_RETURN(pipeline.passes, SelectPasses(options.passes, options.skip));
  pipeline.max_rewrites = options.stop_after.value_or(pipeline.max_rewrites);
  if (options.print_graph) {
    pipeline.after_rewrite = [&](const Model& model, std::string_view pass, int64_t number) {
      std::string text = absl::StrCat("# after rewrite ", number, ", by ", pass, "\n");
      for (const Node& node : model.graph->nodes()) absl::StrAppend(&text, PrintNode(node), "\n");
      options.print_graph(text);
    };
  }
  if (options.print_declined) {
    pipeline.on_decline = [&](const Node& node, std::string_view pass, std::string_view why) {
      options.print_declined(absl::StrCat(pass, " leaves ", Describe(node), ": ", why, "\n"));
    };
  }
  return pipeline;
}

Checking CheckingOf(VerifyMode mode) {
  return mode == VerifyMode::kOff    ? Checking::kOff
         : mode == VerifyMode::kEach ? Checking::kEach
                                     : Checking::kWhole;
}

}  // namespace

absl::StatusOr<Report> OptimizeFile(const std::filesystem::path& path, const std::filesystem::path& output,
                                    const OptimizeOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const PipelineOptions pipeline, PipelineOptionsOf(options));
  ABSL_ASSIGN_OR_RETURN(const Model original, Prepare(path, options));
  ABSL_RETURN_IF_ERROR(CheckWritable(output));
  ABSL_RETURN_IF_ERROR(CheckSideOutput(options.report, original, {output, options.input}));
  VerifyOptions verify;
  if (!options.input.empty()) {
    ABSL_ASSIGN_OR_RETURN(verify.feed, LoadInputs(original, options.input));
  }

  ABSL_ASSIGN_OR_RETURN(
      VerifiedResult result,
      Within(path.string(), RunVerifiedPipeline(original, pipeline, CheckingOf(options.verify), verify)));
  Report report{.operators_before = CountOperators(original),
                .operators_after = CountOperators(result.model),
                .passes = result.pipeline.rewrites,
                .notes = result.pipeline.notes};
  if (const int count = CountBlockingDefaults(result.model); count > 0) {
    report.notes.push_back(absl::StrCat(count, count == 1 ? " input has" : " inputs have",
                                        " a default that a feed may override, which blocks folding; "
                                        "--freeze-defaults makes such inputs constants"));
  }
  for (const EinsumRow& row : result.pipeline.einsums) report.einsums.push_back(ReportOf(row));
  if (result.verdict) {
    report.verification = ReportOf(*result.verdict, verify.feed ? "" : output.string() + ".inputs.npz");
    report.verification.pass = result.faulty_pass;
  } else {
    report.verification.reason = "--verify off was given";
  }

  report.refusal = Refusal(report, options.strict);
  report.written = report.refusal.empty();
  if (report.written) {
    ReconcileDeclarations(result.model, /*sharpen=*/!options.shapes.empty() || !options.dims.empty());
    const auto note = [&](const std::string& message) { report.notes.push_back(message); };
    ABSL_RETURN_IF_ERROR(
        SaveModel(result.model, output, {.external_data = options.external_data, .warn = note}));
  }
  // An error would say that no model was written.
  const absl::Status reported =
      options.report.empty() ? absl::OkStatus() : WriteFileAtomically(options.report, ToJson(report));
  if (!reported.ok())
    report.notes.push_back(absl::StrCat("the report was not written: ", reported.message()));
  return report;
}

std::vector<PassInfo> ListPasses() {
  std::vector<PassInfo> passes;
  for (const Pass& pass : AllPasses()) passes.push_back({std::string(pass.name), std::string(pass.summary)});
  return passes;
}

}  // namespace onnxopt
