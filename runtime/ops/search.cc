// Operators that sort or search. Sorting happens on the host.
#include <bit>
#include <cmath>
#include <numeric>

#include "runtime/ops/operators.h"

namespace onnxopt::runtime {
namespace {

// For each element that is sorted, and each halving of their number.
constexpr double kSortWork = 8;

// Integers that are ordered as the elements are, with NaN above all.
absl::StatusOr<Ints> SortKeys(const Array& x) {
  x.engine().NoteHostWork();
  ABSL_RETURN_IF_ERROR(x.engine().Reserve(x.shape(), kSortWork * std::log2(x.size() + 2)));
  ABSL_ASSIGN_OR_RETURN(
      Ints keys, ReadInts(IsFloat(x.type()) ? x.Cast(DataType::kDouble).Reinterpret(DataType::kInt64) : x));
  if (x.type() == DataType::kUint64) {
    for (int64_t& key : keys) key ^= INT64_MIN;
  } else if (IsFloat(x.type())) {
    for (int64_t& key : keys) {
      if (std::isnan(std::bit_cast<double>(key))) key = INT64_MAX;
      if (key < 0) key = -(key & INT64_MAX);
    }
  }
  return keys;
}

absl::Status TopK(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const int axis, call.Axis(call.input(0).rank(), -1));
  const Array x = call.input(0).MoveAxis(axis, -1).Dense();
  ABSL_ASSIGN_OR_RETURN(const int64_t k, call.opset() < 10 ? call.Int("k") : ReadInt(call.input(1)));
  const int64_t size = x.dim(-1);
  if (k < 0 || k > size) return Invalid("k is ", k, ", but the axis has ", size, " elements");
  ABSL_ASSIGN_OR_RETURN(const Ints keys, SortKeys(x));
  const bool largest = call.Int("largest", 1);
  const auto comes_first = [&](int64_t a, int64_t b) {
    return keys[a] == keys[b] ? a < b : (keys[a] > keys[b]) == largest;
  };
  Ints positions, indices, order(keys.empty() ? 0 : size);
  for (int64_t start = 0; start < std::ssize(keys); start += size) {
    std::iota(order.begin(), order.end(), start);
    std::nth_element(order.begin(), order.begin() + k, order.end(), comes_first);
    std::sort(order.begin(), order.begin() + k, comes_first);
    for (int64_t position : std::span(order).first(k)) {
      positions.push_back(position);
      indices.push_back(position - start);
    }
  }
  const Ints shape = Replaced(x.shape(), x.rank() - 1, {k});
  return call.ReturnAll({Gather(x.Flatten(), 0, std::move(positions), shape).MoveAxis(-1, axis),
                         FromHost(call.engine(), shape, std::move(indices)).MoveAxis(-1, axis)});
}

absl::Status Unique(Call& call) {
  const Array x = call.Has("axis") ? call.input(0) : call.input(0).Flatten();
  ABSL_ASSIGN_OR_RETURN(const int axis, call.Axis(x.rank(), 0));
  const int64_t count = x.dim(axis), width = count == 0 ? 0 : x.size() / count;
  ABSL_RETURN_IF_ERROR(call.engine().Reserve({count, 4}, kSortWork));
  ABSL_ASSIGN_OR_RETURN(const Ints keys, SortKeys(x.MoveAxis(axis, 0)));
  const auto less = [&](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(std::span(keys).subspan(a * width, width),
                                                std::span(keys).subspan(b * width, width));
  };
  Ints order(count), first_like(count), firsts;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, less);
  for (int64_t i : order) {
    if (firsts.empty() || less(firsts.back(), i)) firsts.push_back(i);
    first_like[i] = firsts.back();
  }
  if (!call.Int("sorted", 1)) std::ranges::sort(firsts);
  Ints inverse(count), counts(firsts.size());
  for (int64_t i = 0; i < std::ssize(firsts); ++i) inverse[firsts[i]] = i;
  for (int64_t i = 0; i < count; ++i) ++counts[inverse[i] = inverse[first_like[i]]];
  const Ints shape = {std::ssize(firsts)};
  Engine& engine = call.engine();
  return call.ReturnAll({Gather(x, axis, firsts, shape), FromHost(engine, shape, firsts),
                         FromHost(engine, {count}, std::move(inverse)),
                         FromHost(engine, shape, std::move(counts))});
}

absl::Status NonZeroOperator(Call& call) { return call.Return(NonZero(call.input(0))); }

}  // namespace

constexpr Kernels kSearchKernels = {
    {"NonZero", NonZeroOperator},
    {"TopK", TopK, "axis k largest sorted"},
    {"Unique", Unique, "axis sorted"},
};

}  // namespace onnxopt::runtime
