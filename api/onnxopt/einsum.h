// The plan for one Einsum equation.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "onnxopt/export.h"
#include "onnxopt/options.h"

namespace onnxopt {

// A static size, or the name of a dynamic one. Equal names are equal sizes.
using AxisSize = std::variant<int64_t, std::string>;
using OperandShape = std::vector<AxisSize>;

// Reads "batchx128x312,312x12x26". A scalar's shape is empty.
ONNXOPT_API absl::StatusOr<std::vector<OperandShape>> ParseOperandShapes(std::string_view text);

struct EinsumStep {
  // "Reshape"    to `shape`
  // "Transpose"  with `axes` as the permutation
  // "MatMul", "Mul"  of two inputs, with numpy's broadcasting
  // "ReduceSum"  over `axes`, which stay with size 1 where `shape` has the input's rank
  // "Diagonal"   of the n * n elements along the one axis in `axes`, each n + 1st
  // "Repeat"     fills a last axis of size 1 to its size in `shape`
  // "Zeros"      of `shape`, with no input
  std::string op;
  // The operands are "x0", "x1" and so on, and the last step gives "y".
  std::vector<std::string> inputs;
  std::string output;
  std::vector<int64_t> axes;
  // Of the output. A dynamic size is an expression in the operands' names, such as "128*batch".
  OperandShape shape;
  // Such as "ab(cd), (cd)e -> abe", where brackets hold the labels that share an axis.
  std::string labels;
  // It reads only constants, so it is computed once and has no costs.
  bool constant = false;
  double multiply_adds = 0;
  double elements_moved = 0;  // read and written
};

// In the costs, dynamic sizes count with their typical values.
struct EinsumPlan {
  // With none, the only operand is the result.
  std::vector<EinsumStep> steps;
  double multiply_adds = 0;
  double elements_moved = 0;
  double peak_elements = 0;  // of the tensors that the steps make
};

ONNXOPT_API absl::StatusOr<EinsumPlan> PlanEinsum(std::string_view equation,
                                                  const std::vector<OperandShape>& shapes,
                                                  const PlanEinsumOptions& options = {});
// The plan as a table, beside the one that contracts from left to right.
ONNXOPT_API absl::StatusOr<std::string> ExplainEinsum(std::string_view equation,
                                                      const std::vector<OperandShape>& shapes,
                                                      const PlanEinsumOptions& options = {});

}  // namespace onnxopt
