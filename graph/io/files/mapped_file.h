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
  // The mapped file around them, if that is so large that its pages should not stay in memory.
  std::string_view large_file;

  SharedBytes Part(std::string_view part) const { return {owner, part, large_file}; }
};

// Below this, giving a weight's pages back is not worth a system call.
inline constexpr size_t kReleasedBytes = 128 << 10;

SharedBytes Share(std::string bytes);
// In a large file, the pages at and around them leave this process's memory. Who reads them gets them again.
void Release(const SharedBytes& bytes);
// The same bytes, which are released when the result's last copy goes.
SharedBytes Borrow(const SharedBytes& bytes);
// Errors leave it to the caller to name the file.
absl::StatusOr<SharedBytes> MapFile(const std::filesystem::path& path);

}  // namespace onnxopt::io
