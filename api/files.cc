#include "api/files.h"

#include "graph/inference/inference.h"
#include "graph/io/atomic_file.h"
#include "graph/io/model_io.h"
#include "graph/io/tensor_io.h"

namespace onnxopt {
namespace {

absl::StatusOr<Tensor> AsStated(const Tensor& tensor, const Value& value) {
  const DataType stated = value.type.element;
  const bool widened =
      tensor.type() == DataType::kFloat && stated != DataType::kUndefined && !NumpyHasType(stated);
  return widened ? CastTensor(tensor, stated) : tensor;
}

absl::StatusOr<Feed> LoadFor(std::span<Value* const> values, const std::filesystem::path& path,
                             std::string_view stem) {
  std::vector<std::string> names;
  for (const bool with_default : {false, true}) {
    for (const Value* value : values) {
      if ((value->is_input() && value->weight) == with_default) names.push_back(value->name);
    }
  }
  ABSL_ASSIGN_OR_RETURN(const NamedTensors tensors, LoadTensors(path, stem, names));
  Feed feed(tensors.begin(), tensors.end());
  for (const Value* value : values) {
    const std::vector<Container>& containers = value->type.containers;
    std::vector<Tensor> sequence;
    while (std::ranges::count(containers, Container::kSequence) > 0) {
      const auto entry = feed.extract(absl::StrCat(value->name, ".", sequence.size()));
      if (!entry) break;
      ABSL_ASSIGN_OR_RETURN(sequence.emplace_back(), AsStated(*entry.mapped().tensor(), *value));
    }
    if (feed.contains(value->name) && feed[value->name].tensor()) {
      ABSL_ASSIGN_OR_RETURN(feed[value->name], AsStated(*feed[value->name].tensor(), *value));
    } else if (!containers.empty()) {
      feed[value->name] =
          sequence.empty() && containers[0] == Container::kOptional ? Datum() : Datum(sequence);
    }
  }
  return feed;
}

}  // namespace

absl::StatusOr<Model> OpenModel(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(Model model, LoadModel(path));
  ABSL_RETURN_IF_ERROR(Within(path.string(), InferTypes(model)));
  return model;
}

absl::StatusOr<Feed> LoadInputs(const Model& model, const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(Feed feed, LoadFor(model.graph->inputs(), path, "input"));
  ABSL_RETURN_IF_ERROR(Within(path.string(), CheckFeed(model, feed)));
  return feed;
}

absl::StatusOr<Feed> LoadOutputs(const Model& model, const std::filesystem::path& path) {
  return LoadFor(model.graph->outputs(), path, "output");
}

absl::Status SaveFeed(const Feed& values, const std::filesystem::path& path) {
  NamedTensors tensors;
  const auto add = [&](std::string name, const Tensor& tensor) -> absl::Status {
    ABSL_ASSIGN_OR_RETURN(Tensor stored,
                          NumpyHasType(tensor.type()) ? tensor : CastTensor(tensor, DataType::kFloat));
    tensors.emplace_back(std::move(name), std::move(stored));
    return absl::OkStatus();
  };
  for (const auto& [name, value] : values) {
    if (value.tensor()) {
      ABSL_RETURN_IF_ERROR(add(name, *value.tensor()));
    }
    for (size_t i = 0; value.sequence() && i < value.sequence()->size(); ++i) {
      ABSL_RETURN_IF_ERROR(add(absl::StrCat(name, ".", i), (*value.sequence())[i]));
    }
  }
  return SaveTensors(tensors, path);
}

absl::Status CheckSideOutput(const std::filesystem::path& path, const Model& model,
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
  return CheckWritable(path);
}

VerificationReport ReportOf(const Verdict& verdict, const std::filesystem::path& inputs_path) {
  constexpr const char* kStatuses[] = {"passed", "partial", "failed"};
  VerificationReport report{kStatuses[static_cast<int>(verdict.status)],
                            verdict.reason,
                            verdict.notes,
                            verdict.runs,
                            verdict.error,
                            verdict.magnitude};
  if (verdict.difference) {
    report.value = verdict.difference->value;
    report.node = verdict.difference->node;
    report.max_error = verdict.difference->error;
  }
  if (!verdict.feed.empty() && !inputs_path.empty()) {
    const absl::Status saved = SaveFeed(verdict.feed, inputs_path);
    if (saved.ok()) report.saved_inputs = inputs_path.string();
    if (!saved.ok()) report.notes.push_back(absl::StrCat("the inputs could not be saved: ", saved.message()));
  }
  return report;
}

}  // namespace onnxopt
