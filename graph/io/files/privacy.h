// Who may read a new file: nobody who cannot read the files that it is made from.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <vector>

namespace onnxopt {

class Privacy {
 public:
  // No limit beyond the umask.
  Privacy() = default;
  // Empty paths are skipped, a folder stands for its files too, and a source that is gone counts as private.
  explicit Privacy(const std::vector<std::filesystem::path>& sources);

  // Also as private as this file, if there is one.
  void AddIfPresent(const std::filesystem::path& path);

  // The widest permissions that the file may have. Its owner's are never limited.
  mode_t mode() const { return mode_; }
  // The group that the file must belong to, for that group to read what others cannot.
  std::optional<gid_t> group() const { return group_; }
  // The widest permissions in any other group.
  mode_t ModeInOtherGroup() const { return group_ ? mode_ & 0707 : mode_; }

 private:
  bool Add(const std::filesystem::path& path);

  mode_t mode_ = 0777;
  std::optional<gid_t> group_;
};

}  // namespace onnxopt
