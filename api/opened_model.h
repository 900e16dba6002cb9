// The IR behind an OnnxModel.
#pragma once

#include "graph/model.h"
#include "onnxopt/model.h"

namespace onnxopt {

struct ModelAccess {
  // `name` starts the messages about it, unless it is empty.
  static OnnxModel Wrap(Model model, std::string name);
  static const Model& Read(const OnnxModel& model);
  static const std::string& Name(const OnnxModel& model);
  // As if just loaded, with nothing inferred. It shares the weights.
  static Model Copy(const OnnxModel& model);
};

// The same result, with the model's file named in an error.
template <typename Result>
Result About(const OnnxModel& model, Result result) {
  const std::string& name = ModelAccess::Name(model);
  if (result.ok() || name.empty()) return result;
  return Within(name, std::move(result));
}

// A copy with its types inferred.
absl::StatusOr<Model> Inferred(const OnnxModel& model, bool trust_size_names = false);

}  // namespace onnxopt
