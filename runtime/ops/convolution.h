// The parts of Conv that the quantized and deformable forms share.
#pragma once

#include "runtime/ops/call.h"

namespace onnxopt::runtime {

inline constexpr std::string_view kConvAttributes = "auto_pad dilations group kernel_shape pads strides";

// By the call's attributes, without a bias.
absl::StatusOr<Array> Convolve(const Call& call, const Array& x, const Array& weights);
// The attribute "group", checked against the channels of both.
absl::StatusOr<int64_t> GroupsOf(const Call& call, const Array& x, const Array& weights);
// Shapes one number, or one for each channel, to broadcast against the image.
Array AlongChannels(const Array& values, const Array& image);

}  // namespace onnxopt::runtime
