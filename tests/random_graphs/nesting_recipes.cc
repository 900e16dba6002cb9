// If, Loop and local functions, whose bodies are random graphs themselves.
#include "tests/random_graphs/recipes.h"
#include "tests/random_graphs/spellings.h"

namespace onnxopt::random_graphs {
namespace {

using enum DataType;

constexpr int kMaxDepth = 2;

Value* AddFormal(Draft& d, Graph& graph, const Type& type) {
  Value* input = graph.AddInput(d.NewName("p"));
  input->type = {.element = type.element, .shape = type.shape};
  return input;
}

// A body's output must be its own, and serve once.
void AddResult(Draft& d, Graph& graph, Value* value) {
  if (value->graph() != &graph || !value->producer() || value->is_output()) value = d.Op("Identity", {value});
  if (graph.owner()) value->declared = Declaration{.element = ElementOf(value)};
  graph.AddOutput(value);
}

Graph& AddBody(Draft& d, Node& node, const char* attribute) {
  Graph& body = *node.AddSubgraph(attribute);
  body.name = d.NewName(attribute);
  return body;
}

// Decided by a constant, by the sizes, or only by the run.
Value* Condition(Draft& d, Value* x) {
  if (d.dice.Chance(0.2)) return d.Filled(kBool, {}, d.dice.Coin());
  if (d.dice.Coin()) return d.Input(kBool, {});
  Value* size = SizeOf(d, x, AnyAxis(d, x));
  Value* other = d.dice.Chance(0.2) ? SizeOf(d, x, AnyAxis(d, x)) : d.Vector({d.dice.Integer(0, 2)});
  return d.Op(d.dice.OneOf({"Equal", "Greater"}), {size, other});
}

Value* If(Draft& d, Value* x) {
  Require(d.depth() < kMaxDepth);
  Node* node = d.Start({.op = "If"}, {Condition(d, x)});
  const bool two_results = d.dice.Chance(0.3);
  std::optional<Shape> first;
  for (const char* attribute : {"then_branch", "else_branch"}) {
    Graph& body = AddBody(d, *node, attribute);
    Draft branch = d.Nested(body, Draft::Kind::kSubgraph);
    Value* result = branch.Grow(x, d.dice.Integer(0, 2));
    if (ElementOf(result) != ElementOf(x)) {
      Require(IsFloat(ElementOf(x)));
      result = Cast(branch, result, ElementOf(x));
    }
    // Before opset 11 the branches must agree in shape.
    Require(!first || (d.opset() >= 11 ? first->size() == ShapeOf(result).size() : first == ShapeOf(result)));
    first = ShapeOf(result);
    AddResult(branch, body, result);
    if (two_results) AddResult(branch, body, x);
  }
  return d.Offer(d.dice.OneOf(d.Finish(node, two_results ? 2 : 1)));
}

Value* Loop(Draft& d, Value* x) {
  Require(d.depth() < kMaxDepth && IsFloat(ElementOf(x)));
  Value* trips = d.dice.Chance(0.7) ? d.Filled(kInt64, {}, d.dice.OneOf({0, 1, 2, 3}))
                                    : Squeeze(d, SizeOf(d, x, AnyAxis(d, x)), {0});
  Node* node = d.Start({.op = "Loop"}, {trips, d.Filled(kBool, {}, d.dice.Chance(0.95)), x});
  Graph& body = AddBody(d, *node, "body");
  Draft trip = d.Nested(body, Draft::Kind::kSubgraph);
  Value* number = AddFormal(d, body, {.element = kInt64, .shape = Shape()});
  Value* go_on = AddFormal(d, body, {.element = kBool, .shape = Shape()});
  Value* state = trip.Offer(AddFormal(d, body, x->type));
  for (Value* formal : {number, go_on}) formal->declared = DeclarationOf(formal->type);
  state->declared = Declaration{.element = ElementOf(x)};

  Value* next = trip.Grow(trip.Op("Add", {state, Cast(trip, number, ElementOf(x))}), d.dice.Integer(0, 2));
  Value* stacked = nullptr;
  if (next->type.shape != x->type.shape || ElementOf(next) != ElementOf(x)) {
    stacked = std::exchange(next, trip.Op("Tanh", {state}));
  } else if (d.dice.Chance(0.2) && trips->constant()) {
    // A state that grows. The steps above may have counted on its size, and then the model runs for one trip
    // only.
    next = Concat(trip, {next, x}, AnyAxis(d, x));
  }
  AddResult(trip, body, go_on);
  AddResult(trip, body, next);
  if (stacked) AddResult(trip, body, stacked);
  // After no trips, the shape of a stacked output is each runtime's own choice.
  Require(!stacked || (trips->constant() && trips->type.contents != std::vector<Dim>{0} &&
                       node->input(1)->type.contents == std::vector<Dim>{1}));
  return d.Finish(node, stacked ? 2 : 1).back();
}

Value* Call(Draft& d, Value* x) {
  Require(d.depth() < kMaxDepth);
  Model& model = d.workshop().model;
  const auto function = std::make_shared<Function>();
  function->domain = "local";
  function->name = d.NewName("f");
  function->opsets = model.opsets;
  Values arguments = {x, d.dice.OneOf(d.pool())};
  Draft body = d.Nested(function->body, Draft::Kind::kFunction);
  for (const Value* argument : arguments) body.Offer(AddFormal(d, function->body, argument->type));
  AddResult(body, function->body, body.Grow(body.pool()[0], d.dice.Integer(1, 2)));
  model.functions.Add(function);
  const auto call = [&] {
    return d.Finish(d.Start({.op = function->name, .domain = "local", .opset = 1}, arguments), 1)[0];
  };
  if (d.dice.Chance(0.4)) {
    d.Offer(call());
    arguments[0] = d.Operand(ElementOf(x), ShapeOf(x));
  }
  return call();
}

}  // namespace

Recipes NestingRecipes() { return {{If, 5}, {Loop, 2}, {Call, 2}}; }

}  // namespace onnxopt::random_graphs
