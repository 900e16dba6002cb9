#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "graph/disputes/disputes.h"
#include "graph/numbers.h"
#include "graph/op_traits.h"
#include "graph/resizing.h"
#include "graph/windows.h"

namespace onnxopt {
namespace {

// Runtimes take some integers through double, which holds them exactly below this.
constexpr double kExactInDouble = 0x1p53;

using Test = absl::FunctionRef<bool(double)>;

// Elements that cannot be read as numbers count as passing the test.
bool AnyElement(const Tensor& tensor, Test test) {
  constexpr int64_t kChunk = 1 << 16;
  for (int64_t first = 0; first < tensor.size(); first += kChunk) {
    const std::byte* start = tensor.bytes().data() + first * BitsOf(tensor.type()) / 8;
    const absl::StatusOr<std::vector<double>> numbers = ToDoubles(
        Tensor(tensor.type(), {std::min(kChunk, tensor.size() - first)}, {tensor.storage(), start}));
    if (!numbers.ok() || std::ranges::any_of(*numbers, test)) return true;
  }
  return false;
}

bool AnyElement(const Value* input, Test test) {
  if (!input) return false;
  const absl::StatusOr<Tensor> tensor = input->constant()->Load();
  return !tensor.ok() || AnyElement(*tensor, test);
}

double Accumulate(const Value* input, double total, absl::FunctionRef<double(double, double)> add) {
  AnyElement(input, [&](double x) {
    total = add(total, x);
    return false;
  });
  return total;
}

double LargestMagnitude(const Value* input) {
  return Accumulate(input, 0, [](double most, double x) { return std::max(most, std::abs(x)); });
}

DataType TypeOfInput(const Node& node) { return node.input(0)->constant()->type(); }
bool GivesIntegers(const Node& node) { return node.output() && IsInteger(node.output()->type.element); }

// One past the largest number of an integer type.
double LimitOf(DataType type) { return std::ldexp(1.0, BitsOf(type) - !IsUnsigned(type)); }

// What becomes of NaN and infinity is settled for these, by IEEE 754 or by a rule of their own below. For all
// others it depends on how a runtime arranges the work.
bool IsSettledForAllFloats(const Node& node) {
  return OnlyMovesElements(node) || HasTrait(node, kDefinedForNonFinite);
}

bool HoldsNonFinite(const Tensor& tensor) {
  return IsFloat(tensor.type()) && AnyElement(tensor, [](double x) { return !std::isfinite(x); });
}

bool ReadsNonFinite(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](const Value* input) {
    return input && IsFloat(input->constant()->type()) &&
           HoldsNonFinite(input->constant()->Load().value_or(Tensor()));
  });
}

// Such as the mean of nothing, which is NaN to some and 0 to others.
bool ComputesFromNothing(const Node& node) {
  return node.input(0)->constant()->size() == 0 && !IsOneOf(node, {"ReduceProd", "ReduceSum"});
}

// Whether NaN wins a comparison is open.
bool ReadsNan(const Node& node) {
  return IsFloat(TypeOfInput(node)) && std::ranges::any_of(node.inputs(), [](const Value* input) {
           return AnyElement(input, [](double x) { return std::isnan(x); });
         });
}

// Where half precision is computed in float, a bound that is left out does not stop an infinity.
bool Clip(const Node& node) {
  return BitsOf(TypeOfInput(node)) == 16 ? ReadsNonFinite(node) : ReadsNan(node);
}

bool Cast(const Node& node) {
  const DataType from = TypeOfInput(node), to = node.output() ? node.output()->type.element : from;
  if (from == to) return false;
  if (IsFloat(from) && IsInteger(to)) {
    // Out of range it is undefined. ONNX Runtime rounds to the types below 8 bits, where ONNX truncates.
    const double limit = LimitOf(to), lowest = IsUnsigned(to) ? 0 : -limit;
    return AnyElement(node.input(0), [&](double x) {
      return !(std::trunc(x) >= lowest && x < limit) || (BitsOf(to) < 8 && x != std::trunc(x));
    });
  }
  if (to == DataType::kFloat8E8M0) return true;
  // What overflows a float of 8 bits has changed between versions. The narrowest of them ends here.
  constexpr double kLargestOfAll = 240;
  return IsFloat(to) && BitsOf(to) <= 8 &&
         AnyElement(node.input(0), [](double x) { return !(std::abs(x) <= kLargestOfAll); });
}

// Runtimes round or truncate the real number that these compute.
bool RoundsToIntegers(const Node& node) { return GivesIntegers(node); }

// Integers that overflow wrap in some runtimes, and saturate in others.
bool MayOverflow(const Node& node, double bound) {
  return !(bound < std::min(LimitOf(TypeOfInput(node)), kExactInDouble));
}

bool Reduction(const Node& node) {
  if (!GivesIntegers(node)) return false;
  const double bound = Accumulate(node.input(0), node.Is("ReduceProd"), [&](double total, double x) {
    if (node.Is("ReduceProd")) return total * std::max(std::abs(x), 1.0);
    return total + (node.Is("ReduceSumSquare") ? x * x : std::abs(x));
  });
  return MayOverflow(node, bound);
}

bool Pow(const Node& node) {
  if (!GivesIntegers(node)) return false;
  return AnyElement(node.input(1), [](double x) { return x < 0 || x != std::trunc(x); }) ||
         MayOverflow(node, std::pow(LargestMagnitude(node.input(0)), LargestMagnitude(node.input(1))));
}

bool Mod(const Node& node) {
  return GivesIntegers(node) && node.attributes.Int("fmod") &&
         std::max(LargestMagnitude(node.input(0)), LargestMagnitude(node.input(1))) >= kExactInDouble;
}

// Shifting out all bits is undefined in C++.
bool BitShift(const Node& node) { return LargestMagnitude(node.input(1)) >= BitsOf(TypeOfInput(node)); }

// Runtimes count the steps in float or in double, and add them up or multiply.
template <typename T>
bool RangeDependsOnRounding(double start, double limit, double delta) {
  constexpr double kMostSteps = 1 << 24;
  const T distance = static_cast<T>(limit) - static_cast<T>(start);
  const double count = std::ceil((limit - start) / delta);
  if (count != std::ceil(distance / delta) || count != std::ceil(distance / static_cast<T>(delta)) ||
      count > kMostSteps)
    return true;
  auto sum = static_cast<T>(start);
  for (int i = 0; i < count; ++i, sum += static_cast<T>(delta)) {
    if (sum != static_cast<T>(start) + static_cast<T>(i) * static_cast<T>(delta)) return true;
  }
  return false;
}

bool Range(const Node& node) {
  const auto scalar = [&](int index) { return Accumulate(node.input(index), 0, std::plus()); };
  const double start = scalar(0), limit = scalar(1), delta = scalar(2);
  if (GivesIntegers(node)) return MayOverflow(node, std::abs(start) + std::abs(limit));
  return TypeOfInput(node) == DataType::kDouble ? RangeDependsOnRounding<double>(start, limit, delta)
                                                : RangeDependsOnRounding<float>(start, limit, delta);
}

// Before opset 12, ONNX Runtime's mask is all false.
bool Dropout(const Node& node) { return node.opset < 12 && node.output(1); }

bool TopK(const Node& node) { return !node.attributes.Int("sorted", 1); }

bool Pooling(const Node& node) {
  // ONNX Runtime's versions differ on whether what hangs over the padding counts.
  if (node.attributes.Int("count_include_pad") && MayOverhang(node)) return true;
  return std::ranges::any_of(AxisWindowsOf(node).value_or(std::vector<AxisWindow>()),
                             [&](const AxisWindow& window) {
                               // It then pads by a negative amount.
                               if (PadsToSame(node)) return !AlwaysAtMost(window.stride, window.span);
                               // A dilated window may see nothing but padding.
                               return window.dilation > 1 && !AlwaysAtMost(window.dilation, window.size);
                             });
}

// ONNX Runtime finds no index in a window that holds nothing but the type's lowest number.
bool MaxPool(const Node& node) {
  const DataType type = TypeOfInput(node);
  double lowest = std::numeric_limits<float>::lowest();
  if (IsInteger(type)) lowest = IsUnsigned(type) ? 0 : -LimitOf(type);
  return node.output(1) && AnyElement(node.input(0), [&](double x) { return x <= lowest; });
}

// The indices count in output_shape for ONNX Runtime, and in the shape that the attributes imply for ONNX.
bool MaxUnpool(const Node& node) { return node.input(2) != nullptr; }

// ONNX Runtime misplaces the padding of other than two axes.
bool Col2Im(const Node& node) { return node.input(1)->constant()->size() != 2; }

bool Resize(const Node& node) {
  const std::optional<std::vector<ResizedAxis>> axes = ResizedAxesOf(node);
  const std::string mode = node.attributes.String("mode", "nearest"),
                    transformation = node.attributes.String("coordinate_transformation_mode");
  if (!axes || transformation == "tf_crop_and_resize" || node.attributes.Int("antialias") ||
      (mode != "nearest" && GivesIntegers(node))) {
    return true;
  }
  return std::ranges::any_of(*axes, [&](const ResizedAxis& axis) {
    const auto size = static_cast<double>(node.input(0)->constant()->shape()[axis.axis]);
    const double length =
        axis.scale ? size * *axis.scale : static_cast<double>(axis.size.value_or(0).lower_bound());
    // ONNX goes on with the length before it is rounded, and ONNX Runtime with the one after. It also takes a
    // size that stays for a scale of 1.
    const bool uses_length = transformation == "align_corners" || std::floor(length) == size;
    if (length < 2 && transformation == "pytorch_half_pixel" && size > 1) return true;
    if (length != std::floor(length) && uses_length) return true;
    // A position on the border between two pixels falls to either side, as the scale is rounded.
    return mode == "nearest" && (!IsExactScale(length / size) || transformation == "half_pixel_symmetric");
  });
}

// Likewise for the nearest pixel here. For cubic ones, ONNX Runtime clamps the position and ONNX each tap.
bool GridSample(const Node& node) {
  const std::string mode = node.attributes.String("mode");
  return mode == "nearest" || (mode.ends_with("cubic") && node.attributes.String("padding_mode") == "border");
}

// A single point has no two corners to align.
bool AffineGrid(const Node& node) {
  const Ints sizes = KnownInts(node.input(1)).value_or(Ints());
  return node.attributes.Int("align_corners") && sizes.size() > 2 &&
         std::count(sizes.begin() + 2, sizes.end(), 1) > 0;
}

// Older versions of ONNX Runtime read or leave stray memory in each of these.
bool Stft(const Node& node) {
  return node.input(0)->rank() == 3 && node.input(0)->constant()->shape()[2] == 2;
}

bool ReverseSequence(const Node& node) {
  return AnyElement(node.input(1), [](double length) { return length == 0; });
}

bool Pad(const Node& node) {
  if (node.attributes.String("mode") != "wrap") return false;
  const Ints& sizes = node.input(0)->constant()->shape();
  const auto shortest = static_cast<double>(sizes.empty() ? 0 : std::ranges::min(sizes));
  return AnyElement(node.input(1), [&](double pad) { return pad < 0 || pad > shortest; });
}

bool ConvTranspose(const Node& node) {
  const Ints wanted = node.attributes.IntList("output_shape");
  const auto is_covered = [](const AxisWindow& window, int64_t size) {
    return AlwaysAtMost(size, (window.size - 1) * window.stride + window.span);
  };
  return !wanted.empty() &&
         !std::ranges::equal(AxisWindowsOf(node).value_or(std::vector<AxisWindow>()), wanted, is_covered);
}

// Versions differ on fractions, and on negative indices before opset 11.
bool OneHot(const Node& node) {
  return AnyElement(node.input(0),
                    [&](double x) { return x != std::trunc(x) || (x < 0 && node.opset < 11); });
}

// ONNX Runtime has other defaults for the parameters of activations, and zeroes the state of an empty
// sequence.
bool Recurrence(const Node& node) {
  const auto* names = node.attributes.Get<std::vector<std::string>>("activations");
  const auto has_parameters = [](const std::string& name) {
    return name != "Sigmoid" && name != "Tanh" && name != "Relu";
  };
  return (names && std::ranges::any_of(*names, has_parameters)) ||
         AnyElement(node.input(4), [](double length) { return length == 0; });
}

// Versions differ on rows that are masked whole, on where a causal mask starts, and on the order of the
// steps.
bool Attention(const Node& node) {
  return node.inputs().size() > 3 || node.outputs().size() > 1 || node.attributes.Int("is_causal");
}

// ONNX adds a small number to the deviation, and ONNX Runtime does not.
bool MeanVarianceNormalization(const Node&) { return true; }

bool FollowsDisputedRule(const Node& node) {
  static const auto* const kRules = new absl::flat_hash_map<std::string_view, bool (*)(const Node&)>{
      {"AffineGrid", AffineGrid},
      {"Attention", Attention},
      {"BitShift", BitShift},
      {"BlackmanWindow", RoundsToIntegers},
      {"Clip", Clip},
      {"Col2Im", Col2Im},
      {"ConvTranspose", ConvTranspose},
      {"Dropout", Dropout},
      {"GridSample", GridSample},
      {"HammingWindow", RoundsToIntegers},
      {"HannWindow", RoundsToIntegers},
      {"Max", ReadsNan},
      {"MaxPool", MaxPool},
      {"MaxUnpool", MaxUnpool},
      {"MeanVarianceNormalization", MeanVarianceNormalization},
      {"MelWeightMatrix", RoundsToIntegers},
      {"Min", ReadsNan},
      {"Mod", Mod},
      {"OneHot", OneHot},
      {"Pad", Pad},
      {"Pow", Pow},
      {"Range", Range},
      {"ReduceL1", Reduction},
      {"ReduceL2", RoundsToIntegers},
      {"ReduceLogSum", RoundsToIntegers},
      {"ReduceLogSumExp", RoundsToIntegers},
      {"ReduceMean", Reduction},
      {"ReduceProd", Reduction},
      {"ReduceSum", Reduction},
      {"ReduceSumSquare", Reduction},
      {"Relu", ReadsNan},
      {"ReverseSequence", ReverseSequence},
      {"STFT", Stft},
      {"Shrink", RoundsToIntegers},
      {"Sign", ReadsNan},
      {"TopK", TopK},
  };
  if (HasTrait(node, kCasts)) return Cast(node);
  if (HasTrait(node, kResizes)) return Resize(node);
  if (HasTrait(node, kRecurrent)) return Recurrence(node);
  if (HasTrait(node, kPools) && Pooling(node)) return true;
  const auto found = kRules->find(node.op);
  return found != kRules->end() && found->second(node);
}

}  // namespace

bool HasDisputedValues(const Node& node) {
  if (!node.input(0)) return false;
  if (!IsSettledForAllFloats(node) && (ComputesFromNothing(node) || ReadsNonFinite(node))) return true;
  return FindDisputedSizes(node) || FollowsDisputedRule(node);
}

bool HasDisputedLastBit(const Node& node) {
  if (!node.output() || !IsFloat(node.output()->type.element) || OnlyMovesElements(node)) return false;
  if (HasTrait(node, kResizes)) return node.attributes.String("mode", "nearest") != "nearest";
  // The order of a sum or a product does not show in whole numbers.
  if (HasTrait(node, kKeepsWhole)) {
    return std::ranges::any_of(node.inputs(), [](const Value* input) {
      return AnyElement(input, [](double x) { return x != std::trunc(x); });
    });
  }
  // Every runtime takes Pow from the C library, and a Range has a rule of its own.
  return !HasTrait(node, kRoundsOnce) && !IsOneOf(node, {"Pow", "Range"});
}

bool IsDisputedResult(const Node& node, const Tensor& result) {
  return !IsSettledForAllFloats(node) && HoldsNonFinite(result);
}

}  // namespace onnxopt
