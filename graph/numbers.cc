#include "graph/numbers.h"

#include <Eigen/Core>

namespace onnxopt {
namespace {

// Calls `visit` with a value of the type's storage type. False where there is none.
template <typename Visitor>
bool WithStorageType(DataType type, Visitor visit) {
  const auto among = [&]<typename... T>(T... samples) {
    return ((type == kDataTypeOf<T> ? (visit(samples), true) : false) || ...);
  };
  if (type == DataType::kFloat16) return visit(Eigen::half()), true;
  if (type == DataType::kBfloat16) return visit(Eigen::bfloat16()), true;
  return among(bool{}, float{}, double{}, int8_t{}, int16_t{}, int32_t{}, int64_t{}, uint8_t{}, uint16_t{},
               uint32_t{}, uint64_t{});
}

template <typename Number>
absl::StatusOr<std::vector<Number>> Read(const Tensor& tensor) {
  std::vector<Number> numbers;
  const bool known = WithStorageType(tensor.type(), [&]<typename T>(T) {
    numbers.resize(tensor.size());
    std::ranges::transform(tensor.values<T>(), numbers.begin(), [](T x) { return static_cast<Number>(x); });
  });
  if (!known) return Unsupported("cannot read ", NameOf(tensor.type()), " as numbers");
  return numbers;
}

template <typename Number>
absl::StatusOr<Tensor> Write(DataType type, Ints shape, std::span<const Number> numbers) {
  ABSL_ASSIGN_OR_RETURN(TensorBuffer buffer, TensorBuffer::Allocate(type, std::move(shape)));
  const bool known = WithStorageType(type, [&]<typename T>(T) {
    std::ranges::transform(numbers, buffer.values<T>().begin(), [](Number x) { return static_cast<T>(x); });
  });
  if (!known) return Unsupported("cannot write numbers as ", NameOf(type));
  return std::move(buffer).Finish();
}

}  // namespace

bool IsPlainNumber(DataType type) {
  return WithStorageType(type, [](auto) {});
}

absl::StatusOr<std::vector<double>> ToDoubles(const Tensor& tensor) { return Read<double>(tensor); }

absl::StatusOr<Ints> ToInts(const Tensor& tensor) {
  if (IsFloat(tensor.type())) return Invalid("expected integers, got ", Describe(tensor));
  return Read<int64_t>(tensor);
}

absl::StatusOr<Tensor> FromDoubles(DataType type, Ints shape, std::span<const double> values) {
  return Write(type, std::move(shape), values);
}

absl::StatusOr<Tensor> FromInts(DataType type, Ints shape, std::span<const int64_t> values) {
  return Write(type, std::move(shape), values);
}

}  // namespace onnxopt
