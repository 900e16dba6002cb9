// Symbols about which more is known than that they are sizes.
#pragma once

#include "graph/dim.h"

namespace onnxopt {

// Equal to Dim(symbol), with 1 as its lower bound.
Dim NonzeroSize(const Symbol& symbol);

}  // namespace onnxopt
