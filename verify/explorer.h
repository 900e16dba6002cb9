// Tries two models on the inputs that their own graphs point to.
#pragma once

#include "absl/container/flat_hash_set.h"
#include "verify/cases.h"
#include "verify/inquiry.h"

namespace onnxopt {

struct ExploreOptions {
  // The work that it may take, in the units of a Budget.
  double allowance = 0;
  // More, for a threshold or a table row that only one model has, and for a branch that is still unreached.
  double reserve = 0;
  // Unless it is empty, only these nodes' thresholds count, and all may draw on the reserve.
  absl::flat_hash_set<const Node*> focus;
  bool only_branches = false;
  // To try before anything else.
  std::vector<Case> first_cases;
};

struct Exploration {
  // Whether the allowance was enough for everything.
  bool finished = true;
  double work = 0;
  double reserve_used = 0;
};

// The first model must run on `start`. A difference ends up in the inquiry's verdict.
Exploration Explore(Inquiry& inquiry, const Case& start, const ExploreOptions& options);

}  // namespace onnxopt
