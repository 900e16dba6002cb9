// Read-only bytes that stay valid for as long as someone holds them.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "graph/status.h"

namespace onnxopt::io {

struct SharedBytes {
  std::shared_ptr<const void> owner;
  std::string_view view;
};

SharedBytes Share(std::string bytes);
// Errors leave it to the caller to name the file.
absl::StatusOr<SharedBytes> MapFile(const std::filesystem::path& path);

}  // namespace onnxopt::io
