// Finds and maps the data files that a model names, and no file outside its folder.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/io/files/mapped_file.h"

namespace onnxopt::io {

class ExternalData {
 public:
  explicit ExternalData(const std::filesystem::path& model_path);

  // `size` bytes from `offset` on. Each file is mapped once.
  absl::StatusOr<SharedBytes> Read(const std::string& location, int64_t offset, int64_t size);
  // Those read so far, by the absolute paths that the model gives them, which may be links.
  const std::vector<std::filesystem::path>& files() const { return files_; }

 private:
  absl::StatusOr<std::filesystem::path> Resolve(const std::string& location) const;
  absl::StatusOr<SharedBytes> Map(const std::string& location);

  // The model's folder, and that of the file it links to.
  std::vector<std::filesystem::path> folders_;
  absl::flat_hash_map<std::string, SharedBytes> mapped_;
  std::vector<std::filesystem::path> files_;
};

}  // namespace onnxopt::io
