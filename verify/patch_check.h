// Checks one rewrite on its own, on a few nodes cut out around it.
#pragma once

#include "graph/patch.h"
#include "verify/verify.h"

namespace onnxopt {

// Call it before the patch is applied. Partial where the nodes cannot run apart from the model.
Verdict VerifyPatch(const Patch& patch, const Budget& budget);

}  // namespace onnxopt
