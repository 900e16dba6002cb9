#include "tests/random_graphs/draft.h"

#include <cmath>

#include "graph/inference/inference.h"
#include "graph/io/schema.h"
#include "graph/numbers.h"
#include "tests/random_graphs/recipes.h"

namespace onnxopt::random_graphs {
namespace {

constexpr int kMaxRank = 5;
constexpr int64_t kMaxElements = 1500, kTypicalSize = 4;
constexpr int kTriesPerStep = 12;

bool IsSmall(const Shape& shape) {
  int64_t count = 1;
  for (const Dim& size : shape) {
    const int64_t typical = size.Evaluate([](const Symbol&) { return kTypicalSize; }).value_or(kTypicalSize);
    count *= std::clamp<int64_t>(typical, 1, kMaxElements + 1);
    if (count > kMaxElements) return false;
  }
  return shape.size() <= kMaxRank;
}

Recipe AnyRecipe(Dice& dice) {
  static const std::vector<Recipe> kTickets = [] {
    std::vector<Recipe> tickets;
    for (const auto family : {ElementwiseRecipes, LayoutRecipes, SizeRecipes, ProductRecipes, LinearRecipes,
                              WastefulRecipes, SpelledOutRecipes, NestingRecipes}) {
      for (const auto& [recipe, odds] : family()) tickets.insert(tickets.end(), odds, recipe);
    }
    return tickets;
  }();
  return dice.OneOf(kTickets);
}

}  // namespace

const Shape& ShapeOf(const Value* value) {
  if (!value->type.shape) throw Rejected();
  return *value->type.shape;
}

int64_t StaticSize(const Value* value, int64_t axis) {
  Require(axis >= -value->rank() && axis < value->rank());
  const int64_t size = ShapeOf(value)[axis < 0 ? axis + value->rank() : axis].constant().value_or(0);
  Require(size > 0);
  return size;
}

Draft Draft::Nested(Graph& graph, Kind kind) const {
  Draft nested(workshop_, graph);
  nested.depth_ = depth_ + 1;
  nested.in_function_ = in_function_ || kind == Kind::kFunction;
  if (kind == Kind::kSubgraph) std::tie(nested.pool_, nested.weights_) = std::tie(pool_, weights_);
  return nested;
}

Value* Draft::Grow(Value* start, int64_t steps) {
  for (; steps > 0; --steps) Step(start);
  return start;
}

void Draft::Step(Value*& last) {
  const size_t nodes_before = graph_.nodes().size(), pool_before = pool_.size();
  for (int attempt = 0; attempt < kTriesPerStep; ++attempt) {
    try {
      Value* x = dice.Chance(0.8) ? last : dice.OneOf(pool_);
      Value* result = AnyRecipe(dice)(*this, x);
      Require(result->rank() >= 0);
      for (auto node = std::next(graph_.nodes().begin(), nodes_before); node != graph_.nodes().end();
           ++node) {
        if (node->output()->rank() >= 0 && node->output()->type.is_tensor() && dice.Chance(0.06))
          Offer(node->output());
      }
      last = Offer(result);
      return;
    } catch (const Rejected&) {
      pool_.resize(pool_before);
      while (graph_.nodes().size() > nodes_before) graph_.Erase(&graph_.nodes().back());
    }
  }
}

Node* Draft::Start(Operation operation, const Values& inputs) {
  if (operation.domain.empty()) {
    operation.opset = opset();
    Require(SinceVersion(operation) > 0);
  }
  return graph_.AddNode(std::move(operation), inputs);
}

Values Draft::Finish(Node* node, size_t output_count) {
  Values outputs;
  while (outputs.size() < output_count) outputs.push_back(node->AddOutput(NewName("t")));
  Require(InferNode(*node, workshop_.model).ok());
  for (const Value* output : outputs)
    Require(ElementOf(output) != DataType::kUndefined && IsSmall(output->type.shape.value_or(Shape())));
  return outputs;
}

Values Draft::Outputs(std::string op, const Values& inputs, Attributes attributes, size_t count) {
  return Finish(Start({.op = std::move(op), .attributes = std::move(attributes)}, inputs), count);
}

Value* Draft::Op(std::string op, const Values& inputs, Attributes attributes) {
  return Outputs(std::move(op), inputs, std::move(attributes), 1)[0];
}

Value* Draft::InAnyOrder(std::string op, Value* a, Value* b) {
  return Op(std::move(op), dice.Chance(0.7) ? Values{a, b} : Values{b, a});
}

Value* Draft::Constant(const Tensor& tensor) {
  if (in_function_ || dice.Chance(0.1)) return Op("Constant", {}, {{"value", Weight(tensor)}});
  Value* value = graph_.AddInitializer(NewName("c"), tensor);
  value->type = TypeOf(*value->weight);
  return value;
}

Value* Draft::Filled(DataType type, const Ints& shape, double number) {
  return Constant(FromDoubles(type, shape, std::vector(ElementCount(shape), number)).value());
}

Value* Draft::Weights(DataType type, const Ints& shape, double low, double high) {
  Require(IsSmall(DimsOf(shape)));
  const bool ordinary = low == -1 && high == 1;
  for (Value* earlier : weights_) {
    if (ordinary && ElementOf(earlier) == type && ShapeOf(earlier) == DimsOf(shape) && dice.Chance(0.3))
      return earlier;
  }
  std::vector<double> numbers(ElementCount(shape));
  for (double& number : numbers) {
    number = dice.Uniform(low, high);
    if (!IsFloat(type)) number = type == DataType::kBool ? number > 0 : std::round(3 * std::abs(number));
  }
  const Tensor tensor = FromDoubles(type, shape, numbers).value();
  const bool overridable = ordinary && !in_function_ && dice.Chance(0.03);
  Value* value = overridable ? Input(type, DimsOf(shape)) : Constant(tensor);
  if (overridable) value->weight = tensor;
  if (ordinary && !value->producer()) weights_.push_back(value);
  return value;
}

Dim Draft::AnySize() {
  if (!workshop_.dynamic_sizes.empty() && dice.Chance(0.4)) return dice.OneOf(workshop_.dynamic_sizes);
  return dice.OneOf({1, 1, 2, 2, 3, 3, 4, 4, 6});
}

Shape Draft::AnyShape(int64_t rank) {
  Shape shape;
  while (std::ssize(shape) < rank) shape.push_back(AnySize());
  return shape;
}

Value* Draft::Input(DataType type, const Shape& shape) {
  Require(!in_function_ && IsSmall(shape));
  for (const Dim& size : shape)
    Require(size.is_constant() || std::ranges::count(workshop_.dynamic_sizes, size));
  Value* input = workshop_.model.graph->AddInput(NewName("x"));
  input->type = {.element = type, .shape = shape};
  input->declared = DeclarationOf(input->type);
  return input;
}

Value* Draft::Operand(DataType type, const Shape& shape) {
  Values fitting = pool_;
  std::erase_if(fitting,
                [&](Value* value) { return ElementOf(value) != type || value->type.shape != shape; });
  if (!fitting.empty() && dice.Coin()) return dice.OneOf(fitting);
  const std::optional<Ints> sizes = ConstantsOf(shape);
  return sizes && dice.Chance(0.7) ? Weights(type, *sizes) : Input(type, shape);
}

Value* Draft::Partner(DataType type, Shape shape) {
  if (dice.Coin()) shape.erase(shape.begin(), shape.begin() + dice.Integer(0, std::ssize(shape)));
  const bool whole = dice.Chance(0.4);
  for (Dim& size : shape) {
    if (!whole && dice.Chance(size.is_constant() ? 0.4 : 0.8)) size = 1;
    // Against another dynamic size this runs only where the two are equal, or one is 1.
    if (dice.Chance(0.02) && (size == 1 || !size.is_constant())) size = AnySize();
  }
  if (dice.Chance(0.05)) shape.insert(shape.begin(), 1);
  return Operand(type, shape);
}

Value* Draft::FloatOfRank(Value* x, int64_t rank) {
  return IsFloat(ElementOf(x)) && x->rank() == rank ? x : Input(workshop_.float_type, AnyShape(rank));
}

}  // namespace onnxopt::random_graphs
