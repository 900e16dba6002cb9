#include "runtime/array_math.h"

#include <cmath>

#include "absl/functional/function_ref.h"
#include "runtime/shapes.h"

namespace onnxopt::runtime {
namespace {

// A new array, filled by `fill` unless it is empty or anything has failed.
Array Produce(Engine& engine, DataType type, Ints shape,
              absl::FunctionRef<absl::Status(Backend&, void*)> fill) {
  const std::shared_ptr<void> out = engine.Allocate(type, shape);
  if (out && ElementCount(shape) > 0) engine.Note(fill(engine.backend(), out.get()));
  return engine.ok() ? Array(engine, type, std::move(shape), out) : Array(engine);
}

bool SameType(const Array& a, const Array& b) {
  if (a.type() != b.type()) a.Fail(Invalid(Describe(a), " and ", Describe(b), " differ in type"));
  return a.ok();
}

Ints CommonShape(Engine& engine, const Ints& a, const Ints& b) {
  absl::StatusOr<Ints> shape = BroadcastShapes(a, b);
  return engine.Note(shape.status()) ? *std::move(shape) : Ints();
}

Array Widest(const Array& x) {
  const DataType wide = WideTypeOf(x.type());
  if (wide == DataType::kUndefined) return x.Fail(Unsupported("cannot compute this on ", NameOf(x.type())));
  return x.Cast(wide);
}

Array Zeros(const Array& like, const Ints& shape) { return Like(like, 0).Broadcast(shape); }

void* Offset(void* out, DataType type, int64_t elements) {
  return static_cast<std::byte*>(out) + elements * ElementBytes(type);
}

// Where a matrix of the batch cannot be read in place, all are copied, before any is repeated.
Array AsMatrices(const Array& x, const Ints& batch) {
  const Array readable = x.ok() && !MatrixLayoutOf(x.view()) ? x.Dense() : x;
  return readable.Broadcast(Join({batch, {x.dim(-2), x.dim(-1)}}));
}

}  // namespace

Array Highest(Engine& engine, DataType type) {
  if (IsFloat(type)) return Scalar(engine, type, INFINITY);
  const int64_t highest = IsInteger(type) && !IsUnsigned(type) ? INT64_MAX >> (64 - BitsOf(type)) : -1;
  return FromHost(engine, {}, Ints{highest}).Cast(type);
}

Array Lowest(Engine& engine, DataType type) {
  return IsFloat(type) ? Scalar(engine, type, -INFINITY) : Not(Highest(engine, type));
}

Array Map(MapOp op, const Array& x) {
  return Produce(x.engine(), x.type(), x.shape(),
                 [&](Backend& backend, void* out) { return backend.Map(op, x.view(), nullptr, out); });
}

Array Map(MapOp op, const Array& a, const Array& b) {
  if (a.shape() != b.shape()) {
    const Ints shape = CommonShape(a.engine(), a.shape(), b.shape());
    const Array x = a.Broadcast(shape), y = b.Broadcast(shape);
    return SameType(a, b) ? Map(op, x, y) : Array(a.engine());
  }
  SameType(a, b);
  return Produce(a.engine(), IsComparison(op) ? DataType::kBool : a.type(), a.shape(),
                 [&](Backend& backend, void* out) { return backend.Map(op, a.view(), &b.view(), out); });
}

Array Where(const Array& condition, const Array& a, const Array& b) {
  if (condition.type() != DataType::kBool) return a.Fail(Invalid("the condition is ", Describe(condition)));
  SameType(a, b);
  Engine& engine = a.engine();
  const Ints shape = CommonShape(engine, condition.shape(), CommonShape(engine, a.shape(), b.shape()));
  const Array chosen = condition.Broadcast(shape), x = a.Broadcast(shape), y = b.Broadcast(shape);
  return Produce(engine, a.type(), shape, [&](Backend& backend, void* out) {
    return backend.Select(chosen.view(), x.view(), y.view(), out);
  });
}

Array Reduce(MapOp op, const Array& x, const Ints& axes) {
  Engine& engine = x.engine();
  Ints kept_axes, shape = x.shape();
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::find(axes, axis) == axes.end()) {
      kept_axes.push_back(axis);
    } else {
      shape[axis] = 1;
    }
  }
  if (x.size() == 0) {
    if (op == MapOp::kAdd || op == MapOp::kMul) return Like(x, op == MapOp::kMul).Broadcast(shape);
    return (op == MapOp::kMax ? Lowest : Highest)(engine, x.type()).Broadcast(shape);
  }
  Ints folded_axes = axes;
  std::ranges::sort(folded_axes);
  const Array ordered = Widest(x).Transpose(Join({kept_axes, folded_axes}));
  const Array totals = Produce(engine, ordered.type(), shape, [&](Backend& backend, void* out) {
    return backend.Reduce(op, ordered.view(), static_cast<int>(kept_axes.size()), out);
  });
  return totals.Cast(x.type());
}

Array Mean(const Array& x, const Ints& axes) {
  double count = 1;
  for (int64_t axis : axes) count *= static_cast<double>(x.dim(static_cast<int>(axis)));
  return (Sum(Widest(x), axes) / count).Cast(x.type());
}

Array Accumulate(MapOp op, const Array& x, int axis) {
  const Array planes =
      Widest(x).Dense().Reshape({CountOf(x.shape(), 0, axis), x.dim(axis), CountOf(x.shape(), axis + 1)});
  const Array totals = Produce(x.engine(), planes.type(), x.shape(), [&](Backend& backend, void* out) {
    return backend.Accumulate(op, planes.view(), out);
  });
  return totals.Cast(x.type());
}

Array AsFactor(const Array& x) {
  const bool rounds = x.engine().options().precision == Precision::kTf32 && x.type() == DataType::kFloat;
  return rounds ? Map(MapOp::kRoundToTf32, x) : x;
}

Array Contract(const Array& a, const Array& b, int kept) {
  SameType(a, b);
  const Ints shape = CommonShape(a.engine(), a.shape(), b.shape());
  const Array x = Widest(a).Broadcast(shape), y = Widest(b).Broadcast(shape);
  if (x.size() == 0) return Zeros(a, Part(shape, 0, kept));
  const Array sums = Produce(a.engine(), x.type(), Part(shape, 0, kept), [&](Backend& backend, void* out) {
    return backend.Contract(x.view(), y.view(), std::min(kept, x.rank()), out);
  });
  return sums.Cast(a.type());
}

Array MatMul(const Array& a, const Array& b) {
  Engine& engine = a.engine();
  if (!SameType(a, b)) return Array(engine);
  if (a.rank() == 0 || b.rank() == 0 || a.dim(-1) != b.dim(b.rank() == 1 ? 0 : -2)) {
    return a.Fail(Invalid("cannot multiply ", Describe(a), " by ", Describe(b)));
  }
  if (b.rank() == 1) return MatMul(a, b.Unsqueeze(1)).At(-1, 0);
  if (a.rank() == 1) return MatMul(a.Unsqueeze(0), b).At(-2, 0);
  const int64_t depth = a.dim(-1);
  if (a.rank() > 2 && b.rank() == 2) {
    const Ints rows = Part(a.shape(), 0, a.rank() - 1);
    return MatMul(a.Reshape({ElementCount(rows), depth}), b).Reshape(Join({rows, {b.dim(1)}}));
  }
  const Ints batch = CommonShape(engine, Part(a.shape(), 0, a.rank() - 2), Part(b.shape(), 0, b.rank() - 2));
  const Ints shape = Join({batch, {a.dim(-2), b.dim(-1)}});
  if (a.size() == 0 || b.size() == 0) return Zeros(a, shape);
  const Array x = AsMatrices(Widest(AsFactor(a)), batch), y = AsMatrices(Widest(AsFactor(b)), batch);
  const Array product = Produce(engine, x.type(), shape, [&](Backend& backend, void* out) {
    return backend.MatMul(x.view(), y.view(), out);
  });
  return product.Cast(a.type());
}

Array Gather(const Array& data, int axis, Ints indices, const Ints& indices_shape) {
  const int64_t size = data.dim(axis);
  for (int64_t& index : indices) {
    if (index < -size || index >= size) return data.Fail(ResolveIndex(index, size).status());
    if (index < 0) index += size;
  }
  const Array rows = FromHost(data.engine(), indices_shape, std::move(indices));
  const Array planes =
      data.Dense().Reshape({CountOf(data.shape(), 0, axis), size, CountOf(data.shape(), axis + 1)});
  return Produce(
      data.engine(), data.type(), Replaced(data.shape(), axis, indices_shape),
      [&](Backend& backend, void* out) { return backend.Gather(planes.view(), rows.view(), out); });
}

Array ScatterRows(const Array& data, Ints rows, const Array& updates, std::optional<MapOp> combine) {
  SameType(data, updates);
  const int64_t height = data.dim(0), count = std::ssize(rows);
  for (int64_t& row : rows) {
    if (row < -height || row >= height) return data.Fail(ResolveIndex(row, height).status());
    if (row < 0) row += height;
  }
  const Array targets = FromHost(data.engine(), {count}, std::move(rows));
  const Array source = updates.Dense().Reshape({count, CountOf(data.shape(), 1)});
  return Produce(data.engine(), data.type(), data.shape(), [&](Backend& backend, void* out) -> absl::Status {
    ABSL_RETURN_IF_ERROR(backend.Copy(data.view(), out, DenseStrides(data.shape())));
    return count == 0 ? absl::OkStatus() : backend.Scatter(source.view(), targets.view(), combine, out);
  });
}

Array NonZero(const Array& x) {
  const Array flags = x.Cast(DataType::kBool).Dense();
  const absl::StatusOr<int64_t> count = ReadInt(Sum(flags.Cast(DataType::kInt64), AxisRange(0, x.rank())));
  if (!count.ok()) return x.Fail(count.status());
  return Produce(x.engine(), DataType::kInt64, {x.rank(), *count},
                 [&](Backend& backend, void* out) { return backend.NonZero(flags.view(), *count, out); });
}

Array Concat(std::span<const Array> parts, int axis) {
  const Array& first = parts.front();
  first.dim(axis);
  if (!first.ok() || parts.size() == 1) return first;
  Ints shape = first.shape();
  int64_t total = 0;
  for (const Array& part : parts) {
    shape[axis] = part.dim(axis);
    if (!SameType(first, part) || part.shape() != shape) {
      return first.Fail(Invalid("cannot join ", Describe(first), " and ", Describe(part), " on axis ", axis));
    }
    if (total >= 0) total = CheckedAdd(total, shape[axis]);
  }
  shape[axis] = total;
  return Produce(first.engine(), first.type(), shape, [&](Backend& backend, void* out) -> absl::Status {
    const Ints strides = DenseStrides(shape);
    for (const Array& part : parts) {
      if (part.size() > 0) {
        ABSL_RETURN_IF_ERROR(backend.Copy(part.view(), out, strides));
      }
      out = Offset(out, part.type(), part.dim(axis) * strides[axis]);
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<Array>> SplitArray(const Array& x, int axis, const Ints& sizes) {
  std::vector<Array> parts;
  int64_t start = 0;
  for (int64_t size : sizes) {
    if (size < 0 || size > x.dim(axis) - start) break;
    parts.push_back(x.Slice(axis, start, size));
    start += size;
  }
  if (parts.size() == sizes.size() && start == x.dim(axis)) return parts;
  return Invalid("sizes ", Spell(sizes), " do not add up to axis ", axis, " of ", Describe(x));
}

Array Stack(std::span<const Array> parts, int axis) {
  std::vector<Array> layers;
  layers.reserve(parts.size());
  for (const Array& part : parts) layers.push_back(part.Unsqueeze(axis));
  return Concat(layers, axis);
}

Array Pad(const Array& x, const Ints& before, const Ints& after, const Array& value) {
  if (!SameType(x, value)) return Array(x.engine());
  Ints shape = x.shape();
  for (int i = 0; i < x.rank(); ++i) {
    const bool valid = i < std::ssize(before) && i < std::ssize(after) && before[i] >= 0 && after[i] >= 0;
    const int64_t added = valid ? CheckedAdd(before[i], after[i]) : -1;
    if (added < 0) return x.Fail(Invalid("cannot pad ", Describe(x), " by ", Spell(Join({before, after}))));
    shape[i] = CheckedAdd(shape[i], added);
  }
  if (shape == x.shape()) return x;
  const Array background = value.Reshape({}).Broadcast(shape);
  return Produce(x.engine(), x.type(), shape, [&](Backend& backend, void* out) -> absl::Status {
    const Ints strides = DenseStrides(shape);
    ABSL_RETURN_IF_ERROR(backend.Copy(background.view(), out, strides));
    for (int i = 0; i < x.rank(); ++i) out = Offset(out, x.type(), before[i] * strides[i]);
    return x.size() == 0 ? absl::OkStatus() : backend.Copy(x.view(), out, strides);
  });
}

}  // namespace onnxopt::runtime
