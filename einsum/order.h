// In which order to contract the operands, by a rough cost that ignores layouts.
#pragma once

#include <vector>

#include "einsum/cost_model.h"

namespace onnxopt::einsum {

// The product of some of the operands.
struct Group {
  // The labels that other operands or the output still need.
  LabelSet labels;
  // Computed at optimization time: its operands are constants, and it is not much larger than they are.
  bool constant = false;
  // Pairs of earlier groups that give this one, the most promising first. None for an operand.
  std::vector<std::pair<int, int>> splits;
};

// The operands come first, and the whole product last. Up to ten operands the best split is the cheapest of
// all, and up to `max_splits` others that come near it follow; for more, the order is greedy.
std::vector<Group> OrderContractions(const Problem& problem, const CostModel& costs, int max_splits);
std::vector<Group> OrderLeftToRight(const Problem& problem, const CostModel& costs);

}  // namespace onnxopt::einsum
