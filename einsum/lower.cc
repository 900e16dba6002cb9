#include "einsum/lower.h"

#include <algorithm>

#include "einsum/emit.h"
#include "einsum/explain.h"
#include "einsum/unknown_rank.h"
#include "graph/numbers.h"

namespace onnxopt::einsum {
namespace {

// Plans and their steps are walked by recursion.
constexpr size_t kMaxOperands = 1000;

absl::StatusOr<DataType> ElementTypeOf(const Node& einsum) {
  const DataType element = einsum.output()->type.element;
  if (element == DataType::kUndefined) {
    return Unsupported("the element type of '", einsum.input(0)->name,
                       "' is unknown; declare it in the graph's value_info");
  }
  if (!IsPlainNumber(element) || element == DataType::kBool) {
    return Unsupported("ONNX has no sums or products of ", NameOf(element),
                       "; cast the operands to a number type");
  }
  return element;
}

// An operand of unknown rank counts as having its letters' axes alone.
absl::StatusOr<Lowering> PlanFor(const Equation& equation, const std::vector<Value*>& operands,
                                 const PlanOptions& options, PlanCache& plans, SizeFacts& sizes) {
  std::vector<int> ranks;
  std::vector<Shape> shapes;
  std::vector<bool> constant;
  for (size_t i = 0; i < operands.size(); ++i) {
    Shape& shape = shapes.emplace_back(operands[i]->type.shape.value_or(Shape()));
    while (!operands[i]->type.shape && shape.size() < equation.operands[i].letters.size())
      shape.push_back(sizes.NewSymbol());
    ranks.push_back(static_cast<int>(shape.size()));
    constant.push_back(operands[i]->constant() != nullptr);
  }
  Lowering lowering;
  ABSL_ASSIGN_OR_RETURN(lowering.equation, ExpandEllipses(equation, ranks));
  ABSL_ASSIGN_OR_RETURN(lowering.problem, MakeProblem(lowering.equation, shapes, constant));
  lowering.plan = &plans.Find(lowering.problem, options).plan;
  return lowering;
}

// A lone Mul takes any number of leading axes, as long as it sees the letters in their places.
bool BroadcastsEllipsisItself(const Equation& equation, const Plan& plan) {
  if (plan.steps.size() != 1 || plan.steps[0].kind != Step::Kind::kMul || equation.output.ellipsis != 0)
    return false;
  return std::ranges::all_of(equation.operands, [&](const Term& term) {
    return term.ellipsis == 0 && term.letters.size() == equation.output.letters.size();
  });
}

}  // namespace

PlanOptions OptionsFor(const Value& result, PlanOptions options) {
  const DataType type = result.type.element;
  options.allow_repeat = IsFloat(type) && BitsOf(type) >= 32;
  options.allow_mul_and_sum =
      options.allow_repeat || (IsInteger(type) && options.target.sums_integers_exactly);
  options.has_allowzero = result.producer()->opset >= 14;
  options.result_is_graph_output = result.is_output();
  return options;
}

const PlanCache::Entry& PlanCache::Find(const Problem& problem, const PlanOptions& options) {
  std::string key =
      absl::StrCat(options.allow_mul_and_sum, options.allow_repeat, options.has_allowzero,
                   options.result_is_graph_output, options.left_to_right, Spell(problem.output));
  for (const Operand& operand : problem.operands) {
    absl::StrAppend(&key, operand.constant ? "!" : ",", Spell(operand.layout),
                    ToString(ShapeOf(operand.layout, operand.sizes)));
    // One name may stand for several sizes, and a branch knows more of them.
    for (const auto& [label, size] : operand.sizes)
      absl::StrAppend(&key, size.hash(), size.lower_bound() > 0, " ");
  }
  const auto [entry, is_new] = plans_.try_emplace(key);
  if (is_new) {
    entry->second.plan = MakePlan(problem, options);
    const PlanSummary summary = Summarize(entry->second.plan, problem, options);
    entry->second.nanoseconds = summary.nanoseconds;
    for (const StepSummary& step : summary.steps) {
      entry->second.steps += !step.constant + (step.computes_sizes ? 4 : 0);
      entry->second.transposes += !step.constant && step.op == "Transpose";
    }
  }
  return entry->second;
}

absl::StatusOr<Lowering> Lower(const Node& einsum, const PlanOptions& options, PlanCache& plans,
                               Builder& builder) {
  ABSL_ASSIGN_OR_RETURN(const Equation equation, ParseEquation(einsum.attributes.String("equation")));
  std::vector<Value*> operands(einsum.inputs().begin(), einsum.inputs().end());
  if (operands.size() != equation.operands.size() || std::ranges::count(operands, nullptr) > 0 ||
      !einsum.output()) {
    return Invalid("the equation has ", equation.operands.size(),
                   " terms, which the node's connections do not match");
  }
  if (operands.size() > kMaxOperands)
    return OverBudget("it has more than ", kMaxOperands, " operands; split it in two");
  ABSL_ASSIGN_OR_RETURN(const DataType element, ElementTypeOf(einsum));

  const PlanOptions planning = OptionsFor(*einsum.output(), options);
  EllipsisFlattener flattener(equation, builder);
  ABSL_ASSIGN_OR_RETURN(Lowering lowering,
                        PlanFor(equation, operands, planning, plans, builder.model().sizes));
  if (flattener.IsNeeded(operands) && !BroadcastsEllipsisItself(equation, *lowering.plan)) {
    operands = flattener.Flatten(operands);
    ABSL_ASSIGN_OR_RETURN(lowering, PlanFor(equation, operands, planning, plans, builder.model().sizes));
  }
  lowering.result = flattener.Restore(Emit(*lowering.plan, lowering.problem, operands, element, builder));
  ABSL_RETURN_IF_ERROR(builder.status());
  return lowering;
}

}  // namespace onnxopt::einsum
