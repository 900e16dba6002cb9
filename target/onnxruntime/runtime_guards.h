// ONNX Runtime's own optimizer fuses some pairs of nodes into a form that is wrong, mostly on empty tensors.
// Many rules can bring such a pair together. A node that changes nothing keeps it apart:
//   t = Transpose(x)  y = MatMul(t, w)        ->  y = MatMul(Reshape(t, {0,0,0}), w)
//   s = Concat({0}, n)  y = Reshape(x, s)     ->  y = Reshape(x, Abs(s))
//   t = Pad(x, p)  y = MaxPool(t)             ->  y = MaxPool(Reshape(t, {0,0,0,0}))
#pragma once

#include "target/target.h"

namespace onnxopt {

Hazards FindHazards(const Model& model);
void GuardHazards(Model& model, const Hazards& in_original, const ApplyPatch& apply);

}  // namespace onnxopt
