// Moves a node's float64 results by as much as rounding in the node's own type could have.
#pragma once

#include "runtime/runtime.h"
#include "verify/random.h"

namespace onnxopt {

// Each float moves by its last place, but for those of a mask.
Feed Perturbed(Feed feed, Random& random);

// A sum moves by the last place of its terms, not of its result, since another order rounds those.
// `direction` is 1, or -1 to make each move the other way.
absl::Status Perturb(const Node& node, std::span<const Datum> inputs, std::vector<Datum>& outputs,
                     int direction, Random& random);

}  // namespace onnxopt
