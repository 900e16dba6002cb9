#include "einsum/problem.h"

#include <utility>

namespace onnxopt::einsum {
namespace {

absl::Status Mismatch(Label label, const Dim& a, const Dim& b) {
  return Invalid("label '", onnxopt::Spell({&label, 1}), "' has sizes ", a.ToString(), " and ", b.ToString());
}

bool Contradict(const Dim& a, const Dim& b) { return a != b && a.is_constant() && b.is_constant(); }

absl::StatusOr<Operand> MakeOperand(const Labels& labels, const Shape& shape) {
  Operand operand;
  for (size_t axis = 0; axis < labels.size(); ++axis) {
    Dim& size = operand.sizes.emplace(labels[axis], shape[axis]).first->second;
    if (Contradict(size, shape[axis])) return Mismatch(labels[axis], size, shape[axis]);
    if (IsPlainer(shape[axis], size)) size = shape[axis];
  }
  std::erase_if(operand.sizes, [](const auto& entry) { return entry.second == 1; });
  for (Label label : labels) operand.layout.emplace_back(operand.sizes.count(label), label);
  return operand;
}

}  // namespace

Labels Flatten(const Layout& layout) {
  Labels labels;
  for (const Labels& axis : layout) labels += axis;
  return labels;
}

Layout WithoutUnitAxes(Layout layout) {
  std::erase(layout, "");
  return layout;
}

LabelSet SetOf(const Labels& labels) {
  LabelSet set;
  for (Label label : labels) set[label] = true;
  return set;
}

Labels Only(const Labels& labels, const LabelSet& set) {
  Labels kept;
  for (Label label : labels) {
    if (set[label]) kept += label;
  }
  return kept;
}

std::string Spell(const Layout& layout) {
  std::string text;
  for (const Labels& axis : layout) {
    const std::string labels = onnxopt::Spell(axis);
    text += axis.empty() ? "_" : axis.size() == 1 ? labels : "(" + labels + ")";
  }
  return text;
}

absl::StatusOr<Problem> MakeProblem(const LabelledEquation& equation, const std::vector<Shape>& shapes,
                                    const std::vector<bool>& constant) {
  Problem problem;
  for (size_t i = 0; i < shapes.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(Operand operand, MakeOperand(equation.operands[i], shapes[i]));
    operand.constant = i < constant.size() && constant[i];
    for (auto& [label, size] : operand.sizes) {
      for (const Operand& earlier : problem.operands) {
        const auto theirs = earlier.sizes.find(label);
        if (theirs != earlier.sizes.end() && EqualByName(theirs->second, size)) size = theirs->second;
      }
      Dim& known = problem.sizes.emplace(label, size).first->second;
      if (Contradict(known, size)) return Mismatch(label, known, size);
      known = Broadcast(known, size);
    }
    problem.operands.push_back(std::move(operand));
  }
  const LabelSet kept = SetOf(equation.output);
  for (Operand& operand : problem.operands) {
    for (auto& [label, size] : operand.sizes) {
      if (kept[label] || size == problem.sizes[label]) continue;
      operand.before_expanding[label] = std::exchange(size, problem.sizes[label]);
    }
  }
  for (Label label : equation.output) problem.output.emplace_back(problem.sizes.count(label), label);
  return problem;
}

Shape ShapeOf(const Layout& layout, const std::map<Label, Dim>& sizes) {
  Shape shape(layout.size(), 1);
  for (size_t axis = 0; axis < layout.size(); ++axis) {
    for (Label label : layout[axis]) shape[axis] = shape[axis] * sizes.at(label);
  }
  return shape;
}

}  // namespace onnxopt::einsum
