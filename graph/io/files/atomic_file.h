// Files that appear whole or not at all, also after a power cut. Errors name the path.
#pragma once

#include <filesystem>
#include <string_view>

#include "graph/io/files/privacy.h"
#include "graph/status.h"

namespace onnxopt {

// A link at `path` is replaced, not followed. A device or a pipe, such as /dev/stdout, is written directly.
absl::Status WriteFileAtomically(const std::filesystem::path& path, std::string_view contents,
                                 const Privacy& privacy = {});
// A quick check, before long work, that the above can succeed. Leaves nothing behind.
absl::Status CheckWritable(const std::filesystem::path& path);

// A file on its way to `target`. Unless it is published or kept, it vanishes with this object.
class PendingFile {
 public:
  // From the start, it is also as private as the file that it will replace.
  static absl::StatusOr<PendingFile> Create(const std::filesystem::path& target, Privacy privacy = {});
  PendingFile(PendingFile&& other) noexcept;
  PendingFile& operator=(PendingFile&&) = delete;
  ~PendingFile();

  // Whether the target is a device or a pipe, which takes the bytes at once.
  bool is_stream() const { return is_stream_; }
  absl::Status Write(std::string_view bytes);
  // Ends the writing and waits for the disk, after which only a rename is left to fail.
  absl::Status Close();
  absl::Status Publish();

  // After Close: its name for now, beside the target.
  const std::filesystem::path& temporary_path() const { return temporary_; }
  // Another pending file with what has been written so far. This one must still be open.
  absl::StatusOr<PendingFile> Duplicate() const;
  // Leaves it under its temporary name for good.
  void Keep() { temporary_.clear(); }

 private:
  explicit PendingFile(std::filesystem::path target) : target_(std::move(target)) {}
  absl::Status Failure(int error_number) const;

  std::filesystem::path target_;
  std::filesystem::path temporary_;  // empty while the file has no name
  Privacy privacy_;
  int descriptor_ = -1;
  bool is_stream_ = false;
};

}  // namespace onnxopt
