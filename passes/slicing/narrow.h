// Computes some positions of a value along one axis, and as little else as the axis maps allow.
#pragma once

#include <vector>

#include "graph/patch.h"
#include "passes/pipeline/sensitivity.h"

namespace onnxopt {

// Positions along an axis: those of a Gather where there are `indices`, and otherwise those of a Slice.
struct Selection {
  Value* indices = nullptr;  // a scalar or a vector
  int64_t start = 0, end = 0, step = 1;
  Dim count;
  // Whether it is the first or the last position, which an axis of size 1 has too.
  bool is_an_end = false;
  // Vectors of one element, in the place of `start` and `end` where only a run can tell those.
  Value *computed_start = nullptr, *computed_end = nullptr;

  static Selection Range(int64_t start, int64_t end) {
    return {.start = start, .end = end, .count = end - start};
  }
};

// Each selection from `value`, with the axis kept. The value's readers must need no more than these.
// Empty, with nothing built, where the node that computes the value has to compute all of it.
std::vector<Value*> Narrow(Patch& patch, const Sensitivity& sensitivity, Value* value, int axis,
                           const std::vector<Selection>& selections);

}  // namespace onnxopt
