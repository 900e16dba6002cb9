// What a region of the graph would cost in another order of axes.
#pragma once

#include <limits>

#include "graph/equation.h"
#include "passes/layout/engine.h"

namespace onnxopt {

// The counts leave out the nodes that stay in every order.
struct LayoutPrice {
  double nanoseconds = 0;
  int nodes = 0, transposes = 0;
};

// It may stop counting once the time passes `enough`.
LayoutPrice PriceInOrder(const LayoutRegion& region, const Ints& order, const Session& session,
                         einsum::PlanCache* plans, double enough = std::numeric_limits<double>::infinity());

// An Einsum's equation once the region's values have that order, and which of its operands are among them.
struct ReorderedEinsum {
  LabelledEquation equation;
  std::vector<bool> is_reordered;
};
ReorderedEinsum ReorderEinsum(const Node& einsum, const LayoutRegion& region, const Ints& order,
                              const Session& session);

}  // namespace onnxopt
