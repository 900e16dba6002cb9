#include "api/guard.h"
#include "api/opened_model.h"
#include "graph/clone.h"
#include "graph/inference/inference.h"
#include "graph/io/model_io.h"

namespace onnxopt {

struct OnnxModel::State {
  Model model;
  std::string name;
  std::vector<std::string> inputs, outputs;
};

namespace {

absl::StatusOr<OnnxModel> Wrapped(absl::StatusOr<Model> model, std::string name = "") {
  if (!model.ok()) return model.status();
  return ModelAccess::Wrap(*std::move(model), std::move(name));
}

}  // namespace

OnnxModel ModelAccess::Wrap(Model model, std::string name) {
  auto state = std::make_shared<OnnxModel::State>(std::move(model), std::move(name));
  for (const Value* input : state->model.graph->inputs()) state->inputs.push_back(input->name);
  for (const Value* output : state->model.graph->outputs()) state->outputs.push_back(output->name);
  return OnnxModel(std::move(state));
}

const Model& ModelAccess::Read(const OnnxModel& model) { return model.state_->model; }

const std::string& ModelAccess::Name(const OnnxModel& model) { return model.state_->name; }

Model ModelAccess::Copy(const OnnxModel& model) {
  Model copy = Clone(Read(model));
  copy.sizes = {};
  ForgetTypes(*copy.graph);
  return copy;
}

absl::StatusOr<Model> Inferred(const OnnxModel& model, bool trust_size_names) {
  Model copy = ModelAccess::Copy(model);
  copy.sizes.trust_names = trust_size_names;
  ABSL_RETURN_IF_ERROR(About(model, InferTypes(copy)));
  return copy;
}

absl::StatusOr<OnnxModel> OnnxModel::Load(const std::filesystem::path& path) {
  return Guarded([&] { return Wrapped(LoadModel(path), path.string()); });
}

absl::StatusOr<OnnxModel> OnnxModel::FromBytes(std::string bytes) {
  return Guarded([&] { return Wrapped(ParseModelBytes(std::move(bytes))); });
}

absl::StatusOr<OnnxModel> OnnxModel::FromText(std::string_view text) {
  return Guarded([&] { return Wrapped(ParseModelText(text)); });
}

absl::Status OnnxModel::Save(const std::filesystem::path& path, const SaveModelOptions& options) const {
  return Guarded([&] { return SaveModel(state_->model, path, {.external_data = options.external_data}); });
}

absl::StatusOr<std::string> OnnxModel::ToBytes() const {
  return Guarded([&] { return SerializeModel(state_->model); });
}

const std::vector<std::string>& OnnxModel::input_names() const { return state_->inputs; }

const std::vector<std::string>& OnnxModel::output_names() const { return state_->outputs; }

const std::vector<std::filesystem::path>& OnnxModel::source_files() const {
  return state_->model.source_files;
}

}  // namespace onnxopt
