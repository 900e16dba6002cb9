// An ellipsis whose rank only a run can tell. The operands' ellipses are broadcast against each other and
// flattened to one axis, which gives every operand a known rank, and the result is unflattened afterwards.
#pragma once

#include <vector>

#include "graph/builder.h"
#include "graph/equation.h"

namespace onnxopt::einsum {

class EllipsisFlattener {
 public:
  EllipsisFlattener(const Equation& equation, Builder& builder) : equation_(equation), builder_(builder) {}

  bool IsNeeded(const std::vector<Value*>& operands) const;
  std::vector<Value*> Flatten(std::vector<Value*> operands);
  // Adds nothing unless Flatten was called.
  Value* Restore(Value* result);

 private:
  // A tensor's sizes before, inside and after its ellipsis, as vectors.
  struct Parts {
    Value *before, *inside, *after;
  };
  Parts Split(Value* x, const Term& term);
  Value* Length(Value* vector) { return builder_.Op("Shape", {vector}); }
  Value* PaddedWithOnes(Value* vector, Value* length);
  Value* BroadcastSizes(Value* a, Value* b);
  Value* Reshape(Value* x, const Parts& parts);

  const Equation& equation_;
  Builder& builder_;
  // The sizes of the ellipsis after broadcasting.
  Value* common_ = nullptr;
};

}  // namespace onnxopt::einsum
