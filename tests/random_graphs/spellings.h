// Operators in the form that the opset asks for. Unlike Builder, these choose at random among the ways to say
// one thing, and add nodes that change nothing.
#pragma once

#include "tests/random_graphs/draft.h"

namespace onnxopt::random_graphs {

inline constexpr int64_t kToTheEnd = std::numeric_limits<int64_t>::max();

// Adds nodes that nothing reads, and that fail where this size is 0 or less. Such a run then proves nothing.
void FailAtZero(Draft& d, Value* size);

int64_t AnyAxis(Draft& d, const Value* x);
// From the front or from the back.
int64_t SpellAxis(Draft& d, int64_t axis, int64_t rank);

Value* Cast(Draft& d, Value* x, DataType type);
Value* Transpose(Draft& d, Value* x, const Ints& perm);
Value* SwapLastAxes(Draft& d, Value* x);
Value* Squeeze(Draft& d, Value* x, Ints axes);
Value* Unsqueeze(Draft& d, Value* x, Ints axes);
Value* Reduce(Draft& d, const std::string& op, Value* x, Ints axes, bool keep_axes);
Value* Concat(Draft& d, const Values& parts, int64_t axis);
Value* Slice(Draft& d, Value* x, const Ints& starts, const Ints& ends, Ints axes, const Ints& steps = {});
Values Split(Draft& d, Value* x, int64_t axis, const Ints& sizes);
Value* Pad(Draft& d, Value* x, const Ints& pads, double fill, const std::string& mode = "constant");
Value* Clip(Draft& d, Value* x, float low, float high);
// x * factor, as a product or a quotient.
Value* Scale(Draft& d, Value* x, double factor);

// The size of an axis as a vector of one element, read from x at run time.
Value* SizeOf(Draft& d, Value* x, int64_t axis);
// The same, or a constant where the size is static.
Value* SizeOrConstant(Draft& d, Value* x, int64_t axis);

}  // namespace onnxopt::random_graphs
