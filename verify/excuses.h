// Differences that say nothing about the models, since rounding or overflow may have made them.
#pragma once

#include "absl/container/flat_hash_set.h"
#include "verify/baseline.h"

namespace onnxopt {

// The second model has no node like some step of the first, so it could not be made to take the same side of
// a near tie there. Whether the elements that depend on such ties are the only ones that differ.
// `followed` holds the steps that do have a twin.
bool OnlyTiesDiffer(Baseline& baseline, const absl::flat_hash_set<const Node*>& followed,
                    const Model& second);

// Whether the two agree but for their shape, and the order and repetition of their elements.
bool HoldsSameNumbers(Baseline& baseline, const Observation& want, const Datum& got);

// Whether a sum or a product overflows in one model only, infinities are summed, or an inexact divisor
// is 0. All of those depend on the order.
bool OverflowMayDiffer(const Baseline& baseline, const Model& second);

// Whether the feed falls under one of the two exceptions of docs/guarantees.md: an Einsum broadcasts between
// sizes of one name, or an Attention of the second model is empty.
bool IsNotOwed(const Baseline& baseline, const Model& second);

}  // namespace onnxopt
