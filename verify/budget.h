// How much time and memory a verification may take. docs/limits.md has the figures.
//
//   const Budget whole = BudgetFor(model, has_feed);  // once for a verification
//   const Budget trial = ShareOf(whole);              // for the original's run on one feed
//   Run(other, feed, {.budget = Scaled(trial, 4, 2)});
#pragma once

#include "runtime/runtime.h"

namespace onnxopt {

inline constexpr int64_t kUsualBudgetBytes = int64_t{4} << 30;

// In proportion: a large model gets what it needs, and a small file cannot take much time or memory by merely
// declaring large sizes. A feed shows that the user means them. The work covers all runs together: its
// copies, and the budgets made from it below, keep one account of what is spent.
Budget BudgetFor(const Model& model, bool has_feed);

// Adds time for a feed that the user gave, as for weights of that size.
void AllowFor(const Feed& feed, Budget& budget);

// Adds to the account what the verifier does with these tensors beside the run, which it never stops.
void ChargeElements(const Budget& budget, std::span<const Tensor> tensors, double work_per_element);

// A part of what is left, which leaves room for the runs that are compared with this one. A budget that keeps
// no account holds for each run, and comes back as it is.
Budget ShareOf(const Budget& whole);

// For a run that follows one which has fitted `trial`.
Budget Scaled(const Budget& trial, double work_factor, int64_t bytes_factor);

// The same limits with nothing spent, for tracking down a difference that has been found.
Budget Renewed(const Budget& budget);

}  // namespace onnxopt
