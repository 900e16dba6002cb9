#include "graph/io/text/protobuf_text.h"

#include "absl/strings/str_replace.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/text_format.h"
#include "graph/io/limits.h"
#include "graph/io/proto/export.h"
#include "graph/io/proto/import.h"
#include "onnx/onnx_pb.h"

namespace onnxopt::io {
namespace {

namespace json = google::protobuf::json;
using google::protobuf::TextFormat;

// That of protobuf's binary and JSON parsers. A subgraph takes three levels.
constexpr int kMaxMessageDepth = 100;

// Keeps protobuf from logging to standard error.
struct FirstError : google::protobuf::io::ErrorCollector {
  void RecordError(int line, int column, std::string_view message) override {
    if (text.empty()) text = absl::StrCat("line ", line + 1, ", column ", column + 1, ": ", message);
  }
  std::string text;
};

absl::Status Parse(std::string_view text, Format format, onnx::ModelProto& proto) {
  if (std::ssize(text) > kMaxModelBytes) return OverBudget("the text is larger than 2 GiB, protobuf's limit");
  if (format == Format::kJson) {
    const absl::Status status = json::JsonStringToMessage(text, &proto);
    return status.ok() ? status : Invalid("it is not an ONNX model in JSON: ", status.message());
  }
  return Within("it is not an ONNX model in protobuf's text format", ParseTextFormat(text, proto));
}

bool Print(const onnx::ModelProto& proto, Format format, std::string& text) {
  if (format == Format::kTextProto) return TextFormat::PrintToString(proto, &text);
  json::PrintOptions options;
  options.add_whitespace = options.preserve_proto_field_names = true;
  return json::MessageToJsonString(proto, &text, options).ok();
}

}  // namespace

absl::Status ParseTextFormat(std::string_view text, google::protobuf::Message& message) {
  FirstError error;
  TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxMessageDepth);
  return parser.ParseFromString(text, &message) ? absl::OkStatus() : Invalid(error.text);
}

absl::StatusOr<Model> ImportProtobufText(std::string_view text, Format format, ExternalData* external) {
  onnx::ModelProto proto;
  // Only a line feed ends a comment. No string holds a line end that is not escaped.
  ABSL_RETURN_IF_ERROR(Parse(absl::StrReplaceAll(text, {{"\r\n", "\n"}, {"\r", "\n"}}), format, proto));
  return ImportModel(proto, {.external = external});
}

absl::StatusOr<EncodedModel> EncodeProtobufText(const Model& model, Format format,
                                                const std::string& data_location) {
  onnx::ModelProto wanted, parsed;
  EncodedModel encoded;
  ABSL_RETURN_IF_ERROR(ExportModel(model, WriteRawData, data_location, wanted, encoded));
  std::string text;
  if (!Print(wanted, format, text) || !Parse(text, format, parsed).ok() ||
      wanted.SerializeAsString() != parsed.SerializeAsString()) {
    return Unsupported(
        format == Format::kJson ? "JSON" : "protobuf's text format",
        " would lose part of the model, such as a field newer than libonnx, a name that is not "
        "UTF-8 or a NaN's payload; use .onnx");
  }
  encoded.model.Append(text);
  return encoded;
}

}  // namespace onnxopt::io
