// onnx_opt._core: the library's calls with plain arguments. onnx_opt/_core.pyi has their signatures.
#include "python/conversions.h"
#include "tools/onnxsim.h"

namespace onnxopt::python {
namespace {

nb::list ListOf(const std::vector<std::string>& names) {
  nb::list list;
  for (const std::string& name : names) list.append(StrOf(name));
  return list;
}

nb::list SourceFilesOf(const OnnxModel& model) {
  nb::list list;
  for (const std::filesystem::path& path : model.source_files()) list.append(path);
  return list;
}

// None where the model is too large for one message.
nb::object BytesOf(const OnnxModel& model) {
  const std::optional<std::string> bytes = Call([&]() -> absl::StatusOr<std::optional<std::string>> {
    absl::StatusOr<std::string> serialized = model.ToBytes();
    if (absl::IsResourceExhausted(serialized.status())) return std::nullopt;
    if (!serialized.ok()) return serialized.status();
    return std::optional(*std::move(serialized));
  });
  return bytes ? nb::bytes(bytes->data(), bytes->size()) : nb::none();
}

OptimizeOptions ReadOptimizeOptions(const Keywords& keywords) {
  OptimizeOptions options;
  keywords.Read("passes", options.passes);
  keywords.Read("skip", options.skip);
  keywords.ReadChoice("verify", {"auto", "each", "off"}, options.verify);
  keywords.Read("feed", options.feeds);
  keywords.Read("trust_size_names", options.trust_size_names);
  keywords.Read("shape", options.shapes);
  keywords.Read("dim", options.dims);
  keywords.Read("hint", options.hints);
  keywords.Read("opset", options.opset);
  keywords.Read("max_rank", options.max_rank);
  keywords.Read("max_growth", options.max_growth);
  keywords.Read("outputs", options.outputs);
  keywords.Read("freeze_defaults", options.freeze_defaults);
  keywords.Read("strict", options.strict);
  keywords.Read("output", options.output_file);
  keywords.Read("external_data", options.external_data);
  keywords.Read("report", options.report_file);
  keywords.Read("stop_after", options.stop_after);
  keywords.Read("print_after_each", options.print_graph);
  keywords.Read("print_declined", options.print_declined);
  keywords.Read("backend", options.backend);
  return options;
}

OnnxsimArguments ReadOnnxsimArguments(const Keywords& keywords) {
  OnnxsimArguments arguments;
  keywords.Read("only_fold", arguments.only_fold);
  keywords.Read("skipped_optimizers", arguments.skipped);
  keywords.Read("unused_output", arguments.unused_outputs);
  keywords.Read("test_input_shapes", arguments.test_shapes);
  std::optional<ValueSource> values;
  keywords.Read("input_data", values);
  if (values) arguments.test_values = std::get<NamedValues>(*std::move(values));
  return arguments;
}

nb::dict Optimize(const OnnxModel& model, nb::kwargs all) {
  const Keywords keywords(std::move(all));
  OptimizeOptions options = ReadOptimizeOptions(keywords);
  const OnnxsimArguments onnxsim = ReadOnnxsimArguments(keywords);
  nb::dict outcome;
  outcome["warnings"] = ListOf(Call([&] { return ApplyOnnxsimArguments(onnxsim, model, options); }));
  const OptimizeResult result = Call([&] { return OptimizeModel(model, options); });
  outcome["model"] = nb::cast(result.model, nb::rv_policy::copy);
  outcome["report"] = StrOf(ToJson(result.report));
  outcome["summary"] = StrOf(Summarize(result.report));
  outcome["failing_feed"] = DictOf(result.report.verification.feed);
  return outcome;
}

nb::dict Passes() {
  nb::dict passes;
  for (const PassInfo& pass : Call(ListPasses)) passes[StrOf(pass.name)] = StrOf(pass.summary);
  return passes;
}

nb::dict SeededFeed(const OnnxModel& model, nb::kwargs all) {
  const Keywords keywords(std::move(all));
  SeededFeedOptions options;
  keywords.Read("shape", options.shapes);
  keywords.Read("dim", options.dims);
  return DictOf(Call([&] { return MakeSeededFeed(model, options); }));
}

nb::dict Run(const OnnxModel& model, nb::kwargs all) {
  const Keywords keywords(std::move(all));
  RunModelOptions options;
  keywords.Read("feed", options.feed);
  keywords.ReadChoice("precision", {"strict", "tf32", "float16", "float64"}, options.precision);
  keywords.Read("backend", options.backend);
  keywords.Read("strict", options.strict);
  const RunResult result = Call([&] { return RunModel(model, options); });
  nb::dict outcome;
  outcome["outputs"] = DictOf(result.outputs);
  outcome["fallbacks"] = StrOf(result.backend.host_nodes.empty() ? "" : Summarize(result.backend));
  outcome["refusal"] = StrOf(result.refusal);
  return outcome;
}

nb::str Verify(const OnnxModel& model, nb::kwargs all) {
  const Keywords keywords(std::move(all));
  VerificationOptions options;
  std::optional<OnnxModel> other;
  std::optional<ValueSource> expected;
  keywords.Read("other", other);
  keywords.Read("expected", expected);
  keywords.Read("feed", options.feeds);
  keywords.Read("trust_size_names", options.trust_size_names);
  keywords.Read("failing_feed", options.failing_feed_file);
  keywords.Read("backend", options.backend);
  return StrOf(ToJson(Call([&] {
    return other ? VerifyModels(model, *other, options) : VerifyOutputs(model, expected.value(), options);
  })));
}

struct PlanArguments {
  explicit PlanArguments(const Keywords& keywords) {
    std::variant<std::string, std::vector<OperandShape>> given;
    keywords.Read("shapes", given);
    const auto* text = std::get_if<std::string>(&given);
    shapes = text ? Call([&] { return ParseOperandShapes(*text); }) : std::get<1>(given);
    keywords.Read("constant", options.constants);
    keywords.Read("hint", options.hints);
    keywords.Read("max_rank", options.max_rank);
    keywords.Read("left_to_right", options.left_to_right);
  }
  std::vector<OperandShape> shapes;
  PlanEinsumOptions options;
};

nb::str Explain(std::string_view equation, nb::kwargs all) {
  const PlanArguments arguments{Keywords(std::move(all))};
  return StrOf(Call([&] { return ExplainEinsum(equation, arguments.shapes, arguments.options); }));
}

nb::tuple Plan(std::string_view equation, nb::kwargs all) {
  const PlanArguments arguments{Keywords(std::move(all))};
  const EinsumPlan plan = Call([&] { return PlanEinsum(equation, arguments.shapes, arguments.options); });
  nb::list steps;
  for (const EinsumStep& step : plan.steps) {
    steps.append(nb::make_tuple(step.op, step.inputs, step.output, step.axes, step.shape, StrOf(step.labels),
                                step.constant, step.multiply_adds, step.elements_moved));
  }
  return nb::make_tuple(steps, plan.multiply_adds, plan.elements_moved, plan.peak_elements);
}

void Define(nb::module_& module) {
  using Path = std::filesystem::path;
  nb::class_<OnnxModel>(module, "Model")
      .def_static("load", [](const Path& path) { return Call([&] { return OnnxModel::Load(path); }); })
      .def_static("from_bytes",
                  [](const nb::bytes& bytes) {
                    const std::string_view view(bytes.c_str(), bytes.size());
                    return Call([&] { return OnnxModel::FromBytes(std::string(view)); });
                  })
      .def("save", [](const OnnxModel& model, const Path& path) { Call([&] { return model.Save(path); }); })
      .def("to_bytes", BytesOf)
      .def("source_files", SourceFilesOf)
      .def("input_names", [](const OnnxModel& model) { return ListOf(model.input_names()); })
      .def("output_names", [](const OnnxModel& model) { return ListOf(model.output_names()); });
  module.def("optimize", Optimize)
      .def("passes", Passes)
      .def("seeded_feed", SeededFeed)
      .def("run", Run)
      .def("verify", Verify)
      .def("explain", Explain)
      .def("plan", Plan)
      .def("version", Version);
}

}  // namespace
}  // namespace onnxopt::python

NB_MODULE(_core, module) {
  // A model that a traceback or a daemon thread holds at exit is no fault to print about.
  nanobind::set_leak_warnings(false);
  onnxopt::python::Define(module);
}
