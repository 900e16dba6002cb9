#include "verify/compare.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "graph/numbers.h"
#include "runtime/runtime.h"

namespace onnxopt {
namespace {

constexpr double kNoiseMultiple = 8;
constexpr double kLastPlaces = 4;
// Larger elements are often masks, such as -10000 or the lowest float.
constexpr double kOrdinaryMagnitude = 4096;

// Empty for what is not a number.
std::vector<double> Numbers(const Tensor& tensor) {
  if (tensor.type() == DataType::kString) return {};
  const absl::StatusOr<Tensor> plain =
      IsPlainNumber(tensor.type()) ? tensor : CastTensor(tensor, DataType::kFloat);
  return plain.ok() ? ToDoubles(*plain).value_or(std::vector<double>()) : std::vector<double>();
}

bool SameOrBothNan(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

// The last place of numbers too small to be normal, which does not shrink with them.
double SmallestStep(DataType type) {
  if (type == DataType::kFloat16) return 0x1p-24;
  return type == DataType::kDouble ? 0x1p-1074 : 0x1p-133;
}

std::string DescribeKind(const Datum& datum) {
  if (datum.tensor()) return Describe(*datum.tensor());
  return datum.sequence() ? absl::StrCat("a sequence of ", datum.sequence()->size()) : "nothing";
}

std::string DescribeElement(int64_t offset, const Ints& shape) {
  Ints index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; offset /= shape[axis]) index[axis] = offset % shape[axis];
  return shape.empty() ? "it" : absl::StrCat("element [", absl::StrJoin(index, ","), "]");
}

Comparison Differs(std::string detail) { return {.agrees = false, .detail = std::move(detail)}; }

// `first` is the tensor's offset among the elements of its sequence.
Comparison CompareTensors(const Tensor& want, const Tensor& got, const Noise& noise, size_t first) {
  if (want.type() != got.type() || want.shape() != got.shape())
    return Differs(absl::StrCat("it is ", Describe(got), ", not ", Describe(want)));
  if (Identical(want, got)) return {};
  const std::vector<double> expected = Numbers(want), actual = Numbers(got);
  const bool is_rounded = IsFloat(want.type()) && BitsOf(want.type()) >= 16;
  Comparison result;
  double worst_excess = 0, worst_tolerance = 0;
  size_t worst = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::isfinite(expected[i])) result.magnitude = std::max(result.magnitude, std::abs(expected[i]));
    if (SameOrBothNan(expected[i], actual[i]) ||
        (first + i < noise.unstable.size() && noise.unstable[first + i]))
      continue;
    const bool finite = std::isfinite(expected[i]) && std::isfinite(actual[i]);
    const double error = finite ? std::abs(expected[i] - actual[i]) : INFINITY;
    const double tolerance = finite && is_rounded ? ToleranceOf(expected[i], want.type(), noise) : 0;
    result.error = std::max(result.error, error);
    if (error - tolerance > worst_excess)
      std::tie(worst_excess, worst_tolerance, worst) = std::tuple(error - tolerance, tolerance, i);
  }
  if (worst_excess > 0) {
    result.agrees = false;
    result.may_be_noise = IsFloat(want.type());
    result.excess = worst_tolerance > 0 ? worst_excess / worst_tolerance : 0;
    result.detail = absl::StrFormat("%s is %.9g, not %.9g (largest error %.3g, tolerance %.3g)",
                                    DescribeElement(static_cast<int64_t>(worst), want.shape()), actual[worst],
                                    expected[worst], result.error, worst_tolerance);
  } else if (!IsFloat(want.type()) && BitsOf(want.type()) != 4 && BitsOf(want.type()) != 2 &&
             noise.unstable.empty()) {
    // Strings, and integers that differ beyond a double's digits.
    return Differs("its elements differ");
  }
  return result;
}

// Whether other rounding shows that a NaN or an infinity is an accident. An overflow would keep its sign.
bool IsOnPole(double want, double other, bool even_with_same_sign) {
  if (std::isnan(want) || std::isnan(other)) return std::isnan(want) != std::isnan(other);
  return std::isinf(want) && (want * other < 0 || (even_with_same_sign && std::isfinite(other)));
}

}  // namespace

void Noise::Include(const Datum& want, const Datum& other) {
  const std::vector<Tensor> wanted = want.Tensors(), others = other.Tensors();
  size_t first = 0;
  for (size_t t = 0; t < std::min(wanted.size(), others.size()); first += wanted[t++].size()) {
    if (!IsFloat(wanted[t].type()) || wanted[t].shape() != others[t].shape()) continue;
    const std::vector<double> a = Numbers(wanted[t]), b = Numbers(others[t]);
    const double epsilon = EpsilonOf(wanted[t].type());
    for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
      if (std::isfinite(a[i]) && std::isfinite(b[i])) {
        // A huge element's own rounding must not set the tolerance for all the others.
        const double distance = std::abs(a[i] - b[i]);
        if (distance > kLastPlaces / 2 * epsilon * std::abs(a[i]) || std::abs(a[i]) < kOrdinaryMagnitude)
          floor = std::max(floor, distance);
      } else if (IsOnPole(a[i], b[i], excuses_poles)) {
        unstable.resize(std::max(unstable.size(), first + a.size()));
        unstable[first + i] = true;
      }
    }
  }
}

bool Noise::Exempt(const Datum& want, const Datum& other) {
  const std::vector<Tensor> wanted = want.Tensors(), others = other.Tensors();
  if (!std::ranges::equal(wanted, others, {}, &Tensor::shape, &Tensor::shape)) return false;
  size_t first = 0;
  for (size_t t = 0; t < wanted.size(); first += wanted[t++].size()) {
    const std::vector<double> a = Numbers(wanted[t]), b = Numbers(others[t]);
    for (size_t i = 0; i < std::min(a.size(), b.size()); ++i) {
      if (SameOrBothNan(a[i], b[i])) continue;
      unstable.resize(std::max(unstable.size(), first + a.size()));
      unstable[first + i] = true;
    }
  }
  return true;
}

double ToleranceOf(double expected, DataType type, const Noise& noise) {
  const double last_place = std::max(EpsilonOf(type) * std::abs(expected), SmallestStep(type));
  // Half precision has no digits to spare for a margin on its last place.
  const double places = BitsOf(type) < 32 ? kLastPlaces : noise.margin * kLastPlaces;
  return noise.margin * kNoiseMultiple * noise.floor + places * last_place;
}

Comparison Compare(const Datum& want, const Datum& got, const Noise& noise) {
  const std::vector<Tensor> wanted = want.Tensors(), actual = got.Tensors();
  if (wanted.size() != actual.size() || !want.sequence() != !got.sequence()) {
    return Differs(absl::StrCat("it is ", DescribeKind(got), ", not ", DescribeKind(want)));
  }
  Comparison all;
  size_t first = 0;
  for (size_t t = 0; t < wanted.size(); first += wanted[t++].size()) {
    Comparison one = CompareTensors(wanted[t], actual[t], noise, first);
    if (!one.agrees && want.sequence()) one.detail = absl::StrCat("in tensor ", t, ", ", one.detail);
    if (!one.agrees) return one;
    if (one.error > all.error) all = one;
  }
  return all;
}

bool IsDrowned(const Comparison& comparison, const Noise& noise) {
  return comparison.error > 0 && kNoiseMultiple * noise.floor > comparison.magnitude / 4;
}

bool IsUninformative(const Datum& datum) {
  return std::ranges::all_of(datum.Tensors(), [](const Tensor& tensor) {
    return tensor.type() != DataType::kString &&
           std::ranges::none_of(Numbers(tensor), [](double x) { return x != 0 && std::isfinite(x); });
  });
}

}  // namespace onnxopt
