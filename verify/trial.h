// Runs two models on one feed and compares them.
#pragma once

#include "absl/container/flat_hash_set.h"
#include "verify/baseline.h"
#include "verify/verdict.h"

namespace onnxopt {

// What the trials so far have exercised.
struct Coverage {
  absl::flat_hash_set<const Graph*> entered;  // subgraphs of either model
  absl::flat_hash_set<size_t> informative_outputs, drowned_outputs;
};

struct TrialOptions {
  // The trial takes its share of this.
  Budget budget;
  // Only the second model runs on the device, if there is one.
  Device* device = nullptr;
  Origin origin = Origin::kOrdinary;
  NodeListener after_node;
};

// Adds what it finds to the verdict. An error means that the trial shows nothing: the first model cannot run
// on this feed, or either model is beyond the runtime or the budget, or the device has failed, or rounding
// may have made the difference, or the second model need not run on this feed.
absl::Status RunTrial(const Model& first, const Model& second, const Feed& feed, const TrialOptions& options,
                      Verdict& verdict, Coverage& coverage);

}  // namespace onnxopt
