#include "einsum/explain.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "api/table.h"
#include "graph/size_facts.h"
#include "onnxopt/onnxopt.h"

namespace onnxopt {
namespace {

constexpr double kBytesPerElement = 4;

absl::StatusOr<std::vector<Shape>> ParseShapes(std::string_view text) {
  SizeFacts facts;
  std::map<std::string, Dim> named;
  std::vector<Shape> shapes;
  const std::string plain = absl::StrReplaceAll(text, {{"×", "x"}, {" ", ""}});
  for (std::string_view operand : absl::StrSplit(plain, ',')) {
    Shape& shape = shapes.emplace_back();
    if (operand.empty()) continue;
    for (std::string_view word : absl::StrSplit(operand, 'x')) {
      if (int64_t size = 0; absl::SimpleAtoi(word, &size) && size >= 0 && size <= kMaxSize) {
        shape.push_back(size);
      } else if (!word.empty() && absl::ascii_isalpha(word[0])) {
        shape.push_back(
            named.emplace(word, facts.NewSymbol(Symbol::Kind::kInputSize, std::string(word))).first->second);
      } else {
        return Invalid("'", operand,
                       "' is not a shape; write sizes or names with an x between them, as in 4x128x312");
      }
    }
  }
  return shapes;
}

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

absl::StatusOr<std::string> Explain(std::string_view text, std::string_view shapes_text,
                                    const ExplainOptions& options) {
  const std::string place = absl::StrCat("equation \"", text, "\"");
  ABSL_ASSIGN_OR_RETURN(const Equation equation, Within(place, ParseEquation(text)));
  ABSL_ASSIGN_OR_RETURN(const std::vector<Shape> shapes, ParseShapes(shapes_text));
  std::vector<int> ranks;
  for (const Shape& shape : shapes) ranks.push_back(static_cast<int>(shape.size()));
  std::vector<bool> constant(shapes.size());
  for (const int operand : options.constants) {
    if (operand < 0 || operand >= std::ssize(shapes))
      return Invalid("there is no operand ", operand, "; they count from 0");
    constant[operand] = true;
  }
  ABSL_ASSIGN_OR_RETURN(const LabelledEquation labelled, Within(place, ExpandEllipses(equation, ranks)));
  ABSL_ASSIGN_OR_RETURN(const einsum::Problem problem,
                        Within(place, einsum::MakeProblem(labelled, shapes, constant)));

  if (options.max_rank.value_or(einsum::kLeastMaxRank) < einsum::kLeastMaxRank)
    return Invalid("--max-rank must be at least ", einsum::kLeastMaxRank);
  einsum::PlanOptions planning{.typical_sizes = options.hints, .max_rank = options.max_rank};
  const einsum::PlanSummary chosen = Summarize(MakePlan(problem, planning), problem, planning);
  planning.left_to_right = true;
  const einsum::PlanSummary plain = Summarize(MakePlan(problem, planning), problem, planning);

  std::string table = absl::StrCat("Chosen plan\n", Tabulate(chosen));
  if (shapes.size() > 2) absl::StrAppend(&table, "\nLeft to right\n", Tabulate(plain));
  std::vector<Row> totals = {{"in float32", "multiply-adds", "bytes moved", "peak memory"}};
  for (const auto& [name, plan] : {std::pair("chosen", &chosen), {"left to right", &plain}}) {
    totals.push_back(
        {name, Amount(plan->multiply_adds), Bytes(plan->elements_moved), Bytes(plan->peak_elements)});
  }
  return absl::StrCat(table, "\n", FormatTable(totals, "lrrr"));
}

}  // namespace onnxopt
