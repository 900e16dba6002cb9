// How the axes of a node's outputs follow from those of its inputs. As in an Einsum, each axis has a label:
//
//   MatMul([b,m,k], [k,n]) -> [b,m,n]     b, m and n are parallel, and k is reduced
//   Softmax<axis=1>([a,b,c]) -> [a,b,c]   a and c are parallel, and it works along b
//   Gather([v,d], [i,j]) -> [i,j,d]       i, j and d are parallel, and it works along v
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace onnxopt {

enum class AxisRole {
  // Each index is treated alike and alone: the same node on a slice of the inputs gives that slice of the
  // outputs. An input that broadcasts lacks the label, or has size 1 there.
  kParallel,
  // Indices are mixed or told apart, so the label's size may differ between values, and some may lack it.
  kWorkedAlong,
  // It is reduced or summed away. An output lacks the label, or has size 1 there.
  kReduced,
};

struct AxisMap {
  // For each of the node's inputs, the label of each axis. Null where the input is left out, or describes the
  // work and is no data, as `axes`, `pads` and a Clip's bounds do.
  std::vector<std::optional<Ints>> inputs;
  std::vector<Ints> outputs;
  // By label. Labels count from 0.
  std::vector<AxisRole> roles;
};

// Null where the operator's row names no map, or a rank or an argument that the map needs is unknown.
std::optional<AxisMap> AxisMapOf(const Node& node);

}  // namespace onnxopt
