#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "graph/io/format.h"
#include "graph/io/model_io.h"
#include "graph/io/proto/import.h"
#include "graph/io/text/protobuf_text.h"
#include "graph/io/text/text_form.h"

namespace onnxopt {
namespace {

using io::Format;

// Names the things that people most often have in place of a model.
absl::Status RefuseOtherFormats(std::string_view bytes, Format format) {
  if (bytes.empty()) return Invalid("the file is empty");
  const std::string_view start = absl::StripLeadingAsciiWhitespace(bytes.substr(0, 256));
  if (start.starts_with("version https://git-lfs")) {
    return Invalid("this is a Git LFS pointer, not the model; fetch that with `git lfs pull`");
  }
  if (absl::StartsWithIgnoreCase(start, "<!doctype html") || absl::StartsWithIgnoreCase(start, "<html")) {
    return Invalid("this is an HTML page, not a model; download the raw file");
  }
  if (bytes.starts_with("PK\x03\x04")) {
    return Invalid("this is a zip archive, such as a PyTorch checkpoint; unpack it, or export it to ONNX");
  }
  if (bytes.starts_with("\x1f\x8b")) return Invalid("this is a gzip archive; unpack it first");
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    return Invalid("this is UTF-16 text; a model in text must be UTF-8");
  }
  if (format != Format::kOnnxText && start.starts_with("<") && absl::StrContains(start, "ir_version")) {
    return Invalid("this is ONNX's text form, whose file name must end in .onnxtxt");
  }
  if (format != Format::kTextProto && start.starts_with("ir_version:")) {
    return Invalid("this is protobuf's text format, whose file name must end in .textproto");
  }
  if (format != Format::kJson && start.starts_with("{") && absl::StrContains(start, "\":")) {
    return Invalid("this is JSON; if it holds a model, its file name must end in .json");
  }
  return absl::OkStatus();
}

absl::StatusOr<Model> Parse(const io::SharedBytes& bytes, Format format, io::ExternalData* external) {
  const std::string_view text = absl::StripPrefix(bytes.view, "\xEF\xBB\xBF");
  // A binary model starts with the tag of ir_version, as no text does.
  if (bytes.view.starts_with("\x08")) {
    format = Format::kBinary;
  } else {
    ABSL_RETURN_IF_ERROR(RefuseOtherFormats(text, format));
  }
  if (format == Format::kOnnxText) return io::ImportText(text, external);
  if (format != Format::kBinary) return io::ImportProtobufText(text, format, external);
  ABSL_ASSIGN_OR_RETURN(const io::Skeleton skeleton, io::StripRawData(bytes));
  return io::ImportSkeleton(skeleton, external);
}

}  // namespace

absl::StatusOr<Model> LoadModel(const std::filesystem::path& path) {
  ABSL_ASSIGN_OR_RETURN(const io::SharedBytes bytes, Within(path.string(), io::MapFile(path)));
  io::ExternalData external(path);
  ABSL_ASSIGN_OR_RETURN(Model model, Within(path.string(), Parse(bytes, io::FormatOf(path), &external)));
  std::error_code ignored;
  model.source_files = external.files();
  model.source_files.insert(model.source_files.begin(), std::filesystem::absolute(path, ignored));
  return model;
}

absl::StatusOr<Model> ParseModelBytes(std::string bytes) {
  return Parse(io::Share(std::move(bytes)), Format::kBinary, nullptr);
}

absl::StatusOr<Model> ParseModelText(std::string_view text) {
  return Parse({nullptr, text}, Format::kOnnxText, nullptr);
}

}  // namespace onnxopt
