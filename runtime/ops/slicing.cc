// Operators that cut tensors apart, join them, or pad them.
#include "graph/node_arguments.h"
#include "runtime/ops/operators.h"

namespace onnxopt::runtime {
namespace {

absl::Status Slice(Call& call) {
  Array x = call.input(0);
  ABSL_ASSIGN_OR_RETURN(const std::optional<Ints> starts, call.IntsInput(1, "starts"));
  ABSL_ASSIGN_OR_RETURN(const std::optional<Ints> ends, call.IntsInput(2, "ends"));
  ABSL_ASSIGN_OR_RETURN(const std::optional<Ints> given_axes, call.IntsInput(3, "axes"));
  ABSL_ASSIGN_OR_RETURN(const std::optional<Ints> steps, call.IntsInput(4));
  if (!starts || !ends) return Invalid("the starts or the ends are missing");
  const size_t count = starts->size();
  ABSL_ASSIGN_OR_RETURN(const Ints axes,
                        NormalizeAxes(given_axes.value_or(AxisRange(0, static_cast<int>(count))), x.rank()));
  if (ends->size() != count || axes.size() != count || (steps && steps->size() != count)) {
    return Invalid("starts, ends, axes and steps differ in length");
  }
  for (size_t i = 0; i < count; ++i) {
    const int axis = static_cast<int>(axes[i]);
    const int64_t size = x.dim(axis), step = steps ? std::max((*steps)[i], -INT64_MAX) : 1;
    if (step == 0) return Invalid("a step is 0");
    if (size == 0) continue;
    const auto clamp = [size](int64_t index, int64_t least, int64_t most) {
      return std::clamp(index < 0 ? index + size : index, least, most);
    };
    const int64_t low = step > 0 ? 0 : -1, high = size + low;
    // Exporters write the largest integer for "to the end" in both directions, and ONNX Runtime takes it so.
    const bool to_front = step < 0 && ((*ends)[i] == INT32_MAX || (*ends)[i] == INT64_MAX);
    const int64_t start = clamp((*starts)[i], 0, high), end = to_front ? -1 : clamp((*ends)[i], low, high);
    const int64_t length = CeilDiv(step > 0 ? end - start : start - end, std::abs(step));
    x = x.Slice(axis, start, std::max<int64_t>(length, 0), step);
  }
  return call.Return(x);
}

absl::Status Split(Call& call) {
  const Array x = call.input(0);
  ABSL_ASSIGN_OR_RETURN(const int axis, call.Axis(x.rank(), 0));
  ABSL_ASSIGN_OR_RETURN(std::optional<Ints> sizes, call.IntsInput(1, "split"));
  const auto count = static_cast<int64_t>(call.output_count());
  if (count == 0 || call.Int("num_outputs", count) != count) return Invalid("num_outputs is not ", count);
  if (!sizes || sizes->empty()) {
    const int64_t size = x.dim(axis), part = CeilDiv(size, count);
    if (call.opset() < 18 && size % count != 0) return Invalid("size ", size, " does not split into ", count);
    sizes = Ints(count, part);
    sizes->back() = size - part * (count - 1);
  }
  if (std::ssize(*sizes) != count)
    return Invalid("there are ", sizes->size(), " sizes for ", count, " outputs");
  ABSL_ASSIGN_OR_RETURN(const std::vector<Array> parts, SplitArray(x, axis, *sizes));
  return call.ReturnAll(parts);
}

absl::Status Concatenate(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const int axis, call.Axis(call.input(0).rank(), std::nullopt));
  return call.Return(Concat(call.AllInputs(), axis));
}

// Pads one axis with elements of its own.
absl::StatusOr<Array> PadFromItself(const Array& x, int axis, int64_t before, int64_t after,
                                    std::string_view mode) {
  const int64_t size = x.dim(axis), added = CheckedAdd(before, after);
  if (added == 0) return x;
  if (size == 0) return Invalid("cannot pad an empty axis in mode '", mode, "'");
  const int64_t length = added < 0 ? -1 : CheckedAdd(size, added);
  ABSL_RETURN_IF_ERROR(x.engine().Reserve({length}, 6));
  const int64_t period = mode == "wrap" ? size : std::max<int64_t>(2 * size - 2, 1);
  Ints sources(length);
  for (int64_t i = 0; i < length; ++i) {
    const int64_t phase = ((i - before) % period + period) % period;
    sources[i] = phase < size ? phase : period - phase;
    if (mode == "edge") sources[i] = std::clamp<int64_t>(i - before, 0, size - 1);
  }
  return Gather(x, axis, std::move(sources), {length});
}

absl::Status PadOperator(Call& call) {
  Array x = call.input(0);
  const int rank = x.rank();
  ABSL_ASSIGN_OR_RETURN(const std::optional<Ints> pads, call.IntsInput(1, "pads"));
  ABSL_ASSIGN_OR_RETURN(const std::optional<Ints> given_axes, call.IntsInput(3));
  ABSL_ASSIGN_OR_RETURN(const Ints axes, NormalizeAxes(given_axes.value_or(AxisRange(0, rank)), rank));
  if (!pads || pads->size() != 2 * axes.size()) return Invalid("it needs two pads for each axis");
  const std::string_view mode = call.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  Ints before(rank), after(rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = static_cast<int>(axes[i]);
    const int64_t size = x.dim(axis), head = (*pads)[i], tail = (*pads)[axes.size() + i];
    const int64_t added = head > 0 && tail > 0 ? 0 : CheckedAdd(head, tail);
    if (std::min({head, tail, added}) < -INT64_MAX / 2 || added < -size) {
      return Invalid("pads ", Spell(*pads), " remove more than ", Describe(x), " has");
    }
    // A negative pad crops. Where it crops more than there is, it also takes from the other end's padding.
    const int64_t start = std::clamp<int64_t>(-head, 0, size),
                  end = size - std::clamp<int64_t>(-tail, 0, size);
    x = x.Slice(axis, start, std::max<int64_t>(end - start, 0));
    before[axis] = head > 0 ? head + std::min<int64_t>(size + std::min<int64_t>(tail, 0), 0) : 0;
    after[axis] = tail > 0 ? tail + std::min<int64_t>(size + std::min<int64_t>(head, 0), 0) : 0;
    if (mode == "constant") continue;
    ABSL_ASSIGN_OR_RETURN(x, PadFromItself(x, axis, before[axis], after[axis], mode));
  }
  if (mode != "constant") return call.Return(x);
  return call.Return(Pad(x, before, after, call.InputOr(2, x.type(), call.Float("value", 0))));
}

absl::Status Trilu(Call& call) {
  const Array x = call.input(0);
  ABSL_ASSIGN_OR_RETURN(const int64_t k, call.IntInput(1, 0));
  const Array rows = Iota(call.engine(), x.dim(-2)).Unsqueeze(1), columns = Iota(call.engine(), x.dim(-1));
  const Array diagonal = columns - rows, limit = FromHost(call.engine(), {}, Ints{k});
  return call.Return(Where(call.Int("upper", 1) ? limit <= diagonal : diagonal <= limit, x, Like(x, 0)));
}

}  // namespace

constexpr Kernels kSlicingKernels = {
    {"Concat", Concatenate, "axis"},
    {"Pad", PadOperator, "mode pads value"},
    {"Slice", Slice, "axes ends starts"},
    {"Split", Split, "axis num_outputs split"},
    {"Trilu", Trilu, "upper"},
};

}  // namespace onnxopt::runtime
