// numpy's .npy format: one array, as each entry of an .npz holds it.
#pragma once

#include <span>
#include <string>

#include "absl/functional/function_ref.h"
#include "graph/tensor.h"

namespace onnxopt::io {

// Fills all of the span with the next bytes, or fails.
using ByteReader = absl::FunctionRef<absl::Status(std::span<std::byte>)>;

// Reads an array of `size` bytes, header included. Takes the memory that it needs from `budget` first.
absl::StatusOr<Tensor> ReadNpy(ByteReader read, int64_t size, int64_t& budget);
absl::StatusOr<std::string> EncodeNpy(const Tensor& tensor);

}  // namespace onnxopt::io
