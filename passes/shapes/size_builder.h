// Builds an integer value with given symbolic contents, in as few nodes as it can find.
#pragma once

#include <functional>

#include "graph/patch.h"
#include "passes/shapes/size_index.h"

namespace onnxopt {

class SizeBuilder {
 public:
  SizeBuilder(Patch& patch, const SizeIndex& existing) : patch_(patch), existing_(existing) {
    drafted_.Enter(patch.draft());
  }

  // Null, with nothing built, where some element can be neither read nor computed in a step.
  Value* Build(const Type& type);
  Value* BuildVector(std::span<const Dim> elements);

 private:
  static constexpr int kImpossible = 1 << 20;
  // A way to make a value. Nothing is built until the cheapest is known.
  struct Plan {
    int cost = kImpossible;
    std::function<Value*()> make;
  };
  static void Consider(Plan& best, Plan other);

  Value* Find(const Type& type) const;
  SizeIndex::Place FindElements(std::span<const Dim> run) const;
  Value* Remember(Value* value);
  // A value that would die with the root is not free.
  int CostOfKeeping(const Value& known) const;
  Plan Step(std::string op, std::vector<Plan> inputs, Attributes attributes = {});
  Plan Constant(Tensor tensor);

  Plan ReadScalar(const Dim& element);
  Plan ReadRun(std::span<const Dim> run);
  Plan Read(const Dim& element, int rank) { return rank == 0 ? ReadScalar(element) : ReadRun({&element, 1}); }
  Plan WholeShape(Value* tensor);
  Plan Combine(const std::string& op, const Dim& a, const Dim& b, int rank,
               const Attributes& attributes = {});
  Plan Compute(const Dim& element, int rank);
  Plan Piece(std::span<const Dim> run);
  Plan Picked(std::span<const Dim> elements);
  Plan Joined(std::span<const Dim> elements);

  Patch& patch_;
  const SizeIndex& existing_;
  SizeIndex drafted_;
};

}  // namespace onnxopt
