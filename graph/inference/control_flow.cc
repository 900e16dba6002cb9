// If, Loop and Scan: types flow into the subgraphs and back out.
#include "graph/inference/rule.h"
#include "graph/node_arguments.h"

namespace onnxopt::inference {
namespace {

using InferBody = std::function<void(Graph&)>;

// Each loop infers its body a few times, so deeply nested loops do not try to keep their sizes.
constexpr int kMaxOptimisticDepth = 4;

// What is true of a value that is either of the two.
Type Either(Context& c, const Type& a, const Type& b) {
  if (a == b) return a;
  Type either{.element = a.element == DataType::kUndefined ? b.element : a.element,
              .containers = a.containers.size() < b.containers.size() ? b.containers : a.containers};
  if (a.shape && b.shape && a.shape->size() == b.shape->size()) {
    either.shape = a.shape;
    for (size_t i = 0; i < a.shape->size(); ++i) {
      if ((*a.shape)[i] != (*b.shape)[i]) (*either.shape)[i] = c.UnknownSize();
    }
  }
  return either;
}

// A size that belongs to one trip means nothing outside it.
Type OutsideTheTrip(Context& c, Type type, const Type& invariant = {}) {
  type.contents.reset();
  for (size_t i = 0; type.shape && i < type.shape->size(); ++i) {
    Dim& dim = (*type.shape)[i];
    const bool same =
        invariant.shape && invariant.shape->size() == type.shape->size() && (*invariant.shape)[i] == dim;
    if (!dim.is_constant() && !same) dim = c.UnknownSize();
  }
  return type;
}

// Drops the types that rested on an earlier guess about a loop's state.
void Forget(Graph& body) {
  ForEachNode(body, [](const Node& node) {
    for (Value* output : node.outputs()) {
      if (output) output->type = {};
    }
    for (const Subgraph& subgraph : node.subgraphs()) {
      for (Value* input : subgraph.graph->inputs()) input->type = {};
    }
  });
}

int Depth(const Node& node) { return node.graph()->owner() ? 1 + Depth(*node.graph()->owner()) : 0; }

// Where the state stands among the node's inputs, the body's inputs and the body's outputs.
struct State {
  size_t count, node_input, body_input, body_output;
};

// Guesses that the state keeps its first shape, and widens the guess until the body confirms it.
void InferState(Context& c, Graph& body, const State& state, const InferBody& infer_body) {
  const auto carried = [&](size_t i) -> Type& { return body.inputs()[state.body_input + i]->type; };
  const auto first = [&](size_t i) -> const Type& { return c.in(static_cast<int>(state.node_input + i)); };
  for (size_t i = 0; i < state.count; ++i) {
    carried(i) = {.element = first(i).element, .containers = first(i).containers};
    if (Depth(c.node) < kMaxOptimisticDepth) carried(i).shape = first(i).shape;
  }
  constexpr int kMaxGuesses = 4;
  for (int guess = 1;; ++guess) {
    Forget(body);
    infer_body(body);
    bool confirmed = true;
    for (size_t i = 0; i < state.count; ++i) {
      std::optional<Shape>& shape = carried(i).shape;
      const std::optional<Shape>& next = body.outputs()[state.body_output + i]->type.shape;
      if (!shape) continue;
      if (!next || next->size() != shape->size() || guess > kMaxGuesses) {
        shape.reset();
        confirmed = false;
        continue;
      }
      for (size_t axis = 0; axis < shape->size(); ++axis) {
        Dim& dim = (*shape)[axis];
        const bool widened = dim != (*first(i).shape)[axis];
        if (widened || dim == (*next)[axis]) continue;
        dim = c.UnknownSize();
        confirmed = false;
      }
    }
    if (confirmed) break;
  }
  for (size_t i = 0; i < state.count && i < c.outputs.size(); ++i) {
    c.outputs[i] = OutsideTheTrip(c, carried(i), first(i));
    // An optional state may come out as the plain value.
    const Type& last = body.outputs()[state.body_output + i]->type;
    if (last.element != DataType::kUndefined) c.outputs[i].containers = last.containers;
  }
}

void InferStacked(Context& c, const Graph& body, const State& state, const Dim& trips, const Ints& axes) {
  for (size_t i = state.count; i < c.outputs.size() && state.body_output + i < body.outputs().size(); ++i) {
    Type& stacked = c.outputs[i] = OutsideTheTrip(c, body.outputs()[state.body_output + i]->type);
    if (!stacked.shape) continue;
    const size_t number = i - state.count;
    const absl::StatusOr<int> axis =
        NormalizeAxis(number < axes.size() ? axes[number] : 0, stacked.shape->size() + 1);
    stacked.shape->insert(stacked.shape->begin() + axis.value_or(0), trips);
  }
}

bool InferIf(Context& c, const InferBody& infer_body) {
  Graph *yes = c.node.subgraph("then_branch"), *no = c.node.subgraph("else_branch");
  if (!yes || !no || yes->outputs().size() != c.outputs.size() || no->outputs().size() != c.outputs.size())
    return false;
  infer_body(*yes);
  infer_body(*no);
  if (const std::optional<Ints> condition = KnownInts(c.node.input(0)); condition && condition->size() == 1) {
    yes = no = (*condition)[0] ? yes : no;
  }
  for (size_t i = 0; i < c.outputs.size(); ++i)
    c.outputs[i] = Either(c, yes->outputs()[i]->type, no->outputs()[i]->type);
  return true;
}

bool InferLoop(Context& c, Graph& body, const InferBody& infer_body) {
  const size_t inputs = c.node.inputs().size();
  if (inputs < 2 || body.inputs().size() != inputs || body.outputs().size() < inputs - 1) return false;
  // Some runtimes give these two rank 1 when the body declares it.
  for (const auto& [input, element] :
       {std::pair(body.inputs()[0], DataType::kInt64), {body.inputs()[1], DataType::kBool}}) {
    input->type = {.element = element};
    if (!input->declared || !input->declared->shape || input->declared->shape->empty())
      input->type.shape = Shape();
  }
  const State state{.count = inputs - 2, .node_input = 2, .body_input = 2, .body_output = 1};
  InferState(c, body, state, infer_body);
  InferStacked(c, body, state, c.UnknownSize(), {});
  return true;
}

bool InferScan(Context& c, Graph& body, const InferBody& infer_body) {
  const int64_t inputs = std::ssize(c.node.inputs()), scanned = c.node.attributes.Int("num_scan_inputs");
  if (c.node.opset < 9 || scanned < 1 || scanned > inputs || std::ssize(body.inputs()) != inputs ||
      std::ssize(body.outputs()) < inputs - scanned) {
    return false;
  }
  const State state{.count = static_cast<size_t>(inputs - scanned)};
  Ints axes = c.node.attributes.IntList("scan_input_axes");
  axes.resize(scanned);
  Dim trips = c.UnknownSize();
  for (int i = 0; i < scanned; ++i) {
    const Type& whole = c.in(static_cast<int>(state.count) + i);
    Type& slice = body.inputs()[state.count + i]->type = {.element = whole.element};
    const absl::StatusOr<int> axis = NormalizeAxis(axes[i], whole.shape ? whole.shape->size() : 0);
    if (!axis.ok()) continue;
    slice.shape = whole.shape;
    slice.shape->erase(slice.shape->begin() + *axis);
    trips = c.Unify(trips, (*whole.shape)[*axis]).value_or(trips);
  }
  InferState(c, body, state, infer_body);
  InferStacked(c, body, state, trips, c.node.attributes.IntList("scan_output_axes"));
  return true;
}

}  // namespace

void InferControlFlow(Context& c, const InferBody& infer_body) {
  std::ranges::fill(c.outputs, Type());
  Graph* body = c.node.subgraph("body");
  if (c.node.Is("If") && InferIf(c, infer_body)) return;
  if (c.node.Is("Loop") && body && InferLoop(c, *body, infer_body)) return;
  if (c.node.Is("Scan") && body && InferScan(c, *body, infer_body)) return;
  for (const Subgraph& subgraph : c.node.subgraphs()) {
    for (Value* input : subgraph.graph->inputs()) {
      if (input->declared)
        input->type = {.element = input->declared->element, .containers = input->declared->containers};
    }
    infer_body(*subgraph.graph);
  }
}

}  // namespace onnxopt::inference
