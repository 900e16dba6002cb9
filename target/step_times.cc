#include "target/step_times.h"

#include <algorithm>
#include <cmath>

#include "patterns/permutations.h"

namespace onnxopt {
namespace {

constexpr double kVectorWidth = 16;
// The float32 elements that stay in a core's own cache.
constexpr double kCachedElements = 256 << 10;

double RoundUp(double count, double multiple) { return std::ceil(count / multiple) * multiple; }

double PastCache(double elements) { return std::max(elements - kCachedElements, 0.0); }

// Whether one axis moves toward the end, past several others.
bool MovesOneAxisFarInward(const Ints& perm) {
  size_t first = 0;
  while (first < perm.size() && perm[first] == first) ++first;
  return MovesOneAxis(perm) && first + 1 < perm.size() && perm[first + 1] == first + 2;
}

// A batch of matrices is read again for each step of a batch axis that it is broadcast along, in front of it.
double FarReadsInProduct(const Extents& operand, const Extents& result) {
  const auto held = std::ranges::find_if(operand, [](double size) { return size != 1; });
  const size_t own_axes = std::max<size_t>(operand.end() - held, 2);
  return PastCache(CountOf(operand)) * CountOf(std::span(result).first(result.size() - own_axes));
}

}  // namespace

double CountOf(std::span<const double> extents) {
  double count = 1;
  for (const double size : extents) count *= size;
  return count;
}

double StepTimes::NewTensor(double elements) const {
  return rates.node + rates.spilled_element * PastCache(elements);
}

double StepTimes::Transpose(const Extents& from, const Ints& perm) const {
  const double count = CountOf(from);
  double run = 1;
  for (size_t axis = perm.size(); axis > 0 && perm[axis - 1] == axis - 1; --axis) run *= from[axis - 1];
  const double fixed = NewTensor(count) + rates.far_read_element * PastCache(count);
  if (run > 1) {
    const bool steps_through = MovesOneAxis(perm) && !MovesOneAxisFarInward(perm);
    return fixed + Copy(count) + (steps_through ? rates.strided_run : rates.copied_run) * count / run;
  }
  if (!MovesOneAxis(perm))
    return fixed +
           count * (rates.scattered_element + (count > kCachedElements ? rates.far_scattered_element : 0));
  // Below the leading axes that stay, it swaps the two sides of a matrix.
  size_t first = 0;
  while (first + 1 < perm.size() && perm[first] == first) ++first;
  double rows = 1, columns = 1;
  for (size_t axis = first; axis < perm.size(); ++axis) (axis < perm[first] ? rows : columns) *= from[axis];
  const double far = rows * columns > kCachedElements ? rates.far_element : 0;
  return fixed + count * (rates.swapped_element + far + rates.swapped_row / std::min(rows, columns));
}

double StepTimes::FusedTranspose(const Extents& from, const Ints& perm, bool is_left) const {
  const double turned = is_left ? rates.turned_left_element : rates.turned_right_element;
  const bool only_swaps = perm.size() == 2 || perm[0] == 0;
  const double unfused = only_swaps ? rates.unfused_swap_share : rates.unfused_share;
  return rates.node / 2 + (perm.back() + 1 == std::ssize(perm) ? 0 : turned * CountOf(from)) +
         unfused * Transpose(from, perm);
}

double StepTimes::Sum(const Extents& from, const Ints& axes) const {
  // The innermost run of summed axes, or of kept ones, sets the length of the runtime's loop.
  const auto summed = [&](size_t axis) { return std::ranges::count(axes, axis) > 0; };
  double run = 1;
  for (size_t axis = from.size(); axis > 0 && summed(axis - 1) == summed(from.size() - 1); --axis)
    run *= from[axis - 1];
  // Runtimes have fast paths where one run of neighbouring axes is summed.
  int summed_runs = 0;
  bool in_run = false;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) continue;
    summed_runs += summed(axis) && !in_run;
    in_run = summed(axis);
  }
  const double count = CountOf(from),
               element = summed_runs > 1 ? rates.scattered_summand : rates.summed_element;
  return rates.node + rates.far_read_element * PastCache(count) + count * (element + rates.summed_run / run);
}

double StepTimes::MatMul(const Extents& left, const Extents& right, const Extents& result,
                         bool right_is_constant) const {
  const double depth = left.back(), columns = right.back();
  // Against one matrix, all of the left operand's axes count as rows.
  const double rows = right.size() == 2 ? CountOf(left) / depth : left[left.size() - 2];
  const double products = CountOf(result) / (rows * columns), width = RoundUp(columns, kVectorWidth);
  const bool packed_once = right_is_constant && right.size() == 2;
  double each = rates.product_call;
  if (rows == 1) {
    each += rates.vector_element * depth * width;
  } else if (columns == 1 && !packed_once) {
    each += rates.vector_element * rows * RoundUp(depth, kVectorWidth);
  } else {
    // Starting and storing a block of the result takes about as long as four steps of the sum.
    each += rates.multiply_add * rows * width * (depth + 4) +
            (packed_once ? 0 : rates.packed_element * depth * width);
  }
  const double far_reads = FarReadsInProduct(left, result) +
                           (right.size() == 2 ? PastCache(CountOf(right)) : FarReadsInProduct(right, result));
  return NewTensor(CountOf(result)) + products * each + rates.far_read_element * far_reads +
         rates.streamed_element * (CountOf(left) + CountOf(right) + CountOf(result));
}

double StepTimes::Elementwise(std::span<const Extents> operands, const Extents& result,
                              double operations) const {
  // One call covers the innermost axes along which the same operands vary.
  double run = 1;
  uint64_t pattern = 0;
  for (size_t back = 1; back <= result.size(); ++back) {
    uint64_t here = 0;
    for (const Extents& operand : operands)
      here = 2 * here + (back <= operand.size() && operand[operand.size() - back] != 1);
    if (here != 0 && pattern != 0 && here != pattern) break;
    if (here != 0) pattern = here;
    run *= result[result.size() - back];
  }
  const double count = CountOf(result);
  double time = NewTensor(count) + count * (rates.streamed_element + operations * rates.multiplied_element +
                                            rates.broadcast_run / run);
  for (const Extents& operand : operands)
    time += rates.streamed_element * CountOf(operand) + rates.far_read_element * PastCache(CountOf(operand));
  return time;
}

}  // namespace onnxopt
