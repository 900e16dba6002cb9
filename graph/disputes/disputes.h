// The nodes whose results are in dispute: ONNX leaves them open, or its text, its shape inference and the
// versions of ONNX Runtime do not all agree. Inference takes such sizes as unknown, and nothing folds such a
// node, so it reaches the user's runtime as it was written. tests/python/test_operators.py finds these cases.
#pragma once

#include <map>
#include <optional>

#include "graph/node_arguments.h"

namespace onnxopt {

struct DisputedSizes {
  // Of each output. Null where the whole shape is in dispute, the rank included.
  std::optional<Ints> axes;
};

// From the attributes and the inputs' types. Null where all agree on the outputs' shapes.
std::optional<DisputedSizes> FindDisputedSizes(const Node& node);
// By axis, those of the disputed sizes that are static on ONNX Runtime, for the operators that keep their
// rank.
std::map<int, int64_t> SizesOnOnnxRuntime(const Node& node);
// Whether it is in dispute which positions this takes.
bool IsDisputed(const SliceRange& range);

// For a node whose inputs are all constants, which it may read. Also true where a size is in dispute.
bool HasDisputedValues(const Node& node);
// Whether runtimes may round the floats that such a node gives differently. That matters only before a step.
bool HasDisputedLastBit(const Node& node);
// What shows only once such a node has been computed.
bool IsDisputedResult(const Node& node, const Tensor& result);

}  // namespace onnxopt
