// Lets one node do its work on transposed data. The node's axis map says which inputs are data, and which
// axes it has to be told of again.
#pragma once

#include "graph/builder.h"

namespace onnxopt {

// How many of its first inputs are data, if it can compute its outputs in any order of their axes; the other
// inputs describe the work. 0 where it cannot.
size_t CountDataInputs(const Node& node);

// The node on `data`, to each of which Transpose<order> was applied. Its outputs are in that order too.
Node* ReapplyInOrder(Builder& builder, const Node& node, std::vector<Value*> data, const Ints& order);

}  // namespace onnxopt
