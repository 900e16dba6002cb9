#include "graph/io/files/external_data.h"

#include <algorithm>

namespace onnxopt::io {
namespace {

namespace fs = std::filesystem;

bool Contains(const fs::path& folder, const fs::path& file) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

ExternalData::ExternalData(const fs::path& model_path) {
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model_path, error).parent_path(), error);
  if (!error) folders_.push_back(folder);
  const fs::path target = fs::canonical(model_path, error);
  if (!error) folders_.push_back(target.parent_path());
}

absl::StatusOr<fs::path> ExternalData::Resolve(const std::string& location) const {
  if (location.empty() || location.find('\0') != std::string::npos) return Invalid("is not a file name");
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_absolute() || *relative.begin() == "..") {
    return Invalid("must be a relative path inside the model's folder");
  }
  for (const fs::path& folder : folders_) {
    std::error_code error;
    const fs::path target = fs::canonical(folder / relative, error);
    if (error) continue;
    if (std::ranges::none_of(folders_, [&](const fs::path& allowed) { return Contains(allowed, target); })) {
      return Invalid("is a link to ", target.string(), ", outside the model's folder");
    }
    return folder / relative;
  }
  return Invalid("is missing from the model's folder");
}

absl::StatusOr<SharedBytes> ExternalData::Map(const std::string& location) {
  if (const auto found = mapped_.find(location); found != mapped_.end()) return found->second;
  ABSL_ASSIGN_OR_RETURN(fs::path path, Resolve(location));
  ABSL_ASSIGN_OR_RETURN(SharedBytes bytes, MapFile(path));
  files_.push_back(std::move(path));
  return mapped_[location] = std::move(bytes);
}

absl::StatusOr<SharedBytes> ExternalData::Read(const std::string& location, int64_t offset, int64_t size) {
  const absl::StatusOr<SharedBytes> file = Map(location);
  if (!file.ok()) return Invalid("external data '", location, "' ", file.status().message());
  const int64_t available = std::ssize(file->view);
  if (offset > available || size > available - offset) {
    return Invalid("external data '", location, "' is truncated: it has ", available, " bytes, and ", size,
                   " are needed from offset ", offset);
  }
  return file->Part(file->view.substr(offset, size));
}

}  // namespace onnxopt::io
