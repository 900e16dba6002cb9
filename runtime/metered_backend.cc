// The estimates are about how many nanoseconds a primitive takes on one core of the CPU. They read no clock,
// so a budget stops a run at the same place on every machine. bench/work_estimates compares them with the
// time taken.
#include "runtime/metered_backend.h"

#include <algorithm>
#include <cstdlib>

#include "runtime/cpu/loops.h"

namespace onnxopt::runtime {
namespace {

using cpu::Loops;

// Making the Arrays around one call.
constexpr double kPerCall = 300, kPerAxis = 30;
// Going on to the next row of a strided loop.
constexpr double kPerRow = 4;
// Reading or writing in order, or one element at a time; in the cache, and beyond it.
constexpr double kPerByte = 0.02, kPerFarByte = 0.08, kPerJump = 0.6, kPerFarJump = 5;
constexpr double kCacheBytes = 2 << 20;
// Copying a string takes this, and a nanosecond for each character.
constexpr double kPerString = 20;
// malloc maps blocks of this size anew each time, and the first touch of each page faults. It reuses smaller
// ones.
constexpr double kFreshBytes = 32 << 20, kPerFreshByte = 0.4;

double Real(int64_t number) { return static_cast<double>(number); }
double ElementsOf(const View& view) { return Real(ElementCount(view.shape)); }
double PerCall(const View& view) { return kPerCall + kPerAxis * Real(std::ssize(view.shape)); }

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
double Widen(DataType type) {
  if (WideTypeOf(type) == type) return 0;
  return type == DataType::kFloat16 ? 1 : 0.4;
}
double Narrow(DataType type) {
  if (!IsFloat(type) || BitsOf(type) >= 32) return 0.4;
  return BitsOf(type) == 16 ? 2 : 30;
}

// For one element of the wide type. Where the time depends on the argument, this is for a slow one.
double PerElement(MapOp op, DataType wide) {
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
      if (is_integer) return 5;
      return is_float ? 100 : 400;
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

// For Contract, and for Reduce, whose operand stands for both.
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
      is_far ? kPerFarByte * std::min(BytesSpanned(a.type, a.shape, a.strides), 8 * ElementsOf(a)) : 0;
  return PerCall(a) + ElementsOf(a) * per_term + 10 * panels + Real(results.count()) + loads;
}

double MatrixProduct(const View& a, const View& b) {
  const double rows = Real(a.shape[a.shape.size() - 2]), depth = Real(a.shape.back());
  const double columns = Real(b.shape.back()), products = ElementsOf(a) / (rows * depth);
  const double terms = rows * depth * columns, bytes = Real(ElementBytes(a.type));
  if (IsFloat(a.type) && terms > 256) {
    // BLAS packs both operands first.
    const double elements = rows * depth + depth * columns + rows * columns;
    return PerCall(a) + products * (100 + bytes * (0.008 * terms + 0.1 * elements));
  }
  const double per_term = 0.5 + Access(b.type, b.strides.back(), IsFar(b.type, b.shape, b.strides));
  return PerCall(a) + products * (20 + rows * depth * (2 + columns * per_term));
}

// Of a sample of the view's strings, which are always on the host.
int64_t MeanStringLength(const View& view) {
  const Loops loops(view.shape, {view.strides});
  const int64_t samples = std::min<int64_t>(loops.count(), 61), spacing = loops.count() / samples;
  int64_t total = 0;
  for (int64_t i = 0; i < samples; ++i)
    total += std::ssize(cpu::FirstOf<std::string>(view)[loops.At(i * spacing + i % spacing)[0]]);
  return total / samples;
}

class MeteredBackend : public Backend {
 public:
  MeteredBackend(std::unique_ptr<Backend> inner, Engine& engine)
      : inner_(std::move(inner)), engine_(engine) {}

  absl::StatusOr<std::shared_ptr<void>> Allocate(DataType type, std::span<const int64_t> shape) override {
    const double bytes = Real(ElementCount(shape)) * Real(ElementBytes(type));
    const double per_reused_byte = bytes > kCacheBytes ? 2 * kPerFarByte : kPerByte;
    ABSL_RETURN_IF_ERROR(Charge(bytes * (bytes >= kFreshBytes ? kPerFreshByte : per_reused_byte)));
    return inner_->Allocate(type, shape);
  }

  absl::StatusOr<Tensor> ReadOnHost(const Tensor& tensor) override { return inner_->ReadOnHost(tensor); }

  absl::Status Copy(const View& from, void* out, std::span<const int64_t> out_strides) override {
    ABSL_RETURN_IF_ERROR(Charge(PerCall(from) + Walk(from) + Walk(from.type, from.shape, out_strides)));
    ABSL_RETURN_IF_ERROR(ChargeStrings(from, ElementCount(from.shape)));
    return inner_->Copy(from, out, out_strides);
  }

  absl::Status Convert(const View& from, DataType to, void* out) override {
    const double per_element = Widen(from.type) + Narrow(to);
    ABSL_RETURN_IF_ERROR(Charge(PerCall(from) + Walk(from) + ElementsOf(from) * per_element));
    return inner_->Convert(from, to, out);
  }

  absl::Status Map(MapOp op, const View& a, const View* b, void* out) override {
    const DataType wide = WideTypeOf(a.type);
    double per_element = PerElement(op, wide);
    if (wide != a.type) per_element += Widen(a.type) * (b ? 2 : 1) + Narrow(a.type);
    ABSL_RETURN_IF_ERROR(Charge(PerCall(a) + Walk(a) + (b ? Walk(*b) : 0) + ElementsOf(a) * per_element));
    return inner_->Map(op, a, b, out);
  }

  absl::Status Select(const View& condition, const View& a, const View& b, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(PerCall(a) + Walk(condition) + Walk(a) + Walk(b) + ElementsOf(a) * 2));
    for (const View* side : {&a, &b}) ABSL_RETURN_IF_ERROR(ChargeStrings(*side, ElementCount(a.shape)));
    return inner_->Select(condition, a, b, out);
  }

  absl::Status Reduce(MapOp op, const View& x, int kept, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(Fold(x, x, kept)));
    return inner_->Reduce(op, x, kept, out);
  }

  absl::Status Contract(const View& a, const View& b, int kept, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(Fold(a, b, kept)));
    return inner_->Contract(a, b, kept, out);
  }

  absl::Status Accumulate(MapOp op, const View& x, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(PerCall(x) + Walk(x) + ElementsOf(x) * 3));
    return inner_->Accumulate(op, x, out);
  }

  absl::Status MatMul(const View& a, const View& b, void* out) override {
    ABSL_RETURN_IF_ERROR(Charge(MatrixProduct(a, b)));
    return inner_->MatMul(a, b, out);
  }

  absl::Status Gather(const View& data, const View& rows, void* out) override {
    const bool is_far = IsFar(data.type, data.shape, data.strides);
    const double per_row = (is_far ? kPerFarJump : 2) + Real(data.shape[2]) * Access(data.type, 1, is_far);
    ABSL_RETURN_IF_ERROR(Charge(PerCall(data) + Real(data.shape[0]) * ElementsOf(rows) * per_row));
    ABSL_RETURN_IF_ERROR(ChargeStrings(data, data.shape[0] * ElementCount(rows.shape) * data.shape[2]));
    return inner_->Gather(data, rows, out);
  }

  absl::Status Scatter(const View& updates, const View& rows, std::optional<MapOp> op, void* out) override {
    const double for_rows = Real(updates.shape[0]) * (op ? 30 : 8);
    const double per_element = op ? 1 + 2 * Widen(updates.type) + Narrow(updates.type) : 0;
    ABSL_RETURN_IF_ERROR(
        Charge(PerCall(updates) + Walk(updates) + for_rows + ElementsOf(updates) * per_element));
    ABSL_RETURN_IF_ERROR(ChargeStrings(updates, ElementCount(updates.shape)));
    return inner_->Scatter(updates, rows, op, out);
  }

  absl::Status NonZero(const View& flags, int64_t count, void* out) override {
    const double indices = Real(count) * Real(std::ssize(flags.shape));
    ABSL_RETURN_IF_ERROR(Charge(PerCall(flags) + ElementsOf(flags) * 6 + indices));
    return inner_->NonZero(flags, count, out);
  }

 private:
  absl::Status Charge(double amount) {
    engine_.Charge(amount);
    return engine_.status();
  }

  // For `count` copies of the view's strings, whose characters take time and memory beside the tensor's own.
  absl::Status ChargeStrings(const View& view, int64_t count) {
    if (view.type != DataType::kString) return absl::OkStatus();
    engine_.Admit(DataType::kUint8, {{count, MeanStringLength(view)}});
    return Charge(kPerString * static_cast<double>(count));
  }

  std::unique_ptr<Backend> inner_;
  Engine& engine_;
};

}  // namespace

std::unique_ptr<Backend> Metered(std::unique_ptr<Backend> backend, Engine& engine) {
  return std::make_unique<MeteredBackend>(std::move(backend), engine);
}

}  // namespace onnxopt::runtime
