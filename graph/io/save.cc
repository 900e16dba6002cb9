#include "graph/io/files/atomic_file.h"
#include "graph/io/format.h"
#include "graph/io/limits.h"
#include "graph/io/model_io.h"
#include "graph/io/proto/export.h"
#include "graph/io/text/protobuf_text.h"
#include "graph/io/text/text_form.h"

namespace onnxopt {
namespace {

namespace fs = std::filesystem;

// Protobuf's forms of text take up to four characters for a byte, and some for the fields' names.
constexpr int64_t kMaxProtobufTextWeights = kMaxModelBytes / 5;

// The one spelling of a folder's entry, which may itself be a link.
fs::path EntryOf(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored).parent_path(), ignored) / path.filename();
}

// Whether a new file at `output` changes what is read from `source`.
bool Replaces(const fs::path& output, const fs::path& source) {
  std::error_code ignored;
  const fs::path entry = EntryOf(output);
  return entry == EntryOf(source) || entry == fs::canonical(source, ignored);
}

class Saver {
 public:
  Saver(const Model& model, const fs::path& path, const SaveOptions& options)
      : model_(model),
        path_(path),
        data_path_(path.string() + ".data"),
        format_(io::FormatOf(path)),
        options_(options),
        privacy_(model.source_files) {}

  absl::Status Save() {
    ABSL_RETURN_IF_ERROR(io::CheckOutputName(path_));
    ABSL_ASSIGN_OR_RETURN(const io::EncodedModel encoded, EncodeInFittingLayout());
    const bool has_data = encoded.data.size() > 0;
    ABSL_RETURN_IF_ERROR(ProtectSource(path_));
    if (has_data) {
      ABSL_RETURN_IF_ERROR(ProtectSource(data_path_));
      // Weights may move from one file of the pair to the other.
      privacy_.AddIfPresent(path_);
      privacy_.AddIfPresent(data_path_);
    }
    total_ = encoded.model.size() + encoded.data.size();
    ABSL_ASSIGN_OR_RETURN(PendingFile model_file, PendingFile::Create(path_, privacy_));
    if (has_data && model_file.is_stream()) {
      return Invalid(path_.string(), ": a model with external data needs a regular file");
    }
    ABSL_RETURN_IF_ERROR(Fill(model_file, encoded.model));
    ABSL_RETURN_IF_ERROR(has_data ? PublishWithData(model_file, encoded.data) : Publish(model_file));
    if (options_.warn) std::ranges::for_each(encoded.warnings, options_.warn);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<io::EncodedModel> Encode(const std::string& data_location) const {
    const std::string place = path_.string();
    if (format_ == io::Format::kBinary) return Within(place, io::EncodeBinary(model_, data_location));
    if (format_ == io::Format::kOnnxText) return Within(place, io::EncodeText(model_, data_location));
    return Within(place, io::EncodeProtobufText(model_, format_, data_location));
  }

  absl::StatusOr<io::EncodedModel> EncodeInFittingLayout() const {
    if (!options_.external_data) {
      ABSL_ASSIGN_OR_RETURN(io::EncodedModel whole, Within(path_.string(), io::EncodeBinary(model_, "")));
      const bool is_protobuf_text = format_ == io::Format::kTextProto || format_ == io::Format::kJson;
      if (whole.model.size() <= (is_protobuf_text ? kMaxProtobufTextWeights : kMaxModelBytes))
        return format_ == io::Format::kBinary ? std::move(whole) : Encode("");
    }
    ABSL_ASSIGN_OR_RETURN(io::EncodedModel split, Encode(data_path_.filename()));
    if (split.model.size() <= kMaxModelBytes) return split;
    return OverBudget(path_.string(),
                      ": the model is larger than 2 GiB, ONNX's limit, even with external data");
  }

  absl::Status ProtectSource(const fs::path& output) const {
    const std::vector<fs::path>& sources = model_.source_files;
    if (sources.empty() || Replaces(path_, sources[0])) return absl::OkStatus();
    if (std::ranges::none_of(sources, [&](const fs::path& source) { return Replaces(output, source); })) {
      return absl::OkStatus();
    }
    return Invalid(path_.string(), ": this would overwrite ", output.string(), ", which ",
                   sources[0].string(), " needs; choose another output name");
  }

  void ReportProgress() const {
    if (options_.progress) options_.progress(std::min(written_, total_), total_);
  }

  absl::Status Fill(PendingFile& file, const io::Content& content) {
    absl::Status written;
    const absl::Status status = content.WriteTo([&](std::string_view bytes) {
      written = file.Write(bytes);
      written_ += std::ssize(bytes);
      ReportProgress();
      return written;
    });
    // A failed write has named its file, but a failed weight has not.
    return written.ok() ? Within(path_.string(), status) : written;
  }

  absl::Status Publish(PendingFile& file) const {
    ABSL_RETURN_IF_ERROR(file.Publish());
    ReportProgress();
    return absl::OkStatus();
  }

  absl::Status PublishWithData(PendingFile& model_file, const io::Content& data) {
    ABSL_ASSIGN_OR_RETURN(PendingFile data_file, PendingFile::Create(data_path_, privacy_));
    if (data_file.is_stream()) return Invalid(data_path_.string(), ": is not a regular file");
    ABSL_RETURN_IF_ERROR(Fill(data_file, data));
    std::error_code ignored;
    if (fs::exists(data_path_, ignored)) return ReplacePair(model_file, data_file);
    ABSL_RETURN_IF_ERROR(model_file.Close());
    ABSL_RETURN_IF_ERROR(Publish(data_file));
    const absl::Status status = Publish(model_file);
    if (!status.ok()) fs::remove(data_path_, ignored);
    return status;
  }

  // Two files cannot be renamed in one step. So a model that reads a copy of the new data stands in while the
  // data file changes. A link will not do, since ONNX's own loader refuses both kinds. All that needs disk
  // space is done before the first rename.
  absl::Status ReplacePair(PendingFile& model_file, PendingFile& data_file) {
    ABSL_ASSIGN_OR_RETURN(PendingFile interim_data, data_file.Duplicate());
    for (PendingFile* file : {&interim_data, &data_file, &model_file}) ABSL_RETURN_IF_ERROR(file->Close());
    ABSL_ASSIGN_OR_RETURN(const io::EncodedModel interim, Encode(interim_data.temporary_path().filename()));
    ABSL_ASSIGN_OR_RETURN(PendingFile interim_model, PendingFile::Create(path_, privacy_));
    ABSL_RETURN_IF_ERROR(Fill(interim_model, interim.model));
    ABSL_RETURN_IF_ERROR(Publish(interim_model));
    absl::Status status = Publish(data_file);
    if (status.ok()) status = Publish(model_file);
    if (status.ok()) return status;
    status = Invalid(status.message(), "; ", path_.string(), " is whole, but has its weights in ",
                     interim_data.temporary_path().string());
    interim_data.Keep();
    return status;
  }

  const Model& model_;
  const fs::path path_, data_path_;
  const io::Format format_;
  const SaveOptions& options_;
  Privacy privacy_;
  int64_t written_ = 0, total_ = 0;
};

}  // namespace

absl::Status SaveModel(const Model& model, const fs::path& path, const SaveOptions& options) {
  return Saver(model, path, options).Save();
}

absl::StatusOr<std::string> SerializeModel(const Model& model) {
  ABSL_ASSIGN_OR_RETURN(const io::EncodedModel encoded, io::EncodeBinary(model, ""));
  if (encoded.model.size() > kMaxModelBytes) {
    return OverBudget("the model is larger than 2 GiB, so it needs external data; save it to a file");
  }
  std::string bytes;
  bytes.reserve(encoded.model.size());
  ABSL_RETURN_IF_ERROR(encoded.model.WriteTo([&](std::string_view part) {
    bytes += part;
    return absl::OkStatus();
  }));
  return bytes;
}

}  // namespace onnxopt
