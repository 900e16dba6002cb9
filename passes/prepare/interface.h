// Changes to a model's inputs and outputs. They happen only on request, and before inference.
#pragma once

#include <string>
#include <vector>

#include "graph/model.h"

namespace onnxopt {

// Keeps the model's order, and all of its inputs.
absl::Status KeepOutputs(Model& model, const std::vector<std::string>& names);
// Makes the inputs that have a default into constants.
void FreezeDefaults(Model& model);
// How many inputs have a default that a node could fold or lay out if it were a constant.
int CountBlockingDefaults(const Model& model);

}  // namespace onnxopt
