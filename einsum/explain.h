// A plan as a table that people can read.
#pragma once

#include <string>

#include "einsum/plan.h"

namespace onnxopt::einsum {

struct StepSummary {
  std::string op;
  std::string reads;   // "x0, t1"
  std::string writes;  // "t2"
  std::string labels;  // "ab(cd), (cd)e -> abe"
  std::string shape;
  // Computed once, at optimization time. It then has no costs.
  bool constant = false;
  bool computes_sizes = false;
  double multiply_adds = 0;
  double elements_moved = 0;  // read and written
};

// Dynamic sizes count with their typical values.
struct PlanSummary {
  std::vector<StepSummary> steps;
  double multiply_adds = 0;
  double elements_moved = 0;
  double peak_elements = 0;  // of the tensors that the steps make
  double nanoseconds = 0;    // by the cost model
};

PlanSummary Summarize(const Plan& plan, const Problem& problem, const PlanOptions& options);

}  // namespace onnxopt::einsum
