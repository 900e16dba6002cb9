#include "verify/sweeps.h"

#include <cmath>
#include <set>

#include "graph/numbers.h"
#include "graph/op_traits.h"

namespace onnxopt {
namespace {

using Kind = Edit::Kind;

constexpr size_t kMaxInputs = 6, kMaxConstants = 8, kMaxSizes = 12;
constexpr int64_t kMaxCases = 512, kManyElements = 2048;

template <typename T>
std::vector<T> AtMost(size_t count, std::vector<T> items) {
  items.resize(std::min(items.size(), count));
  return items;
}

std::vector<const Value*> EditableInputs(const Model& model, bool floats) {
  std::vector<const Value*> inputs;
  for (const Value* input : model.graph->inputs()) {
    if (IsEditable(*input) && !input->uses().empty() && IsFloat(input->type.element) == floats)
      inputs.push_back(input);
  }
  return AtMost(kMaxInputs, inputs);
}

Case WithEach(Case made, const std::vector<const Value*>& inputs, Kind kind, double amount) {
  for (const Value* input : inputs) made.edits.push_back({input, kind, amount});
  return made;
}

void AddMagnitudes(const Model& model, const Case& start, std::vector<Case>& cases) {
  const std::vector<const Value*> floats = EditableInputs(model, true);
  if (floats.empty()) return;
  for (const double scale : {16.0, 1e3, 1e-3, 1e6, 1e-6})
    cases.push_back(WithEach(start, floats, Kind::kScale, scale));
  for (const double shift : {-12.0, 12.0}) cases.push_back(WithEach(start, floats, Kind::kShift, shift));
}

// Any input may serve as a mask.
void AddMasks(const Model& model, const Case& start, std::vector<Case>& cases) {
  for (const bool floats : {false, true}) {
    for (const Value* input : EditableInputs(model, floats)) {
      cases.push_back(start.With({input, Kind::kPadLeft, 0.4}));
      cases.push_back(start.With({input, Kind::kPadRight, 0.4}));
      for (const double fill : {0, 1}) cases.push_back(start.With({input, Kind::kFill, fill}));
    }
  }
}

void AddIntegers(const Model& model, const Case& start, std::vector<Case>& cases) {
  for (const Value* input : EditableInputs(model, false)) {
    if (input->type.element == DataType::kBool) continue;
    for (const double shift : {-3, 100, 70'000}) cases.push_back(start.With({input, Kind::kShift, shift}));
  }
}

void AddSizes(const Model& model, const Case& start, const Budget& budget, std::vector<Case>& cases) {
  const std::vector<std::vector<int>> groups = AtMost(kMaxSizes, SameNamedSymbols(model));
  for (const std::vector<int>& group : groups) {
    for (const int symbol : group.size() > 1 ? AtMost(kMaxSizes, group) : std::vector<int>()) {
      for (const int64_t size : {ChosenSize(start.draw.sizes, symbol) + 2, int64_t{1}})
        cases.push_back(Resized(model, start, {symbol}, size, budget));
    }
  }
  for (const int64_t size : {1, 4, 33}) {
    for (const std::vector<int>& group : groups) cases.push_back(Resized(model, start, group, size, budget));
  }
}

struct Constants {
  std::set<double> numbers;
  std::set<std::string> strings;

  void Add(const Weight& weight) {
    const absl::StatusOr<Tensor> tensor = weight.size() <= 256 ? weight.Load() : Tensor();
    if (!tensor.ok()) return;
    if (tensor->type() == DataType::kString)
      strings.insert(tensor->values<std::string>().begin(), tensor->values<std::string>().end());
    for (const double x : ToDoubles(*tensor).value_or(std::vector<double>())) Add(x);
  }
  void Add(double x) {
    if (std::abs(x) > 1 && std::abs(x) < 1e9) numbers.insert(x);
  }
};

Constants ConstantsIn(const Model& model) {
  Constants constants;
  ForEachValue(*model.graph, [&](const Value& value) {
    if (value.constant()) constants.Add(*value.constant());
  });
  ForEachNode(*model.graph, [&](const Node& node) {
    for (const Attribute& attribute : node.attributes) {
      if (const auto* x = std::get_if<float>(&attribute.value)) constants.Add(*x);
      if (const auto* n = std::get_if<int64_t>(&attribute.value)) constants.Add(static_cast<double>(*n));
    }
  });
  return constants;
}

// This covers the thresholds of operators that have no goals.
void AddConstants(const Model& first, const Model& second, const Case& start, const Budget& budget,
                  std::vector<Case>& cases) {
  Constants ours = ConstantsIn(first), theirs = ConstantsIn(second);
  std::vector<double> unshared;
  std::ranges::set_symmetric_difference(ours.numbers, theirs.numbers, std::back_inserter(unshared));
  const std::vector<const Value*> floats = EditableInputs(first, true),
                                  integers = EditableInputs(first, false);
  for (const double x : unshared.size() <= kMaxConstants ? unshared : std::vector<double>()) {
    for (const double shift : {x, -x}) cases.push_back(WithEach(start, floats, Kind::kShift, shift));
    if (x != std::floor(x)) continue;
    for (const Value* input : integers) cases.push_back(start.With({input, Kind::kFill, x}));
    if (x <= 8) continue;
    for (const std::vector<int>& group : AtMost(kMaxSizes, SameNamedSymbols(first)))
      cases.push_back(Resized(first, start, group, static_cast<int64_t>(x) + 2, budget));
  }
  ours.strings.merge(theirs.strings);
  for (const Value* input : first.graph->inputs()) {
    if (input->type.element != DataType::kString) continue;
    for (const std::string& text : ours.strings)
      cases.push_back(start.With({.input = input, .kind = Kind::kFillString, .text = text}));
  }
}

// Only where a model asks whether an input holds them: sums and products need not keep them.
void AddNonFinite(const Model& first, const Model& second, const Case& start, std::vector<Case>& cases) {
  const auto is_tested = [](const Value* input) {
    return std::ranges::any_of(input->uses(),
                               [](const Use& use) { return IsOneOf(*use.node, {"IsNaN", "IsInf"}); });
  };
  for (const Value* input : EditableInputs(first, true)) {
    const auto other = std::ranges::find(second.graph->inputs(), input->name, &Value::name);
    if (!is_tested(input) && (other == second.graph->inputs().end() || !is_tested(*other))) continue;
    for (const double x : {NAN, INFINITY, -INFINITY}) cases.push_back(start.With({input, Kind::kFirst, x}));
  }
}

int64_t ElementsOf(const Value& input, const Case& made) {
  return input.type.shape ? Evaluate(Product(*input.type.shape), made.draw.sizes).value_or(1) : 1;
}

// With its first dynamic size grown, which is often the batch and so costs least.
Case Enlarged(const Model& model, const Case& start, const Budget& budget, const Value& input,
              int64_t elements) {
  const int64_t now = std::max<int64_t>(ElementsOf(input, start), 1);
  for (const std::vector<int>& group : SameNamedSymbols(model)) {
    const int64_t size = ChosenSize(start.draw.sizes, group[0]);
    Case larger = Resized(model, start, group, std::max(size, elements * size / now), budget);
    if (ElementsOf(input, larger) > now) return larger;
  }
  return start;
}

}  // namespace

std::vector<Case> Variations(const Model& first, const Model& second, const Case& start,
                             const Budget& budget) {
  std::vector<Case> cases;
  AddMagnitudes(first, start, cases);
  AddMasks(first, start, cases);
  AddSizes(first, start, budget, cases);
  AddIntegers(first, start, cases);
  AddNonFinite(first, second, start, cases);
  AddConstants(first, second, start, budget, cases);
  return cases;
}

std::vector<Case> CountingCases(const Model& model, const Case& start, const Budget& budget,
                                const Value& input, int64_t count) {
  std::vector<Case> cases;
  // The model may refuse the larger size, so a few cases keep the one that is known to work.
  const Case larger = Enlarged(model, start, budget, input, std::min(count, kManyElements));
  for (const Case* base : {&larger, &start}) {
    const int64_t stride = std::max<int64_t>(ElementsOf(input, *base), 1);
    const int64_t most = base == &start && larger.draw.sizes != start.draw.sizes ? 16 : kMaxCases;
    for (int64_t first = 0; first < std::min(count, most * stride); first += stride)
      cases.push_back(base->With({&input, Kind::kCount, static_cast<double>(first), count}));
  }
  return cases;
}

std::vector<Case> FreshDraws(const Model& model, const Case& start, const Budget& budget) {
  if (model.graph->inputs().empty()) return {};
  std::vector<Case> cases(kMaxCases / 4,
                          Enlarged(model, start, budget, *model.graph->inputs()[0], kManyElements));
  int number = start.draw.number;
  for (Case& made : cases) made.draw.number = number += 2;
  return cases;
}

std::vector<Case> CountingSizes(const Model& model, const Case& start, const Budget& budget) {
  std::vector<Case> cases;
  const std::vector<std::vector<int>> groups = AtMost(4, SameNamedSymbols(model));
  for (int64_t size = 2; !groups.empty() && std::ssize(cases) < kMaxCases; ++size) {
    for (const std::vector<int>& group : groups) cases.push_back(Resized(model, start, group, size, budget));
  }
  return cases;
}

}  // namespace onnxopt
