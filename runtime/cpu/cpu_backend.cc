#include "runtime/cpu/cpu_backend.h"

#include <cstdlib>
#include <new>

namespace onnxopt::runtime::cpu {

std::shared_ptr<void> CpuBackend::Allocate(DataType type, int64_t count) {
  if (type == DataType::kString) return std::shared_ptr<std::string[]>(new (std::nothrow) std::string[count]);
  return {std::malloc(std::max<int64_t>(count * ElementBytes(type), 1)), std::free};
}

}  // namespace onnxopt::runtime::cpu
