// The plan for one equation, as data and as a table.
#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "api/guard.h"
#include "api/table.h"
#include "einsum/explain.h"
#include "graph/size_facts.h"
#include "onnxopt/einsum.h"

namespace onnxopt {
namespace {

struct Planned {
  einsum::Problem problem;
  einsum::Plan plan;
  einsum::PlanSummary summary;
};

absl::StatusOr<std::vector<OperandShape>> ParseShapes(std::string_view text) {
  std::vector<OperandShape> shapes;
  const std::string plain = absl::StrReplaceAll(text, {{"×", "x"}, {" ", ""}});
  for (std::string_view operand : absl::StrSplit(plain, ',')) {
    OperandShape& shape = shapes.emplace_back();
    if (operand.empty()) continue;
    for (std::string_view word : absl::StrSplit(operand, 'x')) {
      if (int64_t size = 0; absl::SimpleAtoi(word, &size) && size >= 0 && size <= kMaxSize) {
        shape.emplace_back(size);
      } else if (!word.empty() && absl::ascii_isalpha(word[0])) {
        shape.emplace_back(std::string(word));
      } else {
        return Invalid("'", operand,
                       "' is not a shape; write sizes or names with an x between them, as in 4x128x312");
      }
    }
  }
  return shapes;
}

absl::StatusOr<std::vector<Shape>> SymbolicShapes(const std::vector<OperandShape>& operands) {
  SizeFacts facts;
  std::map<std::string, Dim> named;
  std::vector<Shape> shapes;
  for (const OperandShape& operand : operands) {
    Shape& shape = shapes.emplace_back();
    for (const AxisSize& size : operand) {
      if (const auto* name = std::get_if<std::string>(&size)) {
        if (name->empty()) return Invalid("a dynamic size needs a name");
        shape.push_back(named.emplace(*name, facts.NewSymbol(Symbol::Kind::kInputSize, *name)).first->second);
      } else if (const int64_t count = std::get<int64_t>(size); count >= 0 && count <= kMaxSize) {
        shape.push_back(count);
      } else {
        return Invalid("an axis cannot have the size ", count, "; give a dynamic size a name");
      }
    }
  }
  return shapes;
}

absl::StatusOr<einsum::Problem> ProblemOf(std::string_view text, const std::vector<OperandShape>& operands,
                                          const std::vector<int>& constants) {
  const std::string place = absl::StrCat("equation \"", text, "\"");
  ABSL_ASSIGN_OR_RETURN(const Equation equation, Within(place, ParseEquation(text)));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Shape> shapes, SymbolicShapes(operands));
  std::vector<int> ranks;
  for (const Shape& shape : shapes) ranks.push_back(static_cast<int>(shape.size()));
  std::vector<bool> constant(shapes.size());
  for (const int operand : constants) {
    if (operand < 0 || operand >= std::ssize(shapes))
      return Invalid("there is no operand ", operand, "; they count from 0");
    constant[operand] = true;
  }
  ABSL_ASSIGN_OR_RETURN(const LabelledEquation labelled, Within(place, ExpandEllipses(equation, ranks)));
  return Within(place, einsum::MakeProblem(labelled, shapes, constant));
}

// The summary names the ONNX operator that does most of a step's work, which does not say what it computes.
std::string OpOf(const einsum::Step& step, const einsum::StepSummary& summary) {
  switch (step.kind) {
    case einsum::Step::Kind::kDiagonal:
      return "Diagonal";
    case einsum::Step::Kind::kRepeat:
      return "Repeat";
    case einsum::Step::Kind::kZeros:
      return "Zeros";
    default:
      return summary.op;
  }
}

EinsumPlan PublicFormOf(const Planned& planned) {
  const einsum::PlanSummary& summary = planned.summary;
  EinsumPlan plan{.multiply_adds = summary.multiply_adds,
                  .elements_moved = summary.elements_moved,
                  .peak_elements = summary.peak_elements};
  std::vector<std::string> names;
  for (size_t i = 0; i < planned.plan.operands.size(); ++i) names.push_back(absl::StrCat("x", i));
  for (size_t i = 0; i < summary.steps.size(); ++i) {
    const einsum::Step& step = planned.plan.steps[i];
    const einsum::StepSummary& row = summary.steps[i];
    EinsumStep& entry = plan.steps.emplace_back(EinsumStep{.op = OpOf(step, row),
                                                           .output = row.writes,
                                                           .axes = step.axes,
                                                           .labels = row.labels,
                                                           .constant = row.constant,
                                                           .multiply_adds = row.multiply_adds,
                                                           .elements_moved = row.elements_moved});
    for (const int input : {step.left, step.right}) {
      if (input >= 0) entry.inputs.push_back(names[input]);
    }
    for (const Dim& size : einsum::ShapeOf(step.result, planned.problem.sizes))
      entry.shape.push_back(size.constant() ? AxisSize(*size.constant()) : AxisSize(size.ToString()));
    names.push_back(row.writes);
  }
  return plan;
}

absl::StatusOr<Planned> PlanEquation(std::string_view equation, const std::vector<OperandShape>& shapes,
                                     const PlanEinsumOptions& options) {
  ABSL_ASSIGN_OR_RETURN(einsum::Problem problem, ProblemOf(equation, shapes, options.constants));
  if (options.max_rank.value_or(einsum::kLeastMaxRank) < einsum::kLeastMaxRank)
    return Invalid("--max-rank must be at least ", einsum::kLeastMaxRank);
  for (const auto& [name, size] : options.hints) {
    if (size < 0) return Invalid("size '", name, "' cannot be ", size);
    const auto holds = [&](const OperandShape& shape) {
      return std::ranges::count(shape, AxisSize(name)) > 0;
    };
    if (std::ranges::none_of(shapes, holds)) return Invalid("no operand has a size named '", name, "'");
  }
  const einsum::PlanOptions planning{
      .left_to_right = options.left_to_right, .typical_sizes = options.hints, .max_rank = options.max_rank};
  einsum::Plan plan = MakePlan(problem, planning);
  einsum::PlanSummary summary = Summarize(plan, problem, planning);
  return Planned{std::move(problem), std::move(plan), std::move(summary)};
}

constexpr double kBytesPerElement = 4;

// "1.5 M"
std::string Scaled(double count, double base, std::initializer_list<std::string_view> units) {
  if (count == 0) return "-";
  const auto* unit = units.begin();
  for (; count >= 999.5 && unit + 1 != units.end(); ++unit) count /= base;
  return absl::StrFormat("%.3g%s", count, *unit);
}
std::string Amount(double count) { return Scaled(count, 1000, {"", " k", " M", " G", " T"}); }
std::string Bytes(double elements) {
  return Scaled(elements * kBytesPerElement, 1024, {" B", " KiB", " MiB", " GiB", " TiB"});
}

std::string Tabulate(const einsum::PlanSummary& plan) {
  if (plan.steps.empty()) return "  The output is the operand; no node is needed.\n";
  std::vector<Row> rows = {{"step", "labels", "shape", "multiply-adds", "bytes moved"}};
  for (const einsum::StepSummary& step : plan.steps) {
    rows.push_back({absl::StrCat(step.writes, " = ", step.op, "(", step.reads, ")"), step.labels, step.shape,
                    step.constant ? "constant" : Amount(step.multiply_adds), Bytes(step.elements_moved)});
  }

  return FormatTable(rows, "lllrr");
}

}  // namespace

absl::StatusOr<std::vector<OperandShape>> ParseOperandShapes(std::string_view text) {
  return Guarded([&] { return ParseShapes(text); });
}

absl::StatusOr<EinsumPlan> PlanEinsum(std::string_view equation, const std::vector<OperandShape>& shapes,
                                      const PlanEinsumOptions& options) {
  return Guarded([&]() -> absl::StatusOr<EinsumPlan> {
    ABSL_ASSIGN_OR_RETURN(const Planned planned, PlanEquation(equation, shapes, options));
    return PublicFormOf(planned);
  });
}

absl::StatusOr<std::string> ExplainEinsum(std::string_view equation, const std::vector<OperandShape>& shapes,
                                          const PlanEinsumOptions& options) {
  return Guarded([&]() -> absl::StatusOr<std::string> {
    ABSL_ASSIGN_OR_RETURN(const Planned chosen, PlanEquation(equation, shapes, options));
    PlanEinsumOptions in_order = options;
    in_order.left_to_right = true;
    ABSL_ASSIGN_OR_RETURN(const Planned plain, PlanEquation(equation, shapes, in_order));

    std::string table = absl::StrCat("Chosen plan\n", Tabulate(chosen.summary));
    if (shapes.size() > 2) absl::StrAppend(&table, "\nLeft to right\n", Tabulate(plain.summary));
    std::vector<Row> totals = {{"in float32", "multiply-adds", "bytes moved", "peak memory"}};
    for (const auto& [name, plan] :
         {std::pair("chosen", &chosen.summary), {"left to right", &plain.summary}}) {
      totals.push_back(
          {name, Amount(plan->multiply_adds), Bytes(plan->elements_moved), Bytes(plan->peak_elements)});
    }
    return absl::StrCat(table, "\n", FormatTable(totals, "lrrr"));
  });
}

}  // namespace onnxopt
