// The forms of a model file. A file's name picks one, as it does in the onnx package.
#pragma once

#include <filesystem>

#include "graph/status.h"

namespace onnxopt::io {

enum class Format { kBinary, kOnnxText, kTextProto, kJson };

// In any case of letters.
Format FormatOf(const std::filesystem::path& path);
// Refuses a name under which other programs would not read what FormatOf has us write.
absl::Status CheckOutputName(const std::filesystem::path& path);

}  // namespace onnxopt::io
