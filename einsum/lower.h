// Replaces an Einsum node by ordinary operators.
#pragma once

#include "absl/container/node_hash_map.h"
#include "einsum/plan.h"
#include "graph/builder.h"

namespace onnxopt::einsum {

// Deep models repeat a few Einsums many times.
class PlanCache {
 public:
  struct Entry {
    Plan plan;
    double nanoseconds = 0;
    // Apart from those on constants. A Reshape to computed sizes counts for several steps.
    int steps = 0, transposes = 0;
  };
  // The entry lives as long as the cache. All calls must agree on the options that OptionsFor leaves alone.
  const Entry& Find(const Problem& problem, const PlanOptions& options);

 private:
  absl::node_hash_map<std::string, Entry> plans_;
};

// Fills in the options that follow from the node that computes `result`.
PlanOptions OptionsFor(const Value& result, PlanOptions options);

struct Lowering {
  Value* result = nullptr;
  // What the plan was made for. An ellipsis of unknown rank counts as one axis.
  LabelledEquation equation;
  Problem problem;
  const Plan* plan = nullptr;
};

// Builds the nodes that compute the Einsum's output. Where that cannot be done, the error gives the reason
// and the remedy.
absl::StatusOr<Lowering> Lower(const Node& einsum, const PlanOptions& options, PlanCache& plans,
                               Builder& builder);

}  // namespace onnxopt::einsum
