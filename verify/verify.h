// Do two models compute the same?
#pragma once

#include <functional>
#include <optional>

#include "verify/budget.h"
#include "verify/verdict.h"

namespace onnxopt {

struct VerifyOptions {
  // The inputs to compare on. Without them the verifier makes its own, at several sizes.
  std::optional<Feed> feed;
  // For all runs together where it comes from BudgetFor, and otherwise for each run.
  Budget budget = {.work = 2e11, .bytes = kUsualBudgetBytes};
  // Where the second model runs; null stands for the CPU. The first always runs there, as the reference.
  Device* device = nullptr;
  // Called after each node. Runs count from 1, and each covers the nodes of both models.
  std::function<void(int run, int64_t nodes_done, int64_t nodes)> progress;
};

// Both models' types must be inferred.
// Fails only where the given feed does not fit the first model, or where the device fails.
absl::StatusOr<Verdict> Verify(const Model& first, const Model& second, const VerifyOptions& options = {});

}  // namespace onnxopt
