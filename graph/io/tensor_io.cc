#include "graph/io/tensor_io.h"

#include <zip.h>

#include <list>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "graph/io/feeds/npy.h"
#include "graph/io/files/atomic_file.h"
#include "graph/io/limits.h"
#include "graph/io/proto/tensor_proto.h"

namespace onnxopt {
namespace {

namespace fs = std::filesystem;

template <auto Release>
struct Releaser {
  void operator()(auto* handle) const { Release(handle); }
};
using Source = std::unique_ptr<zip_source_t, Releaser<zip_source_free>>;
using Archive = std::unique_ptr<zip_t, Releaser<zip_discard>>;
using Entry = std::unique_ptr<zip_file_t, Releaser<zip_fclose>>;

// Null on failure. The caller keeps its own reference to the source.
Archive Open(const Source& source, int flags) {
  Archive archive(source ? zip_open_from_source(source.get(), flags, nullptr) : nullptr);
  if (archive) zip_source_keep(source.get());
  return archive;
}

absl::StatusOr<Tensor> ReadEntry(zip_t* archive, const zip_stat_t& info, int64_t& budget) {
  const Entry entry(zip_fopen_index(archive, info.index, 0));
  if (!entry) return Invalid(zip_strerror(archive));
  const auto read = [&](std::span<std::byte> bytes) {
    while (!bytes.empty()) {
      const int64_t count = zip_fread(entry.get(), bytes.data(), bytes.size());
      if (count <= 0)
        return Invalid("it is damaged: ", count < 0 ? zip_file_strerror(entry.get()) : "too short");
      bytes = bytes.subspan(count);
    }
    return absl::OkStatus();
  };
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, io::ReadNpy(read, static_cast<int64_t>(info.size), budget));
  // libzip compares the checksum only on reaching the end.
  if (char extra = 0; zip_fread(entry.get(), &extra, 1) != 0) {
    return Invalid("it is damaged: its checksum or size is wrong");
  }
  return tensor;
}

absl::StatusOr<NamedTensors> LoadNpz(const fs::path& path) {
  ABSL_ASSIGN_OR_RETURN(const io::SharedBytes file, io::MapFile(path));
  if (file.view.empty()) return Invalid("the file is empty");
  if (file.view.starts_with("\x93NUMPY")) {
    return Invalid(
        "this is one .npy array, which has no name; write an .npz with numpy.savez(file, name=array)");
  }
  const Source source(zip_source_buffer_create(file.view.data(), file.view.size(), 0, nullptr));
  const Archive archive = Open(source, ZIP_RDONLY);
  if (!archive) return Invalid("the file is not an .npz archive, or is truncated");
  int64_t budget = kFreeUnpackedBytes + kMaxUnpackedRatio * std::ssize(file.view);
  NamedTensors tensors;
  absl::flat_hash_set<std::string> names;
  for (int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t info;
    if (zip_stat_index(archive.get(), i, ZIP_FL_ENC_RAW, &info) != 0)
      return Invalid(zip_strerror(archive.get()));
    if (std::string_view(info.name).ends_with('/')) continue;
    std::string name(absl::StripSuffix(info.name, ".npy"));
    if (!names.insert(name).second) return Invalid("it holds two arrays named '", name, "'");
    ABSL_ASSIGN_OR_RETURN(Tensor tensor,
                          Within(absl::StrCat("array '", name, "'"), ReadEntry(archive.get(), info, budget)));
    tensors.emplace_back(std::move(name), std::move(tensor));
  }
  return tensors;
}

absl::StatusOr<std::pair<std::string, Tensor>> LoadTensorFile(const fs::path& path, size_t index,
                                                              std::span<const std::string> names) {
  ABSL_ASSIGN_OR_RETURN(const io::SharedBytes file, io::MapFile(path));
  io::ExternalData external(path);
  ABSL_ASSIGN_OR_RETURN(auto named, io::ParseTensor(file.view, &external));
  if (std::ranges::count(names, named.first) > 0) return named;
  if (index >= names.size()) return Invalid("it is one too many: the model has ", names.size());
  named.first = names[index];
  return named;
}

absl::StatusOr<NamedTensors> LoadFolder(const fs::path& folder, std::string_view stem,
                                        std::span<const std::string> names) {
  std::map<size_t, fs::path> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    std::string_view number = name;
    size_t index = 0;
    if (absl::ConsumePrefix(&number, absl::StrCat(stem, "_")) && absl::ConsumeSuffix(&number, ".pb") &&
        absl::SimpleAtoi(number, &index)) {
      files[index] = entry->path();
    }
  }
  if (error) return Invalid(folder.string(), ": cannot be read: ", error.message());
  if (files.empty() && !names.empty()) return Invalid(folder.string(), ": it holds no ", stem, "_0.pb");
  NamedTensors tensors;
  absl::flat_hash_set<std::string> seen;
  for (const auto& [index, path] : files) {
    ABSL_ASSIGN_OR_RETURN(auto named, Within(path.string(), LoadTensorFile(path, index, names)));
    if (!seen.insert(named.first).second) {
      return Invalid(path.string(), ": an earlier file has given '", named.first, "' already");
    }
    tensors.push_back(std::move(named));
  }
  return tensors;
}

absl::StatusOr<std::string> EncodeNpz(const NamedTensors& tensors) {
  // 1 January 1980, the first date that a zip archive can hold. The real one would make each file differ.
  constexpr uint16_t kDosDate = 1 << 5 | 1;
  std::list<std::string> arrays;
  const Source target(zip_source_buffer_create(nullptr, 0, 0, nullptr));
  Archive archive = Open(target, ZIP_TRUNCATE);
  if (!archive) return OverBudget("out of memory");
  zip_set_archive_flag(archive.get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1);
  absl::flat_hash_map<std::string_view, const Tensor*> added;
  for (const auto& [name, tensor] : tensors) {
    const std::string place = absl::StrCat("array '", name, "'");
    if (name.find('\0') != std::string::npos) return Invalid(place, ": a zip archive cannot hold its name");
    // A graph may list one output twice.
    const auto [earlier, is_new] = added.try_emplace(name, &tensor);
    if (!is_new && Identical(*earlier->second, tensor)) continue;
    ABSL_ASSIGN_OR_RETURN(arrays.emplace_back(), Within(place, io::EncodeNpy(tensor)));
    Source source(zip_source_buffer(archive.get(), arrays.back().data(), arrays.back().size(), 0));
    const int64_t index =
        zip_file_add(archive.get(), (name + ".npy").c_str(), source.get(), ZIP_FL_ENC_GUESS);
    if (index < 0) return Invalid(place, ": ", zip_strerror(archive.get()));
    std::ignore = source.release();
    if (zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) != 0 ||
        zip_file_set_dostime(archive.get(), index, 0, kDosDate, 0) != 0) {
      return Invalid(place, ": ", zip_strerror(archive.get()));
    }
  }
  if (zip_close(archive.get()) != 0) return Invalid(zip_strerror(archive.get()));
  std::ignore = archive.release();
  arrays.clear();

  zip_stat_t info;
  if (zip_source_stat(target.get(), &info) == 0 && zip_source_open(target.get()) == 0) {
    std::string bytes(info.size, '\0');
    if (zip_source_read(target.get(), bytes.data(), bytes.size()) == std::ssize(bytes)) return bytes;
  }
  return absl::InternalError(zip_error_strerror(zip_source_error(target.get())));
}

}  // namespace

absl::StatusOr<NamedTensors> LoadTensors(const fs::path& path, std::string_view stem,
                                         std::span<const std::string> names) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) ? LoadFolder(path, stem, names)
                                         : Within(path.string(), LoadNpz(path));
}

absl::Status SaveTensors(const NamedTensors& tensors, const fs::path& path, const Privacy& privacy) {
  ABSL_ASSIGN_OR_RETURN(const std::string bytes, Within(path.string(), EncodeNpz(tensors)));
  return WriteFileAtomically(path, bytes, privacy);
}

}  // namespace onnxopt
