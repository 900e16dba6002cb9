// Reading and writing models: ONNX's binary form, the forms of text in format.h, and external data.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "graph/model.h"

namespace onnxopt {

// The extension picks the form. Large weights stay in their files, mapped. Nodes are sorted, checked against
// their schemas and given unique value names, but types are not inferred yet. Errors name the file.
absl::StatusOr<Model> LoadModel(const std::filesystem::path& path);
// From memory, where no external data can be resolved.
absl::StatusOr<Model> ParseModelBytes(std::string bytes);
absl::StatusOr<Model> ParseModelText(std::string_view text);

struct SaveOptions {
  // Write large weights to "<file>.data" at any size. Above 2 GB that happens regardless.
  bool external_data = false;
  // Called after each write and each rename.
  std::function<void(int64_t bytes_written, int64_t bytes_in_all)> progress;
  // Told of annotations that are left out because the values they name are gone.
  std::function<void(const std::string& message)> warn;
};

// The output appears whole or not at all, also where it replaces the model's own source. It is as private as
// the model's source files.
absl::Status SaveModel(const Model& model, const std::filesystem::path& path,
                       const SaveOptions& options = {});
absl::StatusOr<std::string> SerializeModel(const Model& model);

// The text form, for reading by people and tests. SaveModel also checks that the text loses nothing.
absl::StatusOr<std::string> PrintModel(const Model& model);
// One node as "y = Transpose<perm=[1,0]>(x)", without its name. Subgraphs are printed in full.
std::string PrintNode(const Node& node);

}  // namespace onnxopt
