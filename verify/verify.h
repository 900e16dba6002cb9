// Do two models compute the same?
#pragma once

#include <functional>
#include <vector>

#include "verify/budget.h"
#include "verify/verdict.h"

namespace onnxopt {

enum class Effort {
  kGivenFeeds,  // and nothing else
  kOrdinary,    // also everyday inputs at several sizes
  kThorough,    // also the thresholds, branches and extremes that the graphs point to
};

struct VerifyOptions {
  // Inputs to compare on before the generated ones.
  std::vector<Feed> feeds;
  // For all runs together where it comes from BudgetFor, and otherwise for each run.
  Budget budget = {.work = 2e11, .bytes = kUsualBudgetBytes};
  // Where the second model runs; null stands for the CPU. The first always runs there, as the reference.
  Device* device = nullptr;
  // Called after each node. Runs count from 1, and each covers the nodes of both models.
  std::function<void(int run, int64_t nodes_done, int64_t nodes)> progress;
  Effort effort = Effort::kThorough;
};

// Both models' types must be inferred.
// Fails only where a given feed does not fit the first model, or where the device fails.
absl::StatusOr<Verdict> Verify(const Model& first, const Model& second, const VerifyOptions& options = {});

}  // namespace onnxopt
