// The element-wise functions, chosen at run time. The caller has checked that the type has the function.
#pragma once

#include "runtime/element_math.h"

// CUB repeats a kernel's body four times, which is too often for the math library's code.
#ifdef __CUDACC__
#define ONNXOPT_ONE_COPY __noinline__
#else
#define ONNXOPT_ONE_COPY
#endif

namespace onnxopt::runtime::cuda {

// By kAdd, kMul, kMax or kMin.
template <typename T>
ONNXOPT_HOST_DEVICE inline T Combine(MapOp op, T x, T y) {
  // Signed integers wrap by way of unsigned ones.
  using Ring = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  if (op == MapOp::kAdd) return static_cast<T>(static_cast<Ring>(x) + static_cast<Ring>(y));
  if (op == MapOp::kMul) return static_cast<T>(static_cast<Ring>(x) * static_cast<Ring>(y));
  return op == MapOp::kMax ? element::Max(x, y) : element::Min(x, y);
}

// What Combine starts from.
template <typename T>
ONNXOPT_HOST_DEVICE inline T Neutral(MapOp op) {
  if (op == MapOp::kMax) return element::kLowest<T>;
  return op == MapOp::kMin ? element::kHighest<T> : static_cast<T>(op == MapOp::kMul);
}

template <typename T>
ONNXOPT_HOST_DEVICE inline bool Holds(MapOp comparison, T x, T y) {
  if (comparison == MapOp::kEqual) return x == y;
  return comparison == MapOp::kLess ? x < y : x <= y;
}

// CUDA's pow may miss a whole number by its last place, and a cast to an integer would then lose 1.
ONNXOPT_HOST_DEVICE inline double Power(double x, double y) {
  if (y == 2) return x * x;
  if (x == std::floor(x) && y == std::floor(y) && y >= 0 && y <= 53) {
    double product = 1;
    for (int i = 0; i < y; ++i) product *= x;
    if (std::fabs(product) <= 0x1p53) return product;
  }
  return std::pow(x, y);
}

// Floats take these in double too. CUDA's functions of float may be several last places off, while these
// round to the same float on any card and in the host build, but for rare ties.
ONNXOPT_ONE_COPY ONNXOPT_HOST_DEVICE inline double FromLibrary(MapOp op, double x, double y) {
  switch (op) {
    case MapOp::kAcos:
      return std::acos(x);
    case MapOp::kAcosh:
      return std::acosh(x);
    case MapOp::kAsin:
      return std::asin(x);
    case MapOp::kAsinh:
      return std::asinh(x);
    case MapOp::kAtan:
      return std::atan(x);
    case MapOp::kAtanh:
      return std::atanh(x);
    case MapOp::kCeil:
      return std::ceil(x);
    case MapOp::kCos:
      return std::cos(x);
    case MapOp::kCosh:
      return std::cosh(x);
    case MapOp::kErf:
      return std::erf(x);
    case MapOp::kExp:
      return std::exp(x);
    case MapOp::kExpm1:
      return std::expm1(x);
    case MapOp::kFloor:
      return std::floor(x);
    case MapOp::kLog:
      return std::log(x);
    case MapOp::kLog1p:
      return std::log1p(x);
    case MapOp::kSin:
      return std::sin(x);
    case MapOp::kSinh:
      return std::sinh(x);
    case MapOp::kSqrt:
      return std::sqrt(x);
    case MapOp::kTan:
      return std::tan(x);
    case MapOp::kTanh:
      return std::tanh(x);
    case MapOp::kPow:
      return Power(x, y);
    case MapOp::kFmod:
      return std::fmod(x, y);
    default:
      return NAN;
  }
}

template <typename T>
ONNXOPT_HOST_DEVICE inline T OfFloats(MapOp op, T x, T y) {
  switch (op) {
    case MapOp::kRound:
      return element::Round(x);
    case MapOp::kRoundToTf32:
      return element::RoundToTf32(static_cast<float>(x));
    case MapOp::kAbs:
      return std::fabs(x);
    case MapOp::kNeg:
      return -x;
    case MapOp::kSub:
      return x - y;
    case MapOp::kDiv:
      return x / y;
    default:
      return static_cast<T>(FromLibrary(op, x, y));
  }
}

// A division by 0 gives 0.
template <typename T>
ONNXOPT_HOST_DEVICE inline uint64_t OfIntegers(MapOp op, T x, T y) {
  const auto a = static_cast<uint64_t>(x), b = static_cast<uint64_t>(y);
  switch (op) {
    case MapOp::kAbs:
      return element::IntegerAbs(x);
    case MapOp::kNeg:
      return -a;
    case MapOp::kSub:
      return a - b;
    case MapOp::kPow:
      return element::IntegerPower(x, y);
    case MapOp::kAnd:
      return a & b;
    case MapOp::kOr:
      return a | b;
    case MapOp::kXor:
      return a ^ b;
    case MapOp::kShiftLeft:
      return element::ShiftLeft(a, b);
    case MapOp::kShiftRight:
      return element::ShiftRight(a, b);
    default:
      return y == 0 ? 0 : element::IntegerDivide(op, x, y);
  }
}

// Any function but a comparison.
template <typename T>
ONNXOPT_HOST_DEVICE inline T Apply(MapOp op, T x, T y) {
  if (op == MapOp::kAdd || op == MapOp::kMul || op == MapOp::kMax || op == MapOp::kMin)
    return Combine(op, x, y);
  if (op == MapOp::kSign) return element::Sign(x);
  if constexpr (std::is_floating_point_v<T>) {
    return OfFloats(op, x, y);
  } else {
    return static_cast<T>(OfIntegers(op, x, y));
  }
}

}  // namespace onnxopt::runtime::cuda
