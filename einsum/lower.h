// Replaces an Einsum node by ordinary operators.
#pragma once

#include "absl/container/node_hash_map.h"
#include "einsum/plan.h"
#include "graph/builder.h"

namespace onnxopt::einsum {

// Deep models repeat a few Einsums many times.
class PlanCache {
 public:
  // The plan lives as long as the cache. All calls must agree on `options.typical_sizes`.
  const Plan& Find(const Problem& problem, const PlanOptions& options);

 private:
  absl::node_hash_map<std::string, Plan> plans_;
};

struct Lowering {
  Value* result = nullptr;
  // What the plan was made for. An ellipsis of unknown rank counts as one axis.
  LabelledEquation equation;
  Problem problem;
  const Plan* plan = nullptr;
};

// Builds the nodes that compute the Einsum's output. Where that cannot be done, the error gives the reason
// and the remedy. The options that follow from the node and the model are filled in here.
absl::StatusOr<Lowering> Lower(const Node& einsum, PlanOptions options, PlanCache& plans, Builder& builder);

}  // namespace onnxopt::einsum
