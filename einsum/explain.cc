#include "einsum/explain.h"

#include <algorithm>

#include "einsum/cost_model.h"

namespace onnxopt::einsum {

namespace {

Reader ReaderOf(int index, const Plan& plan, const PlanOptions& options) {
  const auto step =
      std::ranges::find_if(plan.steps, [&](const Step& s) { return s.left == index || s.right == index; });
  if (step == plan.steps.end())
    return options.result_is_graph_output ? Reader::kGraphOutput : Reader::kAnyStep;
  return step->kind == Step::Kind::kMatMul
             ? MatMulReader(plan.LayoutOf(step->left), plan.LayoutOf(step->right), step->left == index)
             : Reader::kAnyStep;
}

double TimeOf(const Step& step, const Plan& plan, Reader reader, bool right_is_constant,
              const CostModel& costs) {
  switch (step.kind) {
    case Step::Kind::kReshape:
      return costs.Reshape(plan.LayoutOf(step.left), step.result, reader);
    case Step::Kind::kTranspose:
      return costs.Transpose(plan.LayoutOf(step.left), step.axes, reader);
    case Step::Kind::kDiagonal:
      return costs.Diagonal(step.result);
    case Step::Kind::kRepeat:
      return costs.Repeat(plan.LayoutOf(step.left), step.result);
    case Step::Kind::kSum:
      return costs.Sum(plan.LayoutOf(step.left), step.axes);
    case Step::Kind::kMatMul:
      return costs.MatMul(plan.LayoutOf(step.left), plan.LayoutOf(step.right), step.result,
                          right_is_constant);
    case Step::Kind::kMul:
      return costs.Mul(plan.LayoutOf(step.left), plan.LayoutOf(step.right), step.result);
    default:
      return 0;
  }
}

}  // namespace

PlanSummary Summarize(const Plan& plan, const Problem& problem, const PlanOptions& options) {
  constexpr std::string_view kOps[] = {"Reshape", "Transpose", "Slice",  "ReduceSum",
                                       "MatMul",  "Mul",       "MatMul", "Expand"};
  const CostModel costs(problem, options);
  const int operands = static_cast<int>(plan.operands.size());
  const auto name = [&](int index) {
    return index < operands ? absl::StrCat("x", index) : absl::StrCat("t", index - operands + 1);
  };

  std::vector<bool> constant;
  for (const Operand& operand : problem.operands) constant.push_back(operand.constant);
  std::vector<double> owned(operands);  // the elements that are freed when a tensor has been read
  double alive = 0;
  PlanSummary summary;
  for (const Step& step : plan.steps) {
    StepSummary row{.op = std::string(kOps[static_cast<int>(step.kind)]),
                    .writes = &step == &plan.steps.back() ? "y" : name(static_cast<int>(owned.size())),
                    .shape = ToString(ShapeOf(step.result, problem.sizes)),
                    .constant = step.left >= 0};
    const double written = costs.Count(step.result);
    double read = 0, freed = 0;
    LabelSet labels;
    for (const int input : {step.left, step.right}) {
      if (input < 0) continue;
      const std::string_view comma = row.reads.empty() ? "" : ", ";
      absl::StrAppend(&row.reads, comma, name(input));
      absl::StrAppend(&row.labels, comma, Spell(plan.LayoutOf(input)));
      row.constant = row.constant && constant[input];
      labels |= SetOf(Flatten(plan.LayoutOf(input)));
      read += costs.Count(plan.LayoutOf(input));
      freed += owned[input];
    }
    if (step.kind == Step::Kind::kRepeat) row.reads += ", ones";
    absl::StrAppend(&row.labels, " -> ", Spell(step.result));
    if (step.right >= 0) row.constant = row.constant && CostModel::IsWorthStoring(written, read);

    if (!row.constant) {
      const Reader reader = ReaderOf(static_cast<int>(owned.size()), plan, options);
      summary.nanoseconds += TimeOf(step, plan, reader, step.right >= 0 && constant[step.right], costs);
    }
    row.computes_sizes =
        step.kind == Step::Kind::kReshape && !costs.HasConstantTarget(plan.LayoutOf(step.left), step.result);
    const bool moves = !row.constant && step.kind != Step::Kind::kReshape;
    if (moves) {
      row.multiply_adds = step.right >= 0 || step.kind == Step::Kind::kSum ? costs.Count(labels) : 0;
      row.elements_moved = written + (step.kind == Step::Kind::kDiagonal ? written : read);
      summary.peak_elements = std::max(summary.peak_elements, alive + written);
      alive += written - freed;
    }
    owned.push_back(moves ? written : freed);
    constant.push_back(row.constant);
    summary.multiply_adds += row.multiply_adds;
    summary.elements_moved += row.elements_moved;
    summary.steps.push_back(std::move(row));
  }
  return summary;
}

}  // namespace onnxopt::einsum
