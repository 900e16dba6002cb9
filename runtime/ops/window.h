// The sliding windows of convolutions and poolings. Images are [batch, channels, spatial axes...].
#pragma once

#include "runtime/ops/call.h"

namespace onnxopt::runtime {

// Each list has an entry for each spatial axis.
struct Window {
  Ints kernel, strides, dilations;
  Ints before, after;  // the pads
  Ints places;         // at how many places the window stands

  int rank() const { return static_cast<int>(kernel.size()); }
  int64_t extent(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
};

// The attribute, with `count` entries from `least` to 2^31, or else as many times `least`.
absl::StatusOr<Ints> SpatialAttribute(const Call& call, std::string_view name, size_t count, int64_t least);
// From the attributes strides, dilations and pads. Leaves the places open.
absl::StatusOr<Window> ReadWindow(const Call& call, const Ints& kernel, const Ints& image_shape);
// Also applies auto_pad and ceil_mode, and counts the places.
absl::StatusOr<Window> FitWindow(const Call& call, const Ints& kernel, const Ints& image_shape);
std::string_view AutoPad(const Call& call);

Array PadImage(const Array& image, const Window& window, const Array& value);
// A view [batch, channels, kernel..., places...] of a padded image. `value` also fills what ceil_mode adds.
Array WindowsOf(const Array& padded, const Window& window, const Array& value);
// The reverse: adds up [batch, channels, kernel * places] into an image of these spatial sizes.
Array SumOfWindows(const Array& columns, const Window& window, const Ints& sizes);

}  // namespace onnxopt::runtime
