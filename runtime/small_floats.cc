#include "runtime/small_floats.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>

namespace onnxopt::runtime {
namespace {

struct Format {
  DataType type;
  int fraction_bits, bias;
  int sign;      // the sign bit; 0 where there is none
  int largest;   // the code of the largest finite value
  int overflow;  // the code for what is larger
  int nan;
};

constexpr Format kFormats[] = {
    {DataType::kFloat8E4M3Fn, 3, 7, 0x80, 0x7e, 0x7f, 0x7f},
    {DataType::kFloat8E4M3Fnuz, 3, 8, 0x80, 0x7f, 0x80, 0x80},
    {DataType::kFloat8E5M2, 2, 15, 0x80, 0x7b, 0x7c, 0x7e},
    {DataType::kFloat8E5M2Fnuz, 2, 16, 0x80, 0x7f, 0x80, 0x80},
    {DataType::kFloat4E2M1, 1, 1, 0x8, 0x7, 0x7, 0x7},
    {DataType::kFloat8E8M0, 0, 127, 0, 0xfe, 0xff, 0xff},
};

const Format& FormatOf(DataType type) { return *std::ranges::find(kFormats, type, &Format::type); }

float Decode(const Format& format, int code) {
  const int magnitude = code & ~format.sign;
  const float sign = code & format.sign ? -1 : 1;
  if (magnitude == format.overflow && format.type == DataType::kFloat8E5M2) return sign * INFINITY;
  if (magnitude > format.largest || (code == format.nan && code == format.sign)) return NAN;
  if (format.type == DataType::kFloat8E8M0) return std::ldexp(1.0f, code - format.bias);
  const int one = 1 << format.fraction_bits, exponent = magnitude / one;
  const int significand = magnitude % one + (exponent > 0 ? one : 0);
  return sign * std::ldexp(static_cast<float>(significand),
                           std::max(exponent, 1) - format.bias - format.fraction_bits);
}

}  // namespace

std::span<const float, 256> SmallFloatValues(DataType type) {
  static const auto kValues = [] {
    std::array<std::array<float, 256>, std::size(kFormats)> values;
    for (size_t i = 0; i < values.size(); ++i) {
      for (int code = 0; code < 256; ++code) values[i][code] = Decode(kFormats[i], code);
    }
    return values;
  }();
  return kValues[&FormatOf(type) - kFormats];
}

double LargestSmallFloat(DataType type) { return SmallFloatValues(type)[FormatOf(type).largest]; }

uint8_t EncodeSmallFloat(DataType type, double value) {
  const Format& format = FormatOf(type);
  if (std::isnan(value)) return format.nan;
  const double magnitude = std::min(std::abs(value), 0x1p200);
  if (type == DataType::kFloat8E8M0) {
    const int code = magnitude == 0 ? -1 : std::ilogb(magnitude / 0.75) + format.bias;
    return code < 0 || code > format.largest ? format.nan : code;
  }
  const int exponent = std::max(magnitude == 0 ? -format.bias : std::ilogb(magnitude), 1 - format.bias);
  const auto significand =
      static_cast<int>(std::rint(std::ldexp(magnitude, format.fraction_bits - exponent)));
  int code = ((exponent + format.bias - 1) << format.fraction_bits) + significand;
  if (code > format.largest) code = format.overflow;
  const bool lacks_negative_zero = format.nan == format.sign;
  return std::signbit(value) && !(code == 0 && lacks_negative_zero) ? code | format.sign : code;
}

}  // namespace onnxopt::runtime
