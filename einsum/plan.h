// How to compute an Einsum. A plan names labels alone, so it can be emitted at any sizes.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "einsum/problem.h"
#include "graph/tensor.h"
#include "target/estimator.h"
#include "target/target.h"

namespace onnxopt::einsum {

struct Step {
  enum class Kind {
    kReshape,
    kTranspose,  // `axes` is the permutation
    kDiagonal,   // `axes` names one axis, which holds a label twice
    kSum,        // over `axes`, which stay with size 1 where the result has the operand's rank
    kMatMul,
    kMul,
    kRepeat,  // fills a last axis of size 1 to a static size, by a MatMul with a row of ones
    kZeros,   // the whole result, where a label has the static size 0
  };
  Kind kind;
  Layout result;
  Ints axes;
  // What it reads: the operands count from 0, and the steps follow them.
  int left = -1, right = -1;
};

struct Plan {
  std::vector<Layout> operands;
  // The last one gives the output. With none, the only operand is the output.
  std::vector<Step> steps;
  // Whether a batch that may be empty has to be expanded before a MatMul, which would not broadcast it.
  bool expands_empty_batches = false;

  const Layout& LayoutOf(int index) const {
    return index < std::ssize(operands) ? operands[index] : steps[index - operands.size()].result;
  }
};

// A batch of matrices has this many axes.
inline constexpr int kLeastMaxRank = 3;

struct PlanOptions {
  // Contract in the order written, for comparison.
  bool left_to_right = false;
  // Half precision needs this off: MatMul sums in float32, but Mul would round every term. So do
  // integers, unless the target's ReduceSum is exact on them.
  bool allow_mul_and_sum = true;
  // Whether MatMul may also repeat, and make outer products. It is fast only in float32 and float64.
  bool allow_repeat = true;
  // Before opset 14, a Reshape to computed sizes takes a copy to stay right at size 0.
  bool has_allowzero = true;
  // A Reshape that gives a graph's output is a copy; any other is free.
  bool result_is_graph_output = false;
  TypicalSizes typical_sizes;
  // No step gives more axes than this, where any plan can do without.
  std::optional<int> max_rank;
  Target target = DefaultTarget();
};

// The cheapest plan that the search finds.
Plan MakePlan(const Problem& problem, const PlanOptions& options = {});

}  // namespace onnxopt::einsum
