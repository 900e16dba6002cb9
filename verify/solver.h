// Finds inputs that bring a value inside a model to a level. It turns one knob at a time, runs the model as
// far as that value, and closes in on where the value crosses the level.
#pragma once

#include "verify/cases.h"
#include "verify/goals.h"

namespace onnxopt {

// One number that changes a case: the amount of an edit, or the size of some axes.
struct Knob {
  const Value* input = nullptr;
  Edit::Kind kind = Edit::Kind::kFill;
  std::vector<int> symbols;
};

struct Solution {
  // At and beside the level; or as near as it came.
  std::vector<Case> cases;
  bool reached = false;
};

class Solver {
 public:
  // Cases are made for `first`. The goals lie in `model`, which has the same inputs.
  Solver(const Model& first, const Model& model) : first_(first), model_(model), dependencies_(model) {}

  const Model& model() const { return model_; }
  const Dependencies& dependencies() const { return dependencies_; }

  // A few inputs of `first` that can be edited, and whose elements may move one of the values.
  std::vector<const Value*> InputsOf(const std::vector<const Value*>& values) const;
  // Those that may move the goal, the most promising first.
  std::vector<Knob> KnobsFor(const Goal& goal) const;
  // Each run takes its share of the budget.
  Solution Solve(const Goal& goal, const Knob& knob, const Case& start, const Budget& budget) const;

 private:
  const Model &first_, &model_;
  Dependencies dependencies_;
};

}  // namespace onnxopt
