// An Einsum as the planner sees it: labels and sizes, and nothing of the graph.
#pragma once

#include <array>
#include <bitset>
#include <map>
#include <string>
#include <vector>

#include "graph/dim.h"
#include "graph/equation.h"

namespace onnxopt::einsum {

inline constexpr int kLabelCount = 128;
using LabelSet = std::bitset<kLabelCount>;

// A tensor's axes, each with the labels that are merged in it. An axis of static size 1 has none, which is
// all that broadcasting from a static 1 takes.
using Layout = std::vector<Labels>;

Labels Flatten(const Layout& layout);
Layout WithoutUnitAxes(Layout layout);
LabelSet SetOf(const Labels& labels);
// Those of `labels` that are in `set`, in their order.
Labels Only(const Labels& labels, const LabelSet& set);
// "b(hw)c", with "_" for an axis of size 1.
std::string Spell(const Layout& layout);

struct Operand {
  Layout layout;
  // A label that the output keeps may turn out to be 1 here and larger elsewhere, so each operand has its
  // own.
  std::map<Label, Dim> sizes;
  bool constant = false;
  // Its own size for each summed label that may turn out to be 1 here and larger elsewhere. It is expanded
  // before the plan begins, to the size in `sizes`.
  std::map<Label, Dim> before_expanding;
};

struct Problem {
  std::vector<Operand> operands;
  Layout output;
  // Of each label, after broadcasting.
  std::map<Label, Dim> sizes;
};

// `constant` may be shorter than the operands. Fails where sizes contradict each other.
absl::StatusOr<Problem> MakeProblem(const LabelledEquation& equation, const std::vector<Shape>& shapes,
                                    const std::vector<bool>& constant = {});

Shape ShapeOf(const Layout& layout, const std::map<Label, Dim>& sizes);

}  // namespace onnxopt::einsum
