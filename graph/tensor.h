// Dense row-major tensors. A Tensor is immutable and cheap to copy; a TensorBuffer is one being filled.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/data_type.h"
#include "graph/status.h"

namespace onnxopt {

using Ints = std::vector<int64_t>;

// The product of sizes that are known not to overflow.
int64_t ElementCount(std::span<const int64_t> shape);
// The bytes that such a tensor takes. Fails on a negative size, an overflow or an unknown type.
absl::StatusOr<int64_t> CheckedByteSize(DataType type, std::span<const int64_t> shape);
// "float[2,3]"
std::string Describe(DataType type, std::span<const int64_t> shape);

// Elements are stored as in ONNX's raw_data, so types below 8 bits are packed. Strings are std::string.
class Tensor {
 public:
  Tensor() = default;
  // A view of `data`, which must be large enough, aligned for the type, and never change.
  Tensor(DataType type, Ints shape, std::shared_ptr<const void> data)
      : type_(type), shape_(std::move(shape)), size_(ElementCount(shape_)), data_(std::move(data)) {}

  // For small tensors. `values` must hold one for each element.
  template <typename T>
  static Tensor Of(Ints shape, const std::vector<T>& values) {
    auto data = std::make_shared<T[]>(values.size() + 1);
    std::ranges::copy(values, data.get());
    return Tensor(std::is_same_v<T, std::string> ? DataType::kString : kDataTypeOf<T>, std::move(shape),
                  data);
  }
  template <typename T>
  static Tensor Scalar(T value) {
    return Of<T>({}, {value});
  }
  static Tensor Vector(const Ints& values) { return Of({std::ssize(values)}, values); }

  DataType type() const { return type_; }
  const Ints& shape() const { return shape_; }
  int rank() const { return static_cast<int>(shape_.size()); }
  int64_t size() const { return size_; }
  // Empty for strings.
  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(data_.get()), static_cast<size_t>((size_ * BitsOf(type_) + 7) / 8)};
  }
  // T must be the storage type.
  template <typename T>
  std::span<const T> values() const {
    return {static_cast<const T*>(data_.get()), static_cast<size_t>(size_)};
  }
  const std::shared_ptr<const void>& storage() const { return data_; }

  // The same elements in a shape of equal size.
  Tensor Reshaped(Ints shape) const { return Tensor(type_, std::move(shape), data_); }

 private:
  DataType type_ = DataType::kUndefined;
  Ints shape_;
  int64_t size_ = 0;
  std::shared_ptr<const void> data_;
};

// The same type, shape and bits.
bool Identical(const Tensor& a, const Tensor& b);
inline std::string Describe(const Tensor& tensor) { return Describe(tensor.type(), tensor.shape()); }

// The only way to write elements. Finish() gives that right up for good.
class TensorBuffer {
 public:
  // Numbers are left uninitialized. Fails when the memory cannot be had.
  static absl::StatusOr<TensorBuffer> Allocate(DataType type, Ints shape);

  TensorBuffer(TensorBuffer&&) = default;
  TensorBuffer& operator=(TensorBuffer&&) = default;

  std::span<std::byte> bytes() { return {static_cast<std::byte*>(data_), tensor_.bytes().size()}; }
  template <typename T>
  std::span<T> values() {
    return {static_cast<T*>(data_), static_cast<size_t>(tensor_.size())};
  }
  Tensor Finish() && {
    data_ = nullptr;
    return std::move(tensor_);
  }

 private:
  TensorBuffer(Tensor tensor, void* data) : tensor_(std::move(tensor)), data_(data) {}

  Tensor tensor_;
  void* data_;
};

}  // namespace onnxopt
