// What the calls of the interface share: opening models and feeds, and reporting a verdict.
#pragma once

#include <filesystem>

#include "onnxopt/report.h"
#include "verify/verdict.h"

namespace onnxopt {

// Loaded, with its types inferred.
absl::StatusOr<Model> OpenModel(const std::filesystem::path& path);

// The tensors for the model's inputs, or for its outputs. A type that numpy lacks is stored as float32, a
// sequence as "name.0", "name.1" and so on, and an empty optional not at all.
absl::StatusOr<Feed> LoadInputs(const Model& model, const std::filesystem::path& path);
absl::StatusOr<Feed> LoadOutputs(const Model& model, const std::filesystem::path& path);
absl::Status SaveFeed(const Feed& values, const std::filesystem::path& path);

// For a report or an .npz, unless `path` is empty: it can be written, and is none of the model's files or
// `others`.
absl::Status CheckSideOutput(const std::filesystem::path& path, const Model& model,
                             std::vector<std::filesystem::path> others);

// The inputs of a failure go to `inputs_path`, unless it is empty.
VerificationReport ReportOf(const Verdict& verdict, const std::filesystem::path& inputs_path);

}  // namespace onnxopt
