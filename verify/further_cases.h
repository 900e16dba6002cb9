// After the ordinary runs: spends a share of their time on the inputs that the graphs point to.
//
// Models that are quick to run are explored whole. Of the others, the regions that differ are cut out and
// explored, and a difference there counts once the whole models show it too.
#pragma once

#include "verify/ordinary_runs.h"

namespace onnxopt {

// `work` is what the ordinary runs took, and `runs` their number. They must have found a workable case.
void TryFurtherCases(Inquiry& inquiry, const OrdinaryRuns& ordinary, double work, int64_t runs);

// Compares the models with the conditions of the unreached Ifs set by force. Null where they do not run so.
std::optional<Verdict> TryUnreachedByForce(const Inquiry& inquiry);

}  // namespace onnxopt
