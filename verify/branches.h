// Branches: which ones no run has entered, and copies of a model that take a given one.
#pragma once

#include "verify/trial.h"

namespace onnxopt {

// The subgraphs that have nodes, that some input could reach, and that no run has entered. Outermost only.
std::vector<const Subgraph*> Unreached(const Model& model, const Coverage& coverage);

// The inputs that are one truth value and choose a branch of the main graph, such as `use_cache_branch`.
std::vector<std::string> SwitchesOf(const Model& model);

// In the copy, the chosen branches stand in the place of their Ifs, and the types are inferred anew. What
// those branches demand of the sizes is then known apart from what the others do.
absl::StatusOr<Model> WithSwitchesSet(const Model& model, const std::map<std::string, bool>& settings);

// Copies that take the unreached branches whatever the conditions say. Fails unless each of those belongs to
// an If that both models have.
absl::StatusOr<std::pair<Model, Model>> WithUnreachedForced(const Model& first, const Model& second,
                                                            const Coverage& coverage);

}  // namespace onnxopt
