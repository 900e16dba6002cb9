#include "graph/builder.h"

#include "graph/inference/inference.h"

namespace onnxopt {

Value* Builder::Constant(Weight weight) {
  Value* value = graph_.AddInitializer("", std::move(weight));
  value->type = TypeOf(*value->weight);
  return value;
}

Node* Builder::AddNode(Operation operation, std::span<Value* const> inputs, size_t output_count) {
  Node* node = graph_.AddNode(std::move(operation), inputs);
  for (size_t i = 0; i < output_count; ++i) node->AddOutput();
  status_.Update(InferNode(*node, model_));
  return node;
}

Value* Builder::Op(std::string op, const std::vector<Value*>& inputs, Attributes attributes) {
  return AddNode({.op = std::move(op), .opset = opset(), .attributes = std::move(attributes)}, inputs, 1)
      ->output();
}

Value* Builder::Cast(Value* x, DataType type) {
  return x->type.element == type ? x : Op("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
}

Value* Builder::Transpose(Value* x, const Ints& perm) {
  return std::ranges::is_sorted(perm) ? x : Op("Transpose", {x}, {{"perm", perm}});
}

Value* Builder::ReduceSum(Value* x, const Ints& axes, bool keep_axes) {
  return WithAxes("ReduceSum", x, axes, 13, {{"keepdims", int64_t{keep_axes}}});
}

Value* Builder::Concat(const std::vector<Value*>& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : Op("Concat", parts, {{"axis", axis}});
}

Value* Builder::Slice(Value* x, const Ints& starts, const Ints& ends, const Ints& axes, const Ints& steps) {
  if (opset() < 10) return Op("Slice", {x}, {{"starts", starts}, {"ends", ends}, {"axes", axes}});
  std::vector<Value*> inputs = {x, Vector(starts), Vector(ends), Vector(axes)};
  if (std::ranges::count(steps, 1) != std::ssize(steps)) inputs.push_back(Vector(steps));
  return Op("Slice", inputs);
}

Value* Builder::Pad(Value* x, const Ints& pads) {
  return opset() < 11 ? Op("Pad", {x}, {{"pads", pads}}) : Op("Pad", {x, Vector(pads)});
}

Node* Builder::Split(Value* x, const Ints& sizes, int64_t axis) {
  Operation split{.op = "Split", .opset = opset(), .attributes = {{"axis", axis}}};
  std::vector<Value*> inputs = {x};
  if (opset() >= 13) {
    inputs.push_back(Vector(sizes));
  } else {
    split.attributes.Set("split", sizes);
  }
  return AddNode(std::move(split), inputs, sizes.size());
}

Value* Builder::Sizes(Value* x, int64_t first, int64_t last) {
  if (first == 0 && last == x->rank()) return Op("Shape", {x});
  if (opset() >= 15) return Op("Shape", {x}, {{"start", first}, {"end", last}});
  return Slice(Op("Shape", {x}), {first}, {last}, {0});
}

Value* Builder::ReshapeExactly(Value* x, Value* sizes) {
  if (opset() >= 14) return Op("Reshape", {x, sizes}, {{"allowzero", int64_t{1}}});
  // Here a 0 copies the input's size, so the input is first given a 0 wherever the target has one.
  Value *column = nullptr, *zeros = Op("Min", {sizes, Vector({1})});
  if (const int64_t rank = sizes->rank() == 1 ? (*sizes->type.shape)[0].constant().value_or(0) : 0;
      rank > 0) {
    Ints target(rank, 1);
    target[0] = -1;
    column = Vector(target);
  } else {
    // The target may have no axes, so the elements go on one more at the end.
    column = Concat(
        {Op("ConstantOfShape", {Op("Shape", {sizes})}, {{"value", Tensor::Vector({1})}}), Vector({-1})});
    zeros = Concat({zeros, Vector({1})});
  }
  return Op("Reshape", {Op("Expand", {Op("Reshape", {x, column}), zeros}), sizes});
}

Value* Builder::WithAxes(std::string op, Value* x, const Ints& axes, int input_from_opset,
                         Attributes attributes) {
  if (axes.empty()) return x;
  if (opset() >= input_from_opset) return Op(std::move(op), {x, Vector(axes)}, std::move(attributes));
  attributes.Set("axes", axes);
  return Op(std::move(op), {x}, std::move(attributes));
}

}  // namespace onnxopt
