// Arithmetic on shapes and axes. No function here reads or writes past the end of a shape.
#pragma once

#include "graph/tensor.h"

namespace onnxopt::runtime {

// "[2,3]"
std::string Spell(const Ints& shape);

// The sizes of the axes [from, to), and their product.
Ints Part(const Ints& shape, int from, int to = std::numeric_limits<int>::max());
int64_t CountOf(const Ints& shape, int from, int to = std::numeric_limits<int>::max());
Ints Join(std::initializer_list<Ints> parts);
// With the size of one axis replaced by any number of sizes.
Ints Replaced(const Ints& shape, int axis, const Ints& sizes);
// from, from + 1... up to but without `to`.
Ints AxisRange(int from, int to);
// Steps to the next index of the shape in row-major order. False after the last, with all zeros again.
bool Advance(Ints& index, const Ints& shape);

// As numpy broadcasts.
absl::StatusOr<Ints> BroadcastShapes(const Ints& a, const Ints& b);
// A position along an axis of this size, counted from the front.
absl::StatusOr<int64_t> ResolveIndex(int64_t index, int64_t size);

// For a positive divisor.
inline int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b > 0); }
// These give -1, which no size can be, on overflow.
inline int64_t CheckedAdd(int64_t a, int64_t b) { return __builtin_add_overflow(a, b, &a) ? -1 : a; }
inline int64_t CheckedMul(int64_t a, int64_t b) { return __builtin_mul_overflow(a, b, &a) ? -1 : a; }

}  // namespace onnxopt::runtime
