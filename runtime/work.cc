#include "runtime/work.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/cpu/loops.h"

namespace onnxopt::runtime::work {
namespace {

using cpu::Loops;

// Making the Arrays around one call.
constexpr double kPerCall = 300, kPerAxis = 30;
// Going on to the next row of a strided loop.
constexpr double kPerRow = 4;
// Reading or writing in order, or one element at a time; in the cache, and beyond it.
constexpr double kPerByte = 0.02, kPerFarByte = 0.08, kPerJump = 0.6, kPerFarJump = 5;
constexpr double kCacheBytes = 2 << 20;
// malloc maps blocks of this size anew each time, and the first touch of each page faults. It reuses smaller
// ones.
constexpr double kFreshBytes = 32 << 20, kPerFreshByte = 0.4;

double Real(int64_t number) { return static_cast<double>(number); }
double CountOf(const View& view) { return Real(ElementCount(view.shape)); }
double Call(const View& view) { return kPerCall + kPerAxis * Real(std::ssize(view.shape)); }

double BytesSpanned(DataType type, std::span<const int64_t> shape, std::span<const int64_t> strides) {
  double reach = 1;
  for (size_t i = 0; i < shape.size(); ++i) reach += Real(shape[i] - 1) * std::abs(Real(strides[i]));
  return reach * Real(ElementBytes(type));
}

// Whether the elements lie too far apart to stay in the cache.
bool IsFar(DataType type, std::span<const int64_t> shape, std::span<const int64_t> strides) {
  return BytesSpanned(type, shape, strides) > kCacheBytes;
}

// For one element, where the inner loop takes this step.
double Access(DataType type, int64_t step, bool is_far) {
  const double bytes = Real(ElementBytes(type));
  if (step == 0 || step == 1) return bytes * (is_far && step == 1 ? kPerFarByte : kPerByte);
  return is_far ? std::clamp(std::abs(Real(step)) * bytes * kPerFarByte, kPerJump, kPerFarJump) : kPerJump;
}

// Visiting all elements in row-major order.
double Walk(DataType type, std::span<const int64_t> shape, std::span<const int64_t> strides) {
  const Loops loops(shape, {strides});
  const double access = Access(type, loops.row().step[0], IsFar(type, shape, strides));
  const double per_row = kPerRow + Real(std::ssize(loops.outer()));
  return Real(loops.count()) * (access + per_row / Real(loops.row().size));
}

double Walk(const View& view) { return Walk(view.type, view.shape, view.strides); }

// For one element, between this type and the wide one that it is computed in.
double Widen(DataType type) { return WideTypeOf(type) == type ? 0 : type == DataType::kFloat16 ? 1 : 0.4; }
double Narrow(DataType type) {
  if (!IsFloat(type) || BitsOf(type) >= 32) return 0.4;
  return BitsOf(type) == 16 ? 2 : 30;
}

// For one element of the wide type. Where the time depends on the argument, this is for a slow one.
double Function(MapOp op, DataType wide) {
  const bool is_float = wide == DataType::kFloat, is_integer = !IsFloat(wide);
  switch (op) {
    case MapOp::kErf:
    case MapOp::kExp:
    case MapOp::kTanh:
      // Vectorized in float, where it is priced high, since verification may have to repeat it in double.
      return is_float ? 3 : 16;
    case MapOp::kAcos:
    case MapOp::kAsin:
    case MapOp::kAtan:
    case MapOp::kLog:
    case MapOp::kLog1p:
    case MapOp::kExpm1:
      return 10;
    case MapOp::kAcosh:
    case MapOp::kAsinh:
    case MapOp::kAtanh:
    case MapOp::kCosh:
    case MapOp::kSinh:
      return 22;
    case MapOp::kPow:
      return is_integer ? 60 : 12;
    case MapOp::kCos:
    case MapOp::kSin:
    case MapOp::kTan:
      return is_float ? 14 : 50;
    case MapOp::kFmod:
    case MapOp::kMod:
      return is_integer ? 5 : is_float ? 100 : 400;
    case MapOp::kCeil:
    case MapOp::kFloor:
      return 2;
    case MapOp::kDiv:
    case MapOp::kSqrt:
      return is_integer ? 4 : 0.5;
    default:
      return 0.1;
  }
}

}  // namespace

double Allocate(DataType type, std::span<const int64_t> shape) {
  const double bytes = Real(ElementCount(shape)) * Real(ElementBytes(type));
  return bytes * (bytes >= kFreshBytes ? kPerFreshByte : bytes > kCacheBytes ? 2 * kPerFarByte : kPerByte);
}

double Copy(const View& from, std::span<const int64_t> out_strides) {
  return Call(from) + Walk(from) + Walk(from.type, from.shape, out_strides);
}

double Convert(const View& from, DataType to) {
  return Call(from) + Walk(from) + CountOf(from) * (Widen(from.type) + Narrow(to));
}

double Map(MapOp op, const View& a, const View* b) {
  const DataType wide = WideTypeOf(a.type);
  const double conversions = wide == a.type ? 0 : Widen(a.type) * (b ? 2 : 1) + Narrow(a.type);
  return Call(a) + Walk(a) + (b ? Walk(*b) : 0) + CountOf(a) * (Function(op, wide) + conversions);
}

double Select(const View& condition, const View& a, const View& b) {
  return Call(a) + Walk(condition) + Walk(a) + Walk(b) + CountOf(a) * 2;
}

double Fold(const View& a, const View& b, int kept) {
  const auto loops = [&](size_t first, size_t count) {
    return Loops(std::span(a.shape).subspan(first, count),
                 {std::span(a.strides).subspan(first, count), std::span(b.strides).subspan(first, count)});
  };
  const Loops results = loops(0, kept), terms = loops(kept, a.shape.size() - kept);
  const bool is_far = IsFar(a.type, a.shape, a.strides) || IsFar(b.type, b.shape, b.strides);
  // The kernel's inner loop runs along the results or along the terms, whichever suits it better.
  const auto along = [&](const Loops::Axis& axis) {
    const int64_t step = std::max(std::abs(axis.step[0]), std::abs(axis.step[1]));
    return 0.1 + Access(a.type, step, is_far && step > 1) + kPerRow / Real(axis.size);
  };
  const double per_term = std::min(along(results.row()), terms.row().size >= 16 ? along(terms.row()) : 1e9);
  const double panels = Real(results.count() / results.row().size) * Real(terms.count() / terms.row().size);
  // Where windows overlap or an operand repeats, each element still comes from memory once.
  const double loads =
      is_far ? kPerFarByte * std::min(BytesSpanned(a.type, a.shape, a.strides), 8 * CountOf(a)) : 0;
  return Call(a) + CountOf(a) * per_term + 10 * panels + Real(results.count()) + loads;
}

double Accumulate(const View& x) { return Call(x) + Walk(x) + CountOf(x) * 3; }

double MatMul(const View& a, const View& b) {
  const double rows = Real(a.shape[a.shape.size() - 2]), depth = Real(a.shape.back());
  const double columns = Real(b.shape.back()), products = CountOf(a) / (rows * depth);
  const double terms = rows * depth * columns, bytes = Real(ElementBytes(a.type));
  if (IsFloat(a.type) && terms > 256) {
    // BLAS packs both operands first.
    const double elements = rows * depth + depth * columns + rows * columns;
    return Call(a) + products * (100 + bytes * (0.008 * terms + 0.1 * elements));
  }
  const double per_term = 0.5 + Access(b.type, b.strides.back(), IsFar(b.type, b.shape, b.strides));
  return Call(a) + products * (20 + rows * depth * (2 + columns * per_term));
}

double Gather(const View& data, const View& rows) {
  const bool is_far = IsFar(data.type, data.shape, data.strides);
  const double per_row = (is_far ? kPerFarJump : 2) + Real(data.shape[2]) * Access(data.type, 1, is_far);
  return Call(data) + Real(data.shape[0]) * CountOf(rows) * per_row;
}

double Scatter(const View& updates, bool combines) {
  const double per_element = combines ? 1 + 2 * Widen(updates.type) + Narrow(updates.type) : 0;
  return Call(updates) + Walk(updates) + Real(updates.shape[0]) * (combines ? 30 : 8) +
         CountOf(updates) * per_element;
}

double NonZero(const View& flags, int64_t count) {
  return Call(flags) + CountOf(flags) * 6 + Real(count) * Real(std::ssize(flags.shape));
}

int64_t MeanStringLength(const View& view) {
  const Loops loops(view.shape, {view.strides});
  const int64_t samples = std::min<int64_t>(loops.count(), 61), spacing = loops.count() / samples;
  int64_t total = 0;
  for (int64_t i = 0; i < samples; ++i)
    total += std::ssize(cpu::FirstOf<std::string>(view)[loops.At(i * spacing + i % spacing)[0]]);
  return total / samples;
}

}  // namespace onnxopt::runtime::work
