#include "runtime/ops/window.h"

#include "graph/operator_table.h"

namespace onnxopt::runtime {

absl::StatusOr<Ints> SpatialAttribute(const Call& call, std::string_view name, size_t count, int64_t least) {
  Ints values = call.IntList(name);
  if (values.empty()) values.assign(count, least);
  const auto in_range = [least](int64_t value) { return value >= least && value <= INT32_MAX; };
  if (values.size() == count && std::ranges::all_of(values, in_range)) return values;
  return Invalid("attribute '", name, "' is ", Spell(values), ", but needs ", count, " numbers from ", least,
                 " up");
}

std::string_view AutoPad(const Call& call) {
  const std::string_view mode = call.Choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""});
  return mode.empty() ? "NOTSET" : mode;
}

absl::StatusOr<Window> ReadWindow(const Call& call, const Ints& kernel, const Ints& image_shape) {
  const int rank = static_cast<int>(kernel.size());
  const auto in_range = [](int64_t size) { return size >= 1 && size <= INT32_MAX; };
  if (rank == 0 || image_shape.size() != rank + 2 || !std::ranges::all_of(kernel, in_range) ||
      call.IntList("kernel_shape", kernel) != kernel) {
    return Invalid("the kernel ", Spell(kernel), " does not fit kernel_shape or the image ",
                   Spell(image_shape));
  }
  ABSL_RETURN_IF_ERROR(CheckedByteSize(DataType::kUint8, image_shape).status());
  Window window{kernel};
  ABSL_ASSIGN_OR_RETURN(window.strides, SpatialAttribute(call, "strides", rank, 1));
  ABSL_ASSIGN_OR_RETURN(window.dilations, SpatialAttribute(call, "dilations", rank, 1));
  ABSL_ASSIGN_OR_RETURN(Ints pads, SpatialAttribute(call, "pads", 2 * kernel.size(), 0));
  if (AutoPad(call) != "NOTSET") std::ranges::fill(pads, 0);
  window.before = Part(pads, 0, rank);
  window.after = Part(pads, rank);
  return window;
}

absl::StatusOr<Window> FitWindow(const Call& call, const Ints& kernel, const Ints& image_shape) {
  ABSL_ASSIGN_OR_RETURN(Window window, ReadWindow(call, kernel, image_shape));
  const std::string_view auto_pad = AutoPad(call);
  for (int i = 0; i < window.rank(); ++i) {
    const int64_t size = image_shape[i + 2], stride = window.strides[i];
    int64_t places = CeilDiv(size, stride);
    if (auto_pad.starts_with("SAME")) {
      const int64_t total = std::max<int64_t>((places - 1) * stride + window.extent(i) - size, 0);
      window.before[i] = (total + (auto_pad == "SAME_LOWER")) / 2;
      window.after[i] = total - window.before[i];
    } else {
      const int64_t room = size + window.before[i] + window.after[i] - window.extent(i);
      const bool ceil = call.Int("ceil_mode", 0);
      places = ceil ? CeilDiv(room, stride) + 1 : CeilDiv(room + 1, stride);
      // No window may start in the padding at the end.
      if (ceil && places > 0 && (places - 1) * stride >= size + window.before[i]) --places;
      // ONNX Runtime also pools an image that is smaller than the window, as it rounds toward zero.
      const bool pools = HasTrait(call.node(), kPools);
      if (pools && !ceil) places = room / stride + 1;
      if (places < (size > 0 && !pools))
        return Invalid("the window does not fit into the image ", Spell(image_shape));
    }
    window.places.push_back(places);
  }
  return window;
}

Array PadImage(const Array& image, const Window& window, const Array& value) {
  return Pad(image, Join({{0, 0}, window.before}), Join({{0, 0}, window.after}), value);
}

Array WindowsOf(const Array& padded, const Window& window, const Array& value) {
  Ints overhang = {0, 0};
  for (int i = 0; i < window.rank(); ++i) {
    const int64_t reach = (window.places[i] - 1) * window.strides[i] + window.extent(i);
    overhang.push_back(std::max<int64_t>(reach - padded.dim(i + 2), 0));
  }
  const Array image = Pad(padded, Ints(overhang.size()), overhang, value);
  if (!image.ok()) return image;
  Ints within = Part(image.view().strides, 2), between = within;
  for (int i = 0; i < window.rank(); ++i) {
    within[i] *= window.kernel[i] > 1 ? window.dilations[i] : 0;
    between[i] *= window.places[i] > 1 ? window.strides[i] : 0;
  }
  return image.Strided(Join({Part(image.shape(), 0, 2), window.kernel, window.places}),
                       Join({Part(image.view().strides, 0, 2), within, between}));
}

Array SumOfWindows(const Array& columns, const Window& window, const Ints& sizes) {
  const Ints planes = {columns.dim(0), columns.dim(1)}, taps = Join({window.kernel, window.places});
  const Array zeros = Like(columns, 0).Broadcast(Join({planes, sizes}));
  if (!columns.engine().Reserve(taps, window.rank()).ok()) return Array(columns.engine());
  // What falls into the padding goes to a spare last row.
  const int64_t pixels = ElementCount(sizes);
  Ints rows(ElementCount(taps)), at(taps.size());
  for (int64_t& row : rows) {
    for (int i = 0; i < window.rank() && row >= 0; ++i) {
      const int64_t x =
          at[i] * window.dilations[i] + at[window.rank() + i] * window.strides[i] - window.before[i];
      row = x >= 0 && x < sizes[i] ? row * sizes[i] + x : -1;
    }
    Advance(at, taps);
  }
  const Array sums = ScatterRows(Like(columns, 0).Broadcast(Join({{pixels + 1}, planes})), std::move(rows),
                                 columns.MoveAxis(2, 0), MapOp::kAdd);
  return sums.Slice(0, 0, pixels).MoveAxis(0, 2).Reshape(zeros.shape());
}

}  // namespace onnxopt::runtime
