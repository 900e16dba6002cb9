// Steps: the operators whose output can jump at the least change of an input.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "runtime/runtime.h"

namespace onnxopt {

// Whether it holds floats of 16 bits or more.
bool IsWideFloat(const Datum& datum);

// Whether the node is a step of the floats that it has just read.
bool IsDiscontinuous(const Node& node, std::span<const Datum> inputs, std::span<const Datum> outputs);
// Floor, Ceil, Round, and a Cast to whole numbers.
bool IsRounding(const Node& node);

// Follows one run, and knows which values are exact: every runtime gives the same bits for them, so a tie
// among them is no accident of rounding. Such are the inputs and the constants, and what comes of them by
// correctly rounded arithmetic and by one sum of whole numbers.
class Exactness {
 public:
  void AfterNode(const Node& node, std::span<const Datum> inputs, std::span<const Datum> outputs);
  bool IsExact(const Value* value) const { return GradeOf(value) != Grade::kRounded; }

 private:
  enum class Grade { kExact, kSummed, kRounded };
  Grade GradeOf(const Value* value) const;
  Grade GradeOf(const Node& node, std::span<const Datum> inputs, std::span<const Datum> outputs) const;

  absl::flat_hash_map<const Value*, Grade> grades_;
};

}  // namespace onnxopt
