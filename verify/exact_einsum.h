// Checks an Einsum's plan alone and exactly, whatever the rest of the model holds.
#pragma once

#include <map>
#include <string>

#include "einsum/lower.h"

namespace onnxopt {

// Emits the plan again at sizes 2 and 3, and runs it beside the Einsum on small integers, where every order
// of the arithmetic gives the same bits. Static sizes of 0 and 1 stay, and dynamic sizes stay dynamic.
class ExactEinsumChecker {
 public:
  // Internal where they differ, and ResourceExhausted or Unimplemented where the check could not run. Each
  // distinct plan is checked once.
  absl::Status Check(const Node& einsum, const einsum::Lowering& lowering);

 private:
  std::map<std::pair<const einsum::Plan*, DataType>, absl::Status> checked_;
};

}  // namespace onnxopt
