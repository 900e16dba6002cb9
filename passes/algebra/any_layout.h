// Operators that can do their work on transposed data.
#pragma once

#include <span>

#include "graph/patch.h"

namespace onnxopt::algebra {

// Whether its outputs have one known rank, and it can compute them in any order of axes.
bool WorksInAnyLayout(const Node& node);
// The inputs that would have to be transposed. They come first, and the rest describe the work.
std::span<Value* const> DataInputs(const Node& node);
// The node on other data, such that Transpose<perm> of each new output is the old one.
Node* ReapplyBefore(const Ints& perm, Patch& patch, const Node& node, std::vector<Value*> data);

// ReduceSum and its kin.
// A reduction's axes, counted from the front. Null where they are unknown or not listed.
std::optional<Ints> ReducedAxes(const Node& reduction);
Value* ReapplyReduction(Patch& patch, const Node& reduction, Value* x, const Ints& axes, bool keep_axes);

}  // namespace onnxopt::algebra
