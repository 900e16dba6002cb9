// What python/onnx_opt/diagnosis asks of the library beyond its interface. This header is not installed.
#pragma once

#include "onnxopt/model.h"
#include "onnxopt/values.h"

namespace onnxopt {

// The names of ONNX's own operators that have this trait in the operator table.
ONNXOPT_API absl::StatusOr<std::vector<std::string>> OperatorsWithTrait(std::string_view trait);

// The feed, checked against the model and in the types that it states.
ONNXOPT_API absl::StatusOr<NamedValues> ReadFeed(const OnnxModel& model, const ValueSource& feed);
// Saves `feed` as `feed_file`, then copies `files` to its folder in their order. All are as private as
// `sources`.
ONNXOPT_API absl::Status PublishReproducer(const std::vector<std::filesystem::path>& files,
                                           const NamedValues& feed, const std::filesystem::path& feed_file,
                                           const std::vector<std::filesystem::path>& sources);

}  // namespace onnxopt
