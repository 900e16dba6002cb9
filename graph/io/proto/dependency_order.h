// A stable topological sort, for nodes and for functions.
#pragma once

#include <optional>
#include <span>
#include <vector>

namespace onnxopt::io {

struct DependencyOrder {
  // Each item comes after all that it needs. Items that are in such an order already keep it.
  std::vector<int> order;
  // An item that needs itself, directly or not. `order` is then incomplete.
  std::optional<int> on_cycle;
};

// `needs[i]` lists the items that item i needs. Linear, and without recursion.
DependencyOrder SortByDependencies(std::span<const std::vector<int>> needs);

}  // namespace onnxopt::io
