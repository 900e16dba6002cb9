// The bytes of a file to be written, with weights that are loaded only when their turn comes.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/weight.h"

namespace onnxopt::io {

class Content {
 public:
  void Append(std::string_view bytes);
  // Not for strings, which have no raw form.
  void AppendWeight(Weight weight);
  int64_t size() const { return size_; }
  // Holds one weight at a time.
  absl::Status WriteTo(absl::FunctionRef<absl::Status(std::string_view)> write) const;

 private:
  std::vector<std::variant<std::string, Weight>> parts_;
  int64_t size_ = 0;
};

struct EncodedModel {
  Content model;
  Content data;  // empty when no weight is external
  std::vector<std::string> warnings;
};

// Weight::Load, with a check that a recipe has kept its promise.
absl::StatusOr<Tensor> LoadChecked(const Weight& weight);

inline std::string_view RawBytes(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

}  // namespace onnxopt::io
