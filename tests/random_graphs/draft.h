// A graph that is being made up: the values that its next step may read, and the ways to add to it.
#pragma once

#include <string>
#include <vector>

#include "graph/model.h"
#include "tests/random_graphs/dice.h"

namespace onnxopt::random_graphs {

using Values = std::vector<Value*>;

// Thrown where a step turns out to be invalid or too large. The step is then taken back.
struct Rejected {};
inline void Require(bool condition) {
  if (!condition) throw Rejected();
}

// These reject what inference does not know.
const Shape& ShapeOf(const Value* value);
int64_t StaticSize(const Value* value, int64_t axis);
inline DataType ElementOf(const Value* value) { return value->type.element; }

// What all the graphs of one model share.
struct Workshop {
  Model model;
  Dice dice;
  // The named sizes that inputs may have.
  std::vector<Dim> dynamic_sizes;
  DataType float_type = DataType::kFloat;
  int next_name = 0;
};

class Draft {
 public:
  enum class Kind { kSubgraph, kFunction };
  Draft(Workshop& workshop, Graph& graph) : dice(workshop.dice), workshop_(workshop), graph_(graph) {}
  // A subgraph sees the values of the graph around it, and a function's body does not.
  Draft Nested(Graph& graph, Kind kind) const;

  Workshop& workshop() const { return workshop_; }
  int opset() const { return workshop_.model.opset(); }
  int depth() const { return depth_; }
  bool in_function() const { return in_function_; }
  std::string NewName(std::string_view stem) { return absl::StrCat(stem, workshop_.next_name++); }

  // Adds random steps, most of which continue from the one before. Returns the last result, or else `start`.
  Value* Grow(Value* start, int64_t steps);
  // The results of the steps so far, and some of the values inside them.
  const Values& pool() const { return pool_; }
  Value* Offer(Value* value) { return pool_.emplace_back(value); }

  // Nodes, with their types inferred. Start and Finish leave room to add subgraphs in between.
  Node* Start(Operation operation, const Values& inputs);
  Values Finish(Node* node, size_t output_count);
  Values Outputs(std::string op, const Values& inputs, Attributes attributes, size_t count);
  Value* Op(std::string op, const Values& inputs, Attributes attributes = {});
  Value* InAnyOrder(std::string op, Value* a, Value* b);

  // An initializer or a Constant node.
  Value* Constant(const Tensor& tensor);
  Value* Vector(const Ints& values) { return Constant(Tensor::Vector(values)); }
  Value* Filled(DataType type, const Ints& shape, double number);
  Value* Scalar(const Value* like, double number) { return Filled(ElementOf(like), {}, number); }
  // Random elements. Now and then it is an earlier weight, or an input with a default.
  Value* Weights(DataType type, const Ints& shape, double low = -1, double high = 1);

  Dim AnySize();
  Shape AnyShape(int64_t rank);
  Value* Input(DataType type, const Shape& shape);
  // An earlier value, a weight or a new input.
  Value* Operand(DataType type, const Shape& shape);
  // An operand that broadcasts with the shape, and now and then widens it.
  Value* Partner(DataType type, Shape shape);
  // x if it is a float of this rank, and otherwise a new input.
  Value* FloatOfRank(Value* x, int64_t rank);

  Dice& dice;

 private:
  void Step(Value*& last);

  Workshop& workshop_;
  Graph& graph_;
  int depth_ = 0;
  bool in_function_ = false;
  Values pool_, weights_;
};

}  // namespace onnxopt::random_graphs
