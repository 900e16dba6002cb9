#include "runtime/runtime.h"

#include "runtime/cpu/cpu_backend.h"
#include "runtime/ops/cast.h"

namespace onnxopt {

absl::StatusOr<Tensor> CastTensor(const Tensor& tensor, DataType type) {
  if (tensor.type() == type) return tensor;
  const RunOptions options;
  runtime::Engine engine(options);
  return runtime::ReadOnHost(runtime::CastArray(runtime::Array(engine, tensor), type));
}

std::string DescribeCpuBackend() {
  const int threads = runtime::cpu::AvailableThreads();
  return absl::StrCat("cpu (", runtime::cpu::DescribeBlas(), ", ", threads,
                      threads == 1 ? " thread)" : " threads)");
}

}  // namespace onnxopt
