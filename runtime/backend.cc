#include "runtime/backend.h"

namespace onnxopt::runtime {

DataType WideTypeOf(DataType type) {
  if (IsFloat(type)) return type == DataType::kDouble ? type : DataType::kFloat;
  if (IsUnsigned(type) || type == DataType::kBool) return DataType::kUint64;
  return IsInteger(type) ? DataType::kInt64 : DataType::kUndefined;
}

int64_t ElementBytes(DataType type) {
  return type == DataType::kString ? sizeof(std::string) : (BitsOf(type) + 7) / 8;
}

Ints DenseStrides(std::span<const int64_t> shape) {
  Ints strides(shape.size());
  uint64_t stride = 1;
  for (size_t i = shape.size(); i-- > 0; stride *= shape[i]) strides[i] = static_cast<int64_t>(stride);
  return strides;
}

std::optional<MatrixLayout> MatrixLayoutOf(const View& view) {
  const size_t last = view.shape.size() - 1;
  const int64_t rows = view.shape[last - 1], columns = view.shape[last];
  const int64_t down = view.strides[last - 1], across = view.strides[last];
  if ((columns == 1 || across == 1) && (rows == 1 || down >= columns)) {
    return MatrixLayout{false, rows == 1 ? columns : down};
  }
  if ((rows == 1 || down == 1) && (columns == 1 || across >= rows)) {
    return MatrixLayout{true, columns == 1 ? rows : across};
  }
  return std::nullopt;
}

}  // namespace onnxopt::runtime
