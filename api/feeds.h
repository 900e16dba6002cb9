// Between the interface's values, in memory or in files, and the runtime's.
#pragma once

#include <optional>

#include "graph/io/files/privacy.h"
#include "onnxopt/values.h"
#include "runtime/runtime.h"

namespace onnxopt {

// The values for the model's inputs, checked, or for its outputs. Those in memory are viewed, not copied.
absl::StatusOr<Feed> ReadInputs(const Model& model, const ValueSource& source);
absl::StatusOr<Feed> ReadOutputs(const Model& model, const ValueSource& source);

NamedValues ValuesOf(const Feed& feed);
// As an .npz. A type that numpy lacks is stored as float32, a sequence as "name.0", "name.1" and so on, and
// an empty optional not at all.
absl::Status SaveFeed(const Feed& values, const std::filesystem::path& path, const Privacy& privacy);

// Empty unless the values are in a file.
std::filesystem::path FileOf(const ValueSource& source);
std::filesystem::path FileOf(const std::optional<ValueSource>& source);

}  // namespace onnxopt
