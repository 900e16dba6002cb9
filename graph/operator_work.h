// How much a node computes and how much memory it touches, on any runtime.
#pragma once

#include <functional>

#include "graph/graph.h"

namespace onnxopt {

struct Work {
  double multiply_adds = 0;
  // Each counts as the number of Adds that would take as long.
  double element_operations = 0;
  double bytes_read = 0;
  double bytes_written = 0;
};

// Gives the number to assume for a size.
using SizeEstimate = std::function<double(const Dim&)>;

// A value of unknown rank counts as empty, and the nodes of subgraphs and functions are not counted. An
// operator without a row reads its inputs, writes its outputs, and does one operation for each element.
Work WorkOf(const Node& node, const SizeEstimate& size_of);

}  // namespace onnxopt
