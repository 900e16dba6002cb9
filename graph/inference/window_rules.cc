// Convolution, pooling and resizing.
#include "graph/inference/rule.h"
#include "graph/resizing.h"
#include "graph/windows.h"

namespace onnxopt::inference {
namespace {

// At how many places a pooling's window stands, where `fitting` is the number that fit into the image.
Dim PoolingPlaces(const Node& node, const AxisWindow& window, const Dim& fitting) {
  const Dim room = window.room();
  if (node.attributes.Int("ceil_mode")) return window.PlacesRoundedUp(room);
  if (window.least_room() >= 0 || window.stride == 1) return fitting;
  // ONNX has no result for an image that is too small. ONNX Runtime has one, since it rounds toward zero.
  if (window.least_room() > -window.stride) return Max(fitting, 1);
  return FloorDiv(room + Min(Max(0 - room, 0), 1) * (window.stride - 1), window.stride) + 1;
}

}  // namespace

absl::Status Sliding(Context& c) {
  const bool convolves = HasTrait(c.node, kConvolves);
  const std::optional<std::vector<AxisWindow>> windows = AxisWindowsOf(c.node);
  if (!windows) return Unsupported();
  Shape shape = *c.shape(0);
  if (convolves) {
    c.Demand(Constraint::Kind::kEqual, shape[1], (*c.shape(1))[1] * c.node.attributes.Int("group", 1));
    shape[1] = (*c.shape(1))[0];
  }
  for (size_t i = 0; i < windows->size(); ++i) {
    const AxisWindow& window = (*windows)[i];
    const Dim fitting = FloorDiv(PadsToSame(c.node) ? window.size - 1 : window.room(), window.stride) + 1;
    c.Record(Constraint::Kind::kWindow, 1, fitting);
    shape[i + 2] = convolves || PadsToSame(c.node) ? fitting : PoolingPlaces(c.node, window, fitting);
  }
  for (Type& output : c.outputs) output.shape = shape;
  if (c.node.Is("ConvInteger")) c.out().element = DataType::kInt32;
  if (c.outputs.size() > 1) c.outputs[1].element = DataType::kInt64;
  return absl::OkStatus();
}

absl::Status ConvTranspose(Context& c) {
  const std::optional<std::vector<AxisWindow>> windows = AxisWindowsOf(c.node);
  if (!windows) return absl::OkStatus();
  const Ints extra = c.node.attributes.IntList("output_padding", Ints(windows->size())),
             wanted = c.node.attributes.IntList("output_shape");
  if (extra.size() != windows->size() || (!wanted.empty() && wanted.size() != windows->size()))
    return absl::OkStatus();
  Shape& shape = c.out().shape.emplace(*c.shape(0));
  c.Demand(Constraint::Kind::kEqual, shape[1], (*c.shape(1))[0]);
  shape[1] = (*c.shape(1))[1] * c.node.attributes.Int("group", 1);
  for (size_t i = 0; i < windows->size(); ++i) {
    const AxisWindow& window = (*windows)[i];
    Dim& size = shape[i + 2];
    if (!wanted.empty()) {
      size = wanted[i];
    } else if (PadsToSame(c.node)) {
      size = size * window.stride;
    } else {
      size = (size - 1) * window.stride + extra[i] + window.span - window.pad_before - window.pad_after;
    }
    c.Record(Constraint::Kind::kWindow, 1, size);
  }
  return absl::OkStatus();
}

absl::Status Resize(Context& c) {
  const std::optional<std::vector<ResizedAxis>> axes = ResizedAxesOf(c.node);
  if (!axes) return absl::OkStatus();
  Shape& shape = c.out().shape.emplace(*c.shape(0));
  for (const ResizedAxis& resized : *axes) {
    Dim& size = shape[resized.axis];
    const std::optional<Dim> known = resized.scale ? ScaledSize(size, *resized.scale) : resized.size;
    size = known ? c.SizeFrom(*known) : c.UnknownSize();
  }
  return absl::OkStatus();
}

absl::Status SpaceToDepth(Context& c) {
  const int64_t block = c.node.attributes.Int("blocksize");
  if (!c.shape(0) || c.shape(0)->size() != 4 || block < 1) return Unsupported();
  Shape& shape = c.out().shape.emplace(*c.shape(0));
  shape[1] = shape[1] * block * block;
  for (Dim& size : std::span(shape).subspan(2)) {
    c.Demand(Constraint::Kind::kEqual, size, FloorDiv(size, block) * block);
    size = FloorDiv(size, block);
  }
  return absl::OkStatus();
}

}  // namespace onnxopt::inference
