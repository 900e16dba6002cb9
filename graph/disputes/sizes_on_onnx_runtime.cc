// What ONNX Runtime computes where a size is in dispute.
#include <cmath>

#include "graph/disputes/disputes.h"
#include "graph/op_traits.h"
#include "graph/resizing.h"
#include "graph/windows.h"

namespace onnxopt {
namespace {

Dim PooledSize(const Node& pool, const AxisWindow& window) {
  Dim room = window.room();
  if (PadsToSame(pool)) {
    const Dim kernel = FloorDiv(window.span - 1, std::max<int64_t>(window.dilation, 1)) + 1;
    room = FloorDiv(window.size - 1, window.stride) * window.stride + kernel - window.span;
  }
  if (pool.attributes.Int("ceil_mode")) return window.PlacesRoundedUp(room);
  return room.is_constant() ? *room.constant() / window.stride + 1 : room;
}

Dim TransposedSize(const Node& layer, const AxisWindow& window, size_t index, size_t count) {
  const Ints wanted = layer.attributes.IntList("output_shape"),
             extra = layer.attributes.IntList("output_padding");
  if (wanted.size() >= count) return wanted[wanted.size() - count + index];
  const Dim covered =
      (window.size - 1) * window.stride + window.span + (index < extra.size() ? extra[index] : 0);
  return Min(window.size * window.stride, covered);
}

}  // namespace

std::map<int, int64_t> SizesOnOnnxRuntime(const Node& node) {
  std::map<int, int64_t> sizes;
  const std::optional<DisputedSizes> disputed = FindDisputedSizes(node);
  if (!disputed) return sizes;
  const auto note = [&](int axis, const Dim& size) {
    if (size.is_constant() && (!disputed->axes || std::ranges::count(*disputed->axes, axis) > 0))
      sizes[axis] = *size.constant();
  };
  if (HasTrait(node, kPools) || node.Is("ConvTranspose")) {
    const std::vector<AxisWindow> windows = AxisWindowsOf(node).value_or(std::vector<AxisWindow>());
    for (size_t i = 0; i < windows.size(); ++i) {
      note(static_cast<int>(i) + 2, node.Is("ConvTranspose")
                                        ? TransposedSize(node, windows[i], i, windows.size())
                                        : PooledSize(node, windows[i]));
    }
  } else if (HasTrait(node, kResizes) && disputed->axes) {
    for (const ResizedAxis& resized : ResizedAxesOf(node).value_or(std::vector<ResizedAxis>())) {
      const std::optional<int64_t> size = (*node.input(0)->type.shape)[resized.axis].constant();
      const float scaled =
          static_cast<float>(size.value_or(-1)) * static_cast<float>(resized.scale.value_or(NAN));
      if (size && scaled >= 0 && scaled < 0x1p31f) note(resized.axis, static_cast<int64_t>(scaled));
    }
  } else if (node.Is("Slice")) {
    for (SliceRange range : SliceRangesOf(node).value_or(std::vector<SliceRange>())) {
      range.end = INT64_MIN;
      if (const auto resolved = range.Resolve((*node.input(0)->type.shape)[range.axis]))
        note(range.axis, resolved->second);
    }
  }
  return sizes;
}

}  // namespace onnxopt
