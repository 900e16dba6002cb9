// A ModelProto in protobuf's own forms of text: its text format and its JSON.
#pragma once

#include <string>
#include <string_view>

#include "graph/io/files/content.h"
#include "graph/io/files/external_data.h"
#include "graph/io/format.h"
#include "graph/model.h"

namespace google::protobuf {
class Message;
}

namespace onnxopt::io {

absl::Status ParseTextFormat(std::string_view text, google::protobuf::Message& message);

// `format` is kTextProto or kJson.
absl::StatusOr<Model> ImportProtobufText(std::string_view text, Format format, ExternalData* external);
// Reads the text back, and fails unless that gives every field of the model.
absl::StatusOr<EncodedModel> EncodeProtobufText(const Model& model, Format format,
                                                const std::string& data_location);

}  // namespace onnxopt::io
