#include "passes/shapes/size_builder.h"

#include "graph/op_traits.h"
#include "patterns/pattern.h"

namespace onnxopt {
namespace {

constexpr int kNodeCost = 4;
// Breaks ties: a Concat that no other is built on may yet die.
constexpr int kNestingCost = 1;
constexpr int kFirstOpsetWithShapeRange = 15;

Type ScalarType(const Dim& element) { return {DataType::kInt64, Shape(), Shape{element}}; }
Type VectorType(std::span<const Dim> elements) {
  return {DataType::kInt64, Shape{std::ssize(elements)}, Shape(elements.begin(), elements.end())};
}

}  // namespace

void SizeBuilder::Consider(Plan& best, Plan other) {
  if (other.cost < best.cost) best = std::move(other);
}

Value* SizeBuilder::Find(const Type& type) const {
  Value* value = existing_.Find(type);
  return value ? value : drafted_.Find(type);
}

SizeIndex::Place SizeBuilder::FindElements(std::span<const Dim> run) const {
  const SizeIndex::Place place = existing_.FindElements(run);
  return place.value ? place : drafted_.FindElements(run);
}

Value* SizeBuilder::Remember(Value* value) {
  drafted_.AddContents(*value);
  return value;
}

int SizeBuilder::CostOfKeeping(const Value& known) const {
  if (known.uses().size() == 1 && known.uses()[0].node == &patch_.root()) return kNodeCost;
  return known.producer() && known.producer()->Is("Concat") ? kNestingCost : 0;
}

SizeBuilder::Plan SizeBuilder::Step(std::string op, std::vector<Plan> inputs, Attributes attributes) {
  int cost = kNodeCost;
  for (const Plan& input : inputs) cost += input.cost;
  if (cost >= kImpossible) return {};
  return {cost, [this, op = std::move(op), inputs = std::move(inputs), attributes = std::move(attributes)] {
            std::vector<Value*> values;
            for (const Plan& input : inputs) values.push_back(input.make());
            return Remember(patch_.Op(op, values, attributes));
          }};
}

SizeBuilder::Plan SizeBuilder::Constant(Tensor tensor) {
  return {0, [this, tensor = std::move(tensor)] { return patch_.Constant(tensor); }};
}

// Several pieces of one plan may want it, so it is looked for again when it is made.
SizeBuilder::Plan SizeBuilder::WholeShape(Value* tensor) {
  return {kNodeCost, [this, tensor] {
            Value* known = Find(VectorType(*tensor->type.shape));
            return known ? known : Remember(patch_.Op("Shape", {tensor}));
          }};
}

SizeBuilder::Plan SizeBuilder::ReadScalar(const Dim& element) {
  if (element.is_constant()) return Constant(Tensor::Scalar(*element.constant()));
  if (Value* known = Find(ScalarType(element))) return {0, [known] { return known; }};
  if (const auto [vector, offset] = FindElements({&element, 1}); vector)
    return Step("Gather", {{0, [vector] { return vector; }}, Constant(Tensor::Scalar(offset))});
  const auto [tensor, axis] = existing_.FindAxes({&element, 1});
  return tensor ? Step("Gather", {WholeShape(tensor), Constant(Tensor::Scalar(axis))}) : Plan();
}

SizeBuilder::Plan SizeBuilder::ReadRun(std::span<const Dim> run) {
  if (const std::optional<Ints> constants = ConstantsOf(run)) return Constant(Tensor::Vector(*constants));
  if (Value* known = Find(VectorType(run))) return {CostOfKeeping(*known), [known] { return known; }};
  const int64_t length = std::ssize(run);
  const auto cut = [&](const Plan& whole, int64_t offset) -> Plan {
    return {whole.cost + kNodeCost, [this, whole, offset, length] {
              return Remember(patch_.Slice(whole.make(), {offset}, {offset + length}, {0}));
            }};
  };
  Plan best;
  if (const auto [tensor, axis] = existing_.FindAxes(run); tensor) {
    if (length == tensor->rank() || patch_.opset() >= kFirstOpsetWithShapeRange) {
      return {kNodeCost,
              [this, tensor, axis, length] { return Remember(patch_.Sizes(tensor, axis, axis + length)); }};
    }
    best = cut(WholeShape(tensor), axis);
  }
  if (const auto [vector, offset] = FindElements(run); vector)
    Consider(best, cut({0, [vector] { return vector; }}, offset));
  return best;
}

// One operand of rank 1 is enough to give the result that rank.
SizeBuilder::Plan SizeBuilder::Combine(const std::string& op, const Dim& a, const Dim& b, int rank,
                                       const Attributes& attributes) {
  Plan best = Step(op, {Read(a, rank), Read(b, rank)}, attributes);
  if (rank == 1) {
    Consider(best, Step(op, {Read(a, 0), Read(b, 1)}, attributes));
    Consider(best, Step(op, {Read(a, 1), Read(b, 0)}, attributes));
  }
  return best;
}

SizeBuilder::Plan SizeBuilder::Compute(const Dim& element, int rank) {
  Plan best;
  if (element.symbol()) return best;
  const int64_t offset = element.Evaluate([](const Symbol&) { return 0; }).value_or(0);
  if (offset != 0) best = Combine("Add", element - offset, offset, rank);
  for (const Symbol* symbol : element.symbols()) {
    const Dim size(*symbol);
    if (const std::optional<Dim> factor = ExactDiv(element, size))
      Consider(best, Combine("Mul", size, *factor, rank));
    Consider(best, Combine("Add", size, element - size, rank));
  }
  // The graph's own formula for the scalar serves for the vector too.
  const Value* scalar = rank == 1 ? existing_.Find(ScalarType(element)) : nullptr;
  const Node* formula = scalar ? scalar->producer() : nullptr;
  if (formula && IsElementwise(*formula) && !formula->Is("Clip") && formula->inputs().size() == 2) {
    const std::optional<Shape>&a = formula->input(0)->type.contents, &b = formula->input(1)->type.contents;
    if (a && b) Consider(best, Combine(formula->op, (*a)[0], (*b)[0], rank, formula->attributes));
  }
  return best;
}

SizeBuilder::Plan SizeBuilder::Piece(std::span<const Dim> run) {
  Plan best = ReadRun(run);
  if (run.size() != 1 || best.cost <= kNodeCost) return best;
  Consider(best, Compute(run[0], 1));
  if (Value* scalar = Find(ScalarType(run[0])))
    Consider(best, {kNodeCost, [this, scalar] { return Remember(patch_.Unsqueeze(scalar, {0})); }});
  return best;
}

// One Gather, where a single vector holds all the elements.
SizeBuilder::Plan SizeBuilder::Picked(std::span<const Dim> elements) {
  const auto dynamic = std::ranges::find_if_not(elements, &Dim::is_constant);
  Value* vector = FindElements({&*dynamic, 1}).value;
  if (!vector) return {};
  const Shape& held = *vector->type.contents;
  Ints indices;
  for (const Dim& element : elements) indices.push_back(std::ranges::find(held, element) - held.begin());
  if (std::ranges::count(indices, std::ssize(held)) > 0) return {};
  return Step("Gather", {{kNestingCost, [vector] { return vector; }}, Constant(Tensor::Vector(indices))});
}

// The cheapest way to cut the elements into pieces, and of those the one with the fewest.
SizeBuilder::Plan SizeBuilder::Joined(std::span<const Dim> elements) {
  struct Prefix {
    int cost = kImpossible;
    size_t piece_count = 0, last_start = 0;
    Plan last;
  };
  std::vector<Prefix> prefixes(elements.size() + 1);
  prefixes[0].cost = 0;
  for (size_t start = 0; start < elements.size(); ++start) {
    for (size_t end = start + 1; prefixes[start].cost < kImpossible && end <= elements.size(); ++end) {
      Plan piece = Piece(elements.subspan(start, end - start));
      if (piece.cost >= kImpossible) break;
      const int cost = prefixes[start].cost + piece.cost;
      const size_t count = prefixes[start].piece_count + 1;
      if (std::pair(cost, count) < std::pair(prefixes[end].cost, prefixes[end].piece_count))
        prefixes[end] = {cost, count, start, std::move(piece)};
    }
  }
  if (prefixes.back().cost >= kImpossible) return {};
  std::vector<Plan> pieces;
  for (size_t end = elements.size(); end > 0; end = prefixes[end].last_start) {
    const std::span<const Dim> run =
        elements.subspan(prefixes[end].last_start, end - prefixes[end].last_start);
    // A piece that occurs twice is made once.
    pieces.insert(pieces.begin(),
                  {prefixes[end].last.cost, [this, type = VectorType(run), plan = prefixes[end].last] {
                     Value* made = drafted_.Find(type);
                     return made ? made : plan.make();
                   }});
  }
  return pieces.size() == 1 ? pieces[0] : Step("Concat", std::move(pieces), {{"axis", int64_t{0}}});
}

Value* SizeBuilder::BuildVector(std::span<const Dim> elements) {
  Plan best = Piece(elements);
  if (best.cost > kNodeCost && elements.size() > 1 && elements.size() <= SizeIndex::kMaxLength) {
    Consider(best, Joined(elements));
    Consider(best, Picked(elements));
  }
  return best.make ? best.make() : nullptr;
}

Value* SizeBuilder::Build(const Type& type) {
  if (Value* known = Find(type)) return known;
  if (type.element != DataType::kInt64 || type.shape->size() > 1) return nullptr;
  if (type.shape->size() == 1) return BuildVector(*type.contents);
  Plan best = ReadScalar(type.contents->front());
  if (best.cost > kNodeCost) Consider(best, Compute(type.contents->front(), 0));
  return best.make ? best.make() : nullptr;
}

}  // namespace onnxopt
