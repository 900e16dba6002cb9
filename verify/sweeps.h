// Cases that need no solving: other magnitudes, masks and sizes, and runs of whole numbers.
// The work of choosing their sizes goes to the budget's account.
#pragma once

#include "verify/cases.h"

namespace onnxopt {

// Large and small values, padded masks, sizes that differ under one name, and the constants that only one of
// the models has. The most telling come first.
std::vector<Case> Variations(const Model& first, const Model& second, const Case& start,
                             const Budget& budget);

// Between them, the input's elements take each whole number below `count`, as far as a few hundred cases can.
std::vector<Case> CountingCases(const Model& model, const Case& start, const Budget& budget,
                                const Value& input, int64_t count);

// The same with other random values, and many of them.
std::vector<Case> FreshDraws(const Model& model, const Case& start, const Budget& budget);

// Each dynamic size in turn takes each value up to a few hundred.
std::vector<Case> CountingSizes(const Model& model, const Case& start, const Budget& budget);

}  // namespace onnxopt
