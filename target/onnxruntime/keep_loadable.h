// y = MaxPool(x)  ->  t = MaxPool(x)  y = Reshape(t, {0, 0, 3, 3})
// ONNX Runtime checks a model with ONNX's shape inference, which gets some disputed sizes wrong. That does no
// harm while they are hidden from it, but folding and --shape lay them open. Where its sizes would then
// contradict the rest of the graph, only the runtime's own can have been meant, and a Reshape states them.
#pragma once

#include "target/target.h"

namespace onnxopt {

absl::Status KeepLoadable(Model& model, const ApplyPatch& apply);

}  // namespace onnxopt
