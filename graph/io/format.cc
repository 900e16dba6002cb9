#include "graph/io/format.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace onnxopt::io {
namespace {

constexpr std::pair<std::string_view, Format> kSuffixes[] = {
    {".onnxtxt", Format::kOnnxText}, {".onnxtext", Format::kOnnxText},  {".textproto", Format::kTextProto},
    {".txtpb", Format::kTextProto},  {".prototxt", Format::kTextProto}, {".pbtxt", Format::kTextProto},
    {".json", Format::kJson},        {".onnxjson", Format::kJson},
};

}  // namespace

Format FormatOf(const std::filesystem::path& path) {
  for (const auto& [suffix, format] : kSuffixes) {
    if (absl::EndsWithIgnoreCase(path.native(), suffix)) return format;
  }
  return Format::kBinary;
}

absl::Status CheckOutputName(const std::filesystem::path& path) {
  const std::string suffix = path.extension(), lower = absl::AsciiStrToLower(suffix);
  if (lower == ".ort") {
    return Invalid(path.string(), ": ONNX Runtime takes this name for its own format, which is not written; ",
                   "use .onnx");
  }
  if (suffix != lower && lower != ".onnxtxt" && FormatOf(path) != Format::kBinary) {
    return Invalid(path.string(), ": the onnx package would read this name as a binary model; use ", lower,
                   " or .onnx");
  }
  return absl::OkStatus();
}

}  // namespace onnxopt::io
