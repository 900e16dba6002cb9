// Charges each primitive to the run's budget before it starts.
#pragma once

#include <memory>

#include "runtime/engine.h"

namespace onnxopt::runtime {

// A device is charged as the CPU is, so that a budget admits the same runs on both.
std::unique_ptr<Backend> Metered(std::unique_ptr<Backend> backend, Engine& engine);

}  // namespace onnxopt::runtime
