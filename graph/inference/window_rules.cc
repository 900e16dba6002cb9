// Convolution, pooling and resizing.
#include <cmath>

#include "graph/inference/rule.h"
#include "graph/numbers.h"

namespace onnxopt::inference {
namespace {

struct Window {
  Dim span;  // of the dilated kernel
  int64_t stride, pad_before, pad_after;
};

// One for each spatial axis. Null where the attributes do not fit the input.
std::optional<std::vector<Window>> WindowsOf(const Context& c, bool has_weights) {
  if (!c.shape(0) || c.shape(0)->size() < 3) return std::nullopt;
  const size_t count = c.shape(0)->size() - 2;
  const Attributes& attributes = c.node.attributes;
  Shape kernel = DimsOf(attributes.IntList("kernel_shape"));
  if (has_weights) {
    if (!c.shape(1) || c.shape(1)->size() != count + 2) return std::nullopt;
    kernel.assign(c.shape(1)->begin() + 2, c.shape(1)->end());
  }
  const Ints strides = attributes.IntList("strides", Ints(count, 1)),
             dilations = attributes.IntList("dilations", Ints(count, 1));
  const Ints pads = attributes.String("auto_pad") == "VALID" ? Ints(2 * count)
                                                             : attributes.IntList("pads", Ints(2 * count));
  if (kernel.size() != count || strides.size() != count || dilations.size() != count ||
      pads.size() != 2 * count) {
    return std::nullopt;
  }
  std::vector<Window> windows;
  for (size_t i = 0; i < count; ++i) {
    if (strides[i] < 1) return std::nullopt;
    windows.push_back({(kernel[i] - 1) * dilations[i] + 1, strides[i], pads[i], pads[i + count]});
  }
  return windows;
}

bool PadsToSame(const Node& node) { return node.attributes.String("auto_pad").starts_with("SAME"); }

absl::Status Sliding(Context& c) {
  const bool convolves = c.node.op.starts_with("Conv");
  const std::optional<std::vector<Window>> windows = WindowsOf(c, convolves);
  if (!windows) return Unsupported();
  Shape shape = *c.shape(0);
  if (convolves) {
    c.Record(Constraint::Kind::kEqual, shape[1], (*c.shape(1))[1] * c.node.attributes.Int("group", 1));
    shape[1] = (*c.shape(1))[0];
  }
  for (size_t i = 0; i < windows->size(); ++i) {
    const Window& window = (*windows)[i];
    Dim& size = shape[i + 2];
    const Dim room = size + window.pad_before + window.pad_after - window.span;
    Dim positions = FloorDiv(PadsToSame(c.node) ? size - 1 : room, window.stride) + 1;
    c.Record(Constraint::Kind::kWindow, 1, positions);
    if (c.node.attributes.Int("ceil_mode") && !PadsToSame(c.node)) {
      // A last window that would start in the padding is dropped.
      positions = Min(FloorDiv(room + (window.stride - 1), window.stride),
                      FloorDiv(size + window.pad_before - 1, window.stride)) +
                  1;
    }
    // Runtimes round a window that does not fit at all in different ways.
    size = room.upper_bound() < 0 && !PadsToSame(c.node) ? c.UnknownSize() : positions;
  }
  for (Type& output : c.outputs) output.shape = shape;
  if (c.node.Is("ConvInteger")) c.out().element = DataType::kInt32;
  if (c.outputs.size() > 1) c.outputs[1].element = DataType::kInt64;
  return absl::OkStatus();
}

absl::Status ConvTranspose(Context& c) {
  const std::optional<std::vector<Window>> windows = WindowsOf(c, /*has_weights=*/true);
  if (!windows || c.node.attributes.Has("output_shape") || PadsToSame(c.node)) return Unsupported();
  const Ints extra = c.node.attributes.IntList("output_padding", Ints(windows->size()));
  if (extra.size() != windows->size()) return Unsupported();
  Shape& shape = c.out().shape.emplace(*c.shape(0));
  shape[1] = (*c.shape(1))[1] * c.node.attributes.Int("group", 1);
  for (size_t i = 0; i < windows->size(); ++i) {
    const Window& window = (*windows)[i];
    shape[i + 2] =
        (shape[i + 2] - 1) * window.stride + extra[i] + window.span - window.pad_before - window.pad_after;
    c.Record(Constraint::Kind::kWindow, 1, shape[i + 2]);
  }
  return absl::OkStatus();
}

// Only scales that are exact in binary, since runtimes round the others differently.
std::optional<Dim> Scaled(const Dim& size, double scale) {
  constexpr int kSteps = 64;
  if (!(scale > 0 && scale <= 1024) || scale * kSteps != std::floor(scale * kSteps)) return std::nullopt;
  return FloorDiv(size * static_cast<int64_t>(scale * kSteps), kSteps);
}

absl::Status Resize(Context& c) {
  const Attributes& attributes = c.node.attributes;
  if (!c.shape(0) || attributes.Has("axes") ||
      attributes.String("keep_aspect_ratio_policy", "stretch") != "stretch") {
    return Unsupported();
  }
  const Shape& input = *c.shape(0);
  Shape& shape = c.out().shape.emplace(c.UnknownShape(input.size()));
  if (const std::vector<Dim>* sizes = c.contents(3); sizes && sizes->size() == shape.size()) {
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = c.SizeFrom((*sizes)[axis]);
    return absl::OkStatus();
  }
  const Value* scales = c.node.input(c.node.opset < 11 ? 1 : 2);
  if (!scales || !scales->constant() || scales->constant()->size() != std::ssize(shape) ||
      attributes.String("coordinate_transformation_mode") == "tf_crop_and_resize") {
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(const Tensor tensor, scales->constant()->Load());
  ABSL_ASSIGN_OR_RETURN(const std::vector<double> factors, ToDoubles(tensor));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = Scaled(input[axis], factors[axis]).value_or(shape[axis]);
  return absl::OkStatus();
}

absl::Status SpaceToDepth(Context& c) {
  const int64_t block = c.node.attributes.Int("blocksize");
  if (!c.shape(0) || c.shape(0)->size() != 4 || block < 1) return Unsupported();
  Shape& shape = c.out().shape.emplace(*c.shape(0));
  shape[1] = shape[1] * block * block;
  for (Dim& size : std::span(shape).subspan(2)) {
    c.Record(Constraint::Kind::kEqual, size, FloorDiv(size, block) * block);
    size = FloorDiv(size, block);
  }
  return absl::OkStatus();
}

}  // namespace

void AddWindowRules(Rules& rules) {
  rules.Add({"Conv", "ConvInteger", "MaxPool", "AveragePool", "LpPool"}, Sliding);
  rules.Add({"ConvTranspose"}, ConvTranspose);
  rules.Add({"Resize"}, Resize);
  rules.Add({"SpaceToDepth"}, SpaceToDepth);
}

}  // namespace onnxopt::inference
