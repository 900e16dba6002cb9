// A model that has been read, or that optimization has made.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxopt/export.h"

namespace onnxopt {

struct SaveModelOptions {
  // Put the weights in "<path>.data" at any size. Above 2 GiB that happens regardless.
  bool external_data = false;
};

// Immutable and cheap to copy, so any number of threads may use one at once.
class OnnxModel {
 public:
  // In the form that the name says (docs/files.md), with external data of any size.
  // Weights stay in their files: do not write into those while this model, or one made from it, lives.
  ONNXOPT_API static absl::StatusOr<OnnxModel> Load(const std::filesystem::path& path);
  // A serialized ModelProto, which must hold its own weights.
  ONNXOPT_API static absl::StatusOr<OnnxModel> FromBytes(std::string bytes);
  // ONNX's text form.
  ONNXOPT_API static absl::StatusOr<OnnxModel> FromText(std::string_view text);

  // There is no move, which would leave an empty model behind.
  OnnxModel(const OnnxModel&) = default;
  OnnxModel& operator=(const OnnxModel&) = default;

  // The file appears whole or not at all, also where it replaces the model's own. It is as private as
  // the source files.
  ONNXOPT_API absl::Status Save(const std::filesystem::path& path,
                                const SaveModelOptions& options = {}) const;
  // A serialized ModelProto. Fails with ResourceExhausted above 2 GiB.
  ONNXOPT_API absl::StatusOr<std::string> ToBytes() const;

  // In the graph's order. The inputs include those that have a default.
  ONNXOPT_API const std::vector<std::string>& input_names() const;
  ONNXOPT_API const std::vector<std::string>& output_names() const;
  // The files that it was read from, or the model that it was made from: its own, then its external data.
  ONNXOPT_API const std::vector<std::filesystem::path>& source_files() const;

 private:
  friend struct ModelAccess;
  struct State;
  explicit OnnxModel(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace onnxopt
