// Computes some positions of a value along one axis, and as little else as the axis maps allow.
#pragma once

#include "graph/patch.h"

namespace onnxopt {

// Positions along an axis: those of a Gather where there are `indices`, and otherwise those of a Slice.
struct Selection {
  Value* indices = nullptr;  // a scalar or a vector
  int64_t start = 0, end = 0, step = 1;
  Dim count;
  // Whether it is the first or the last position, which an axis of size 1 has too.
  bool is_an_end = false;
};

// The selection from `value`, with the axis kept. All readers of `value` must need no more than that.
// Null, with nothing built, where the node that computes the value has to compute all of it.
Value* Narrow(Patch& patch, Value* value, int axis, const Selection& selection);

}  // namespace onnxopt
