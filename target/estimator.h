// Estimates how long any node takes on a target, in nanoseconds.
#pragma once

#include <map>
#include <string>

#include "graph/graph.h"
#include "graph/operator_work.h"
#include "target/step_times.h"

namespace onnxopt {

// What to expect of dynamic sizes, by their names. A result is right at all other sizes too.
using TypicalSizes = std::map<std::string, int64_t>;
// It is at least 1, and takes a size without a hint to be 64.
double TypicalSize(const Dim& size, const TypicalSizes& hints);

struct Estimator {
  // A value of unknown rank counts as a scalar.
  Extents ExtentsOf(const Value& value) const;
  double Time(const Node& node) const;
  // For a node that works in any layout: its time if Transpose<order> were applied to all its data.
  double TimeInOrder(const Node& node, const Ints& order) const;

  // The work and the time of all nodes, in subgraphs too, but for what a runtime computes at load.
  std::pair<Work, double> TotalOf(const Graph& graph) const;

  StepTimes steps;
  TypicalSizes hints;
};

}  // namespace onnxopt
