// ONNX's text form, made lossless. What the grammar has no place for, and what does not change results,
// follows the model in notes. Other readers take them for comments:
//
//   #onnx-opt node:y doc_string: "the first layer" metadata_props { key: "source" value: "model.py" }
//
// A note names a part of the model, and gives fields of it in protobuf's text format.
#pragma once

#include <string>
#include <string_view>

#include "graph/io/files/content.h"
#include "graph/io/files/external_data.h"
#include "graph/model.h"

namespace onnxopt::io {

absl::StatusOr<Model> ImportText(std::string_view file, ExternalData* external);
// Reads the text back, and fails unless that gives every field of the model.
absl::StatusOr<EncodedModel> EncodeText(const Model& model, const std::string& data_location);

}  // namespace onnxopt::io
