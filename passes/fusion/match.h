// Reads what a piece of graph means, however an exporter spelled it. Every walk here has a bounded length.
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "graph/patch.h"
#include "passes/neighbours.h"

namespace onnxopt::match {

// Earlier opsets broadcast by other rules.
inline constexpr int kFirstOpset = 7;

// The two inputs, in both orders.
inline std::array<std::pair<Value*, Value*>, 2> EitherOrder(const Node& node) {
  return {{{node.input(0), node.input(1)}, {node.input(1), node.input(0)}}};
}
// ONNX Runtime has most fused operators in these two types only.
inline bool IsFloatOrHalf(const Value* value) {
  return value->type.element == DataType::kFloat || value->type.element == DataType::kFloat16;
}
// Whether it comes from a DequantizeLinear, perhaps through operators that only move elements.
bool IsDequantized(const Value* value);

// Whether broadcasting `size` against `full` always gives `full`, where the patch stands.
bool BroadcastsInto(const Dim& size, const Dim& full, const Patch& patch);

// The elements of a float constant.
std::optional<std::vector<double>> Numbers(const Value* value);
// The element of a float constant that has one.
std::optional<double> Scalar(const Value* value);
// Likewise for an input of a binary node, unless it raises the rank of the other input.
std::optional<double> ScalarOperand(const Node& node, int index);
// Whether `given` is `exact` as an exporter would round it to this type.
bool IsAbout(double given, double exact, DataType type);
// A constant of this type. Null where the type cannot hold every number that is finite.
Value* MakeConstant(Patch& patch, DataType type, const Ints& shape, const std::vector<double>& numbers);

// x times or over a scalar.
struct Scaled {
  Value* x;
  double factor;
};
std::optional<Scaled> AsScaled(const Node& node);

// scale * over[0] * over[1] ... / under[0] / under[1] ...
struct Factors {
  double scale = 1;
  std::vector<Value*> over, under;
};
// Takes apart the node, and the private Mul, Div, Reciprocal and Neg nodes before it.
Factors FactorsOf(const Node& node);

// The coefficients of 1, x, x^2 and x^3.
using Polynomial = std::array<double, 4>;
// Null unless scalars and arithmetic alone lead from x to the value.
std::optional<Polynomial> PolynomialIn(const Value* value, const Value* x);
// Whether the value is that polynomial, apart from the rounding of its constants.
bool IsPolynomial(const Value* value, const Value* x, const Polynomial& wanted);

// The sorted axes of a reduction that keeps them, with size 1. Null where it drops them or they are unknown.
std::optional<Ints> KeptAxes(const Node& reduction);
// The input of the Transpose that computes the value, if that swaps the last two axes and no others.
Value* BeforeSwap(const Value* value);
Value* SwapLastAxes(Patch& patch, Value* x);

// The value, or an earlier one with the same elements in the same order, in this shape. It adds a Reshape
// where a constant target will do, taking sizes to be above 0 if `never_empty`. Otherwise null.
Value* ViewAs(Patch& patch, Value* value, const Shape& shape, bool never_empty);
// The size of an axis as a vector of one element, read as early in the graph as it is known.
Value* SizeOfAxis(Patch& patch, Value* value, int axis);
// A copy of the node, which reads `x` as its first input.
Value* Repeat(Patch& patch, const Node& node, Value* x);

}  // namespace onnxopt::match
