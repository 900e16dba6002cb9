// Where to look: the levels at which an operator changes what it does.
#pragma once

#include "runtime/runtime.h"
#include "verify/dependencies.h"

namespace onnxopt {

// To bring something that a node reads to a level.
struct Goal {
  enum class Measure {
    kElements,    // of the input
    kDifference,  // between its first two inputs
    kSize,        // of the input along `axis`
  };
  const Node* node;
  int input = 0;
  double level = 0;
  // How near is near enough. At 0 the level is a step, and the values at and beside it are wanted.
  double tolerance = 0;
  Measure measure = Measure::kElements;
  int axis = 0;
};

// For a node that has just read these inputs. Goals that the inputs already meet are left out.
std::vector<Goal> GoalsOf(const Node& node, std::span<const Datum> inputs, const Dependencies& dependencies);

// Whether a node of this kind can have goals.
bool HasThresholds(const Node& node);

// How far the inputs are above the goal's level.
std::vector<double> GapsOf(const Goal& goal, std::span<const Datum> inputs);

}  // namespace onnxopt
