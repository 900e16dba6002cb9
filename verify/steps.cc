#include "verify/steps.h"

#include <cmath>

#include "graph/numbers.h"
#include "graph/op_traits.h"

namespace onnxopt {
namespace {

// Whether the sum is the same in any order: its terms are whole numbers, and too small to be rounded.
bool SumsWholeNumbers(const Node& node, std::span<const Datum> inputs, const Datum& output) {
  // The bound below holds for these alone.
  const bool sums_one_tensor = HasTrait(node, kSums) && std::ranges::count_if(inputs, IsWideFloat) == 1;
  if (!HasTrait(node, kKeepsWhole) || !(sums_one_tensor || node.Is("MatMul"))) return false;
  constexpr int64_t kMaxElements = 1 << 16;
  double bound = 1, terms = 1;
  for (const Datum& input : inputs) {
    if (!IsWideFloat(input)) continue;
    if (input.tensor()->size() > kMaxElements) return false;
    double largest = 0;
    for (const double x : ToDoubles(*input.tensor()).value_or(std::vector<double>())) {
      if (x != std::floor(x)) return false;
      largest = std::max(largest, std::abs(x));
    }
    bound *= largest;
    terms = std::max(terms, static_cast<double>(input.tensor()->size()));
  }
  return bound * terms * EpsilonOf(output.tensor()->type()) < 1;
}

}  // namespace

bool IsWideFloat(const Datum& datum) {
  return datum.tensor() && IsFloat(datum.tensor()->type()) && BitsOf(datum.tensor()->type()) >= 16;
}

bool IsRounding(const Node& node) {
  if (node.Is("Cast")) return !IsFloat(static_cast<DataType>(node.attributes.Int("to")));
  return HasTrait(node, kRoundsToWhole);
}

bool IsDiscontinuous(const Node& node, std::span<const Datum> inputs, std::span<const Datum> outputs) {
  if (std::ranges::none_of(inputs, IsWideFloat)) return false;
  if (HasTrait(node, kCasts)) return !IsWideFloat(outputs[0]);
  if (node.Is("MaxPool")) return node.output(1) != nullptr;
  return HasTrait(node, kSteps);
}

Exactness::Grade Exactness::GradeOf(const Value* value) const {
  if (!value) return Grade::kExact;
  if (const auto found = grades_.find(value); found != grades_.end()) return found->second;
  // What a loop carries may have come by any way.
  const bool carried = value->is_input() && value->graph()->owner() && !IsInteger(value->type.element);
  return carried ? Grade::kRounded : Grade::kExact;
}

Exactness::Grade Exactness::GradeOf(const Node& node, std::span<const Datum> inputs,
                                    std::span<const Datum> outputs) const {
  if (outputs.empty() || !outputs[0].tensor() || !node.subgraphs().empty()) return Grade::kRounded;
  // Every run takes the same side of a step.
  if (!IsFloat(outputs[0].tensor()->type()) || IsRounding(node)) return Grade::kExact;
  Grade worst = Grade::kExact;
  for (const Value* input : node.inputs()) worst = std::max(worst, GradeOf(input));
  if (OnlyMovesElements(node) || HasTrait(node, kRoundsOnce)) return worst;
  return worst == Grade::kExact && SumsWholeNumbers(node, inputs, outputs[0]) ? Grade::kSummed
                                                                              : Grade::kRounded;
}

void Exactness::AfterNode(const Node& node, std::span<const Datum> inputs, std::span<const Datum> outputs) {
  const Grade grade = GradeOf(node, inputs, outputs);
  for (const Value* output : node.outputs()) {
    if (output) grades_[output] = grade;
  }
}

}  // namespace onnxopt
