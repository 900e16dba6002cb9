#include "verify/exact_einsum.h"

#include "einsum/emit.h"
#include "graph/io/schema.h"
#include "graph/numbers.h"
#include "runtime/runtime.h"
#include "verify/compare.h"
#include "verify/random.h"
#include "verify/sizes.h"

namespace onnxopt {
namespace {

const Budget kBudget = {.work = 2e8, .bytes = int64_t{256} << 20};

// Neighbouring labels get different sizes, so that a wrong shape shows as well as wrong elements.
std::map<Label, int64_t> SmallSizes(const einsum::Problem& problem, int turn) {
  std::map<Label, int64_t> small;
  const bool has_many = problem.sizes.size() > 12;
  for (const auto& [label, size] : problem.sizes) {
    const int64_t extra = has_many ? 0 : (std::ssize(small) + turn) % 2;
    small[label] = size == 0 ? 0 : 2 + extra;
  }
  return small;
}

// Odd, so that a long product does not wrap to 0.
absl::StatusOr<Tensor> OddIntegers(DataType type, const Ints& shape, Random& random) {
  if (CheckedByteSize(DataType::kInt64, shape).value_or(kBudget.bytes) >= kBudget.bytes)
    return OverBudget("an operand has too many axes");
  Ints values(ElementCount(shape));
  for (int64_t& value : values) value = 2 * random.Integer(-4, 3) + 1;
  return FromInts(type, shape, values);
}

// On the second turn, a label is 1 in each operand that does not have to match the first that holds it.
absl::Status CheckOnce(const Node& einsum, const einsum::Lowering& lowering, DataType type, int turn) {
  const einsum::Problem& problem = lowering.problem;
  const std::map<Label, int64_t> small = SmallSizes(problem, turn);
  Model model{.opsets = {{"", std::min(einsum.opset, NewestOpset())}}};
  std::map<std::pair<Label, Dim>, Dim> symbols;
  std::map<Label, Dim> first_holder;
  SizeChoice sizes;
  std::vector<Shape> shapes;
  Feed feed;
  Random random(turn);
  for (const einsum::Operand& operand : problem.operands) {
    Shape& shape = shapes.emplace_back();
    Ints concrete;
    for (const Labels& axis : operand.layout) {
      Dim dim = axis.empty() ? 1 : small.at(axis[0]);
      if (!axis.empty()) {
        const auto own = operand.before_expanding.find(axis[0]);
        const Dim& real = own == operand.before_expanding.end() ? operand.sizes.at(axis[0]) : own->second;
        const bool may_be_one = first_holder.emplace(axis[0], real).first->second != real;
        if (!real.is_constant()) {
          const int64_t size = turn == 1 && may_be_one ? 1 : small.at(axis[0]);
          dim = symbols.try_emplace({axis[0], real}, model.sizes.NewSymbol(Symbol::Kind::kInputSize))
                    .first->second;
          sizes[dim.symbol()->id] = size;
        }
      }
      shape.push_back(dim);
      concrete.push_back(*Evaluate(dim, sizes));
    }
    Value* input = model.graph->AddInput(absl::StrCat("x", feed.size()));
    input->type = {.element = type, .shape = shape};
    ABSL_ASSIGN_OR_RETURN(feed[input->name], OddIntegers(type, concrete, random));
  }

  Builder builder(model, *model.graph);
  ABSL_ASSIGN_OR_RETURN(const einsum::Problem resized, einsum::MakeProblem(lowering.equation, shapes));
  model.graph->AddOutput(builder.Op("Einsum", model.graph->inputs(), einsum.attributes));
  model.graph->AddOutput(einsum::Emit(*lowering.plan, resized, model.graph->inputs(), type, builder));
  ABSL_RETURN_IF_ERROR(builder.status());
  ABSL_ASSIGN_OR_RETURN(const std::vector<Datum> results, Run(model, feed, {.budget = kBudget}));
  const Comparison comparison = Compare(results[0], results[1]);
  return comparison.agrees ? absl::OkStatus() : absl::InternalError(comparison.detail);
}

}  // namespace

absl::Status ExactEinsumChecker::Check(const Node& einsum, const einsum::Lowering& lowering) {
  const DataType own = einsum.output()->type.element, type = IsInteger(own) ? own : DataType::kInt64;
  const auto [entry, is_new] = checked_.try_emplace({lowering.plan, type});
  absl::Status& status = entry->second;
  for (int turn = 0; is_new && turn < 2 && status.ok(); ++turn)
    status = CheckOnce(einsum, lowering, type, turn);
  if (absl::IsInvalidArgument(status)) status = absl::InternalError(status.message());
  return status;
}

}  // namespace onnxopt
