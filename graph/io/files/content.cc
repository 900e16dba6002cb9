#include "graph/io/files/content.h"

namespace onnxopt::io {

void Content::Append(std::string_view bytes) {
  if (parts_.empty() || !std::holds_alternative<std::string>(parts_.back())) parts_.emplace_back();
  std::get<std::string>(parts_.back()).append(bytes);
  size_ += std::ssize(bytes);
}

void Content::AppendWeight(Weight weight) {
  size_ += weight.byte_size();
  parts_.emplace_back(std::move(weight));
}

absl::Status Content::WriteTo(absl::FunctionRef<absl::Status(std::string_view)> write) const {
  // A model has many tiny constants, which are not worth a system call each.
  constexpr size_t kBatchBytes = 1 << 16;
  std::string batch;
  const auto add = [&](std::string_view bytes) -> absl::Status {
    if (batch.size() + bytes.size() > kBatchBytes && !batch.empty()) {
      ABSL_RETURN_IF_ERROR(write(batch));
      batch.clear();
    }
    if (bytes.size() > kBatchBytes) return write(bytes);
    batch.append(bytes);
    return absl::OkStatus();
  };
  for (const auto& part : parts_) {
    if (const auto* bytes = std::get_if<std::string>(&part)) {
      ABSL_RETURN_IF_ERROR(add(*bytes));
    } else {
      ABSL_ASSIGN_OR_RETURN(const Tensor tensor, LoadChecked(std::get<Weight>(part)));
      ABSL_RETURN_IF_ERROR(add(RawBytes(tensor)));
    }
  }
  return write(batch);
}

absl::StatusOr<Tensor> LoadChecked(const Weight& weight) {
  ABSL_ASSIGN_OR_RETURN(Tensor tensor, weight.Load());
  if (tensor.type() != weight.type() || tensor.shape() != weight.shape()) {
    return absl::InternalError(absl::StrCat("a weight of ", Describe(weight.type(), weight.shape()),
                                            " was computed as ", Describe(tensor)));
  }
  return tensor;
}

}  // namespace onnxopt::io
