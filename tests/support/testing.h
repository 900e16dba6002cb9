// What all tests share.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "absl/strings/match.h"
#include "graph/model.h"

namespace onnxopt {

// Throws on an error, which fails the test with its message.
template <typename T>
T Must(absl::StatusOr<T> result) {
  return std::move(result).value();
}

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER(Succeeds, "") {
  *result_listener << StatusOf(arg);
  return arg.ok();
}

MATCHER_P(FailsWith, words, "") {
  *result_listener << StatusOf(arg);
  return absl::StrContains(StatusOf(arg).message(), words);
}

// A model from a graph in ONNX's text form, with its types inferred. It also imports the domains "local" and
// "vendor". A float initializer written as `float[2,3] w = {}` gets seeded elements.
// A graph named `trusting` takes input sizes of one name as equal, as --trust-size-names does.
absl::StatusOr<Model> ModelOf(std::string_view graph, int opset = 18);

// Throws where the model has no value of that name.
const Value& ValueNamed(const Model& model, std::string_view name);

}  // namespace onnxopt
