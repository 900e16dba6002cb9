// The backend's primitives as functions of Arrays: with broadcasting, checks, empty cases and the budget.
#pragma once

#include "runtime/array.h"

namespace onnxopt::runtime {

// A scalar of the same type.
inline Array Like(const Array& x, double value) { return Scalar(x.engine(), x.type(), value); }
// The infinities, or the ends of an integer type's range.
Array Lowest(Engine& engine, DataType type);
Array Highest(Engine& engine, DataType type);

Array Map(MapOp op, const Array& x);
Array Map(MapOp op, const Array& a, const Array& b);
Array Where(const Array& condition, const Array& a, const Array& b);

inline Array operator-(const Array& x) { return Map(MapOp::kNeg, x); }
inline Array operator+(const Array& a, const Array& b) { return Map(MapOp::kAdd, a, b); }
inline Array operator-(const Array& a, const Array& b) { return Map(MapOp::kSub, a, b); }
inline Array operator*(const Array& a, const Array& b) { return Map(MapOp::kMul, a, b); }
inline Array operator/(const Array& a, const Array& b) { return Map(MapOp::kDiv, a, b); }
inline Array operator&(const Array& a, const Array& b) { return Map(MapOp::kAnd, a, b); }
inline Array operator|(const Array& a, const Array& b) { return Map(MapOp::kOr, a, b); }
inline Array operator<(const Array& a, const Array& b) { return Map(MapOp::kLess, a, b); }
inline Array operator<=(const Array& a, const Array& b) { return Map(MapOp::kLessOrEqual, a, b); }
inline Array operator+(const Array& a, double b) { return a + Like(a, b); }
inline Array operator*(const Array& a, double b) { return a * Like(a, b); }
inline Array operator/(const Array& a, double b) { return a / Like(a, b); }
inline Array operator/(double a, const Array& b) { return Like(b, a) / b; }
inline Array Equal(const Array& a, const Array& b) { return Map(MapOp::kEqual, a, b); }
inline Array Not(const Array& x) { return Map(MapOp::kXor, x, Like(x, -1)); }
inline Array IsNan(const Array& x) { return Not(Equal(x, x)); }
inline Array Max(const Array& a, const Array& b) { return Map(MapOp::kMax, a, b); }
inline Array Min(const Array& a, const Array& b) { return Map(MapOp::kMin, a, b); }
inline Array Clamp(const Array& x, double low, double high) {
  return Min(Max(x, Like(x, low)), Like(x, high));
}
inline Array Abs(const Array& x) { return Map(MapOp::kAbs, x); }
inline Array Exp(const Array& x) { return Map(MapOp::kExp, x); }
inline Array Log(const Array& x) { return Map(MapOp::kLog, x); }
inline Array Sqrt(const Array& x) { return Map(MapOp::kSqrt, x); }
inline Array Pow(const Array& x, double exponent) { return Map(MapOp::kPow, x, Like(x, exponent)); }

// By kAdd, kMul, kMax or kMin. The axes, distinct and counted from the front, stay with size 1.
Array Reduce(MapOp op, const Array& x, const Ints& axes);
inline Array Sum(const Array& x, const Ints& axes) { return Reduce(MapOp::kAdd, x, axes); }
Array Mean(const Array& x, const Ints& axes);
// Running totals by kAdd or kMul.
Array Accumulate(MapOp op, const Array& x, int axis);

// A factor of a matrix product, as the run's precision rounds it.
Array AsFactor(const Array& x);
// Sums a * b along all but the first `kept` axes of their common shape, by plain loops.
Array Contract(const Array& a, const Array& b, int kept);
// As numpy's matmul, through AsFactor.
Array MatMul(const Array& a, const Array& b);

// Puts the shape of `indices` in place of the axis. An index may count from the end.
Array Gather(const Array& data, int axis, Ints indices, const Ints& indices_shape);
// A copy of the matrix `data`, in which row rows[j] is replaced by or combined with row j of `updates`.
Array ScatterRows(const Array& data, Ints rows, const Array& updates, std::optional<MapOp> combine);
// The indices of the elements that are not 0, as int64 [rank, count].
Array NonZero(const Array& x);
Array Concat(std::span<const Array> parts, int axis);
// Fails unless the sizes add up to the axis.
absl::StatusOr<std::vector<Array>> SplitArray(const Array& x, int axis, const Ints& sizes);
// Along a new axis.
Array Stack(std::span<const Array> parts, int axis);
// Adds so many copies of the scalar `value` before and after each axis; no count is negative.
Array Pad(const Array& x, const Ints& before, const Ints& after, const Array& value);

}  // namespace onnxopt::runtime
