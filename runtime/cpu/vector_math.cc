// Eigen's vectorized functions of float, which are several times faster than the C library's.
#include <Eigen/Core>
#include <algorithm>
#include <unsupported/Eigen/SpecialFunctions>

#include "runtime/cpu/map_kernels.h"

namespace onnxopt::runtime::cpu {
namespace {

constexpr int64_t kChunk = 16;
using Chunk = Eigen::Array<float, kChunk, 1>;

// The tail is padded to a whole chunk, so that a result does not depend on where its element stands.
template <auto kFunction>
bool InChunks(const void* a, const void* /*b*/, void* out, int64_t count) {
  const auto* from = static_cast<const float*>(a);
  auto* to = static_cast<float*>(out);
  for (; count >= kChunk; count -= kChunk, from += kChunk, to += kChunk) {
    Chunk::Map(to) = kFunction(Chunk::Map(from));
  }
  if (count > 0) {
    Chunk tail = Chunk::Zero();
    std::copy_n(from, count, tail.data());
    tail = kFunction(tail);
    std::copy_n(tail.data(), count, to);
  }
  return true;
}

Chunk Erf(const Chunk& x) { return x.erf(); }
Chunk Exp(const Chunk& x) { return x.exp(); }
Chunk Tanh(const Chunk& x) { return x.tanh(); }

}  // namespace

MapKernel FindVectorMath(MapOp op) {
  if (op == MapOp::kErf) return InChunks<Erf>;
  if (op == MapOp::kExp) return InChunks<Exp>;
  return op == MapOp::kTanh ? InChunks<Tanh> : nullptr;
}

}  // namespace onnxopt::runtime::cpu
