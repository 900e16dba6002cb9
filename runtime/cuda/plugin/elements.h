// How a kernel finds, loads and stores elements. The storage type is a run-time value that all threads share,
// which keeps the kernels few.
#pragma once

#include "runtime/cuda/plugin.h"
#include "runtime/cuda/plugin/toolkit.h"

namespace onnxopt::runtime::cuda {

// One for each operand, in elements.
struct Offsets {
  int64_t a = 0, b = 0, c = 0;
};

ONNXOPT_HOST_DEVICE inline Offsets Locate(const Walk& walk, int64_t position) {
  Offsets at;
  const auto advance = [&](const Axis& axis, bool is_last) {
    // Division is slow, and the outermost axis needs none.
    const int64_t rest = is_last ? 0 : position / axis.size, index = position - rest * axis.size;
    at = {at.a + index * axis.step[0], at.b + index * axis.step[1], at.c + index * axis.step[2]};
    position = rest;
  };
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
  for (int i = 0; i < Walk::kInnerAxes; ++i) {
    advance(walk.inner[i], i + 1 == walk.rank);
    if (i + 1 == walk.rank) return at;
  }
  for (int i = Walk::kInnerAxes; i < walk.rank; ++i)
    advance(Read<Axis>(walk.outer, i - Walk::kInnerAxes), /*is_last=*/false);
  return at;
}

// Moves an element's bits.
ONNXOPT_HOST_DEVICE inline void Move(int bytes, const void* from, int64_t source, void* to, int64_t target) {
  if (bytes == 4) return Write(to, target, Read<uint32_t>(from, source));
  if (bytes == 8) return Write(to, target, Read<uint64_t>(from, source));
  if (bytes == 2) return Write(to, target, Read<uint16_t>(from, source));
  if (bytes == 1) return Write(to, target, Read<uint8_t>(from, source));
  Write(to, 2 * target, Read<uint64_t>(from, 2 * source));
  Write(to, 2 * target + 1, Read<uint64_t>(from, 2 * source + 1));
}

// The conversions of cuda_fp16.h would not run in the host build, so these are spelled out.

ONNXOPT_HOST_DEVICE inline float FromFloat16(uint32_t code) {
  const uint32_t sign = (code & 0x8000) << 16, magnitude = code & 0x7fff;
  if (magnitude >= 0x7c00) return element::BitCast<float>(sign | 0x7f800000 | magnitude << 13);
  // Moved into a float's fields, the exponent lacks 112 of its bias. That holds for subnormal numbers too.
  return element::BitCast<float>(sign | magnitude << 13) * 0x1p112f;
}

// Drops so many low bits, with ties to even.
ONNXOPT_HOST_DEVICE inline uint32_t RoundedShift(uint32_t bits, int dropped) {
  return (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped) % 2) >> dropped;
}

ONNXOPT_HOST_DEVICE inline uint16_t ToFloat16(float x) {
  const uint32_t sign = element::BitCast<uint32_t>(x) >> 16 & 0x8000;
  const float magnitude = std::fabs(x);
  if (element::IsNan(x)) return sign | 0x7e00;
  if (magnitude < 0x1p-14f) return sign | static_cast<uint32_t>(element::Round(magnitude * 0x1p24f));
  return sign | element::Min(RoundedShift(element::BitCast<uint32_t>(magnitude) - (112u << 23), 13), 0x7c00u);
}

ONNXOPT_HOST_DEVICE inline uint16_t ToBfloat16(float x) {
  const auto bits = element::BitCast<uint32_t>(x);
  return element::IsNan(x) ? (bits >> 16 & 0x8000) | 0x7fc0 : RoundedShift(bits, 16);
}

// T is the format's wide type.
template <typename T>
ONNXOPT_HOST_DEVICE inline T Load(const Format& format, const void* from, int64_t index) {
  if constexpr (std::is_same_v<T, double>) {
    return Read<double>(from, index);
  } else if constexpr (std::is_same_v<T, float>) {
    if (format.kind == Format::kFloat) return Read<float>(from, index);
    if (format.kind == Format::kSmallFloat) return element::Decode(format.small, Read<uint8_t>(from, index));
    const uint32_t code = Read<uint16_t>(from, index);
    return format.kind == Format::kFloat16 ? FromFloat16(code) : element::BitCast<float>(code << 16);
  } else {
    if (format.bits == 64) return Read<T>(from, index);
    T code = 0;
    if (format.bits == 32) code = Read<uint32_t>(from, index);
    if (format.bits == 16) code = Read<uint16_t>(from, index);
    if (format.bits <= 8) code = Read<uint8_t>(from, index);
    if (format.kind == Format::kBool) return code != 0;
    const T sign = std::is_signed_v<T> ? T{1} << (format.bits - 1) : 0;
    return (code ^ sign) - sign;
  }
}

// From any wide type.
template <typename T>
ONNXOPT_HOST_DEVICE inline void Store(const Format& format, void* to, int64_t index, T value) {
  switch (format.kind) {
    case Format::kFloat:
      return Write(to, index, static_cast<float>(value));
    case Format::kDouble:
      return Write(to, index, static_cast<double>(value));
    case Format::kBool:
      return Write<uint8_t>(to, index, value != 0);
    case Format::kFloat16:
      return Write(to, index, ToFloat16(element::StickyFloat(value)));
    case Format::kBfloat16:
      return Write(to, index, ToBfloat16(element::StickyFloat(value)));
    case Format::kSmallFloat:
      return Write(to, index, element::Encode(format.small, static_cast<double>(value)));
    case Format::kInteger:
      break;
  }
  const uint64_t code = element::Truncated(value, format.bits == 64 && format.wide == Wide::kUint64);
  if (format.bits == 64) return Write(to, index, code);
  if (format.bits == 32) return Write(to, index, static_cast<uint32_t>(code));
  if (format.bits == 16) return Write(to, index, static_cast<uint16_t>(code));
  Write(to, index, static_cast<uint8_t>(code & ((1u << format.bits) - 1)));
}

}  // namespace onnxopt::runtime::cuda
