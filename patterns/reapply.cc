#include "patterns/reapply.h"

#include <algorithm>

namespace onnxopt {

Node* Reapply(Builder& builder, const Node& node, const std::vector<Value*>& inputs,
              const Attributes& changes) {
  Operation operation = node;
  operation.name.clear();
  for (const Attribute& change : changes) operation.attributes.Set(change);
  return builder.AddNode(std::move(operation), inputs, node.outputs().size());
}

Value* ReapplyTo(Builder& builder, const Node& node, Value* x) {
  std::vector<Value*> inputs = InputsOf(node);
  inputs[0] = x;
  return Reapply(builder, node, inputs)->output();
}

Value* ReapplyReduction(Builder& builder, const Node& reduction, Value* x, Ints axes, bool keep_axes) {
  std::ranges::sort(axes);
  const Attribute keep{"keepdims", int64_t{keep_axes}};
  if (reduction.input(1)) return Reapply(builder, reduction, {x, builder.Vector(axes)}, {keep})->output();
  return Reapply(builder, reduction, {x}, {keep, {"axes", axes}})->output();
}

}  // namespace onnxopt
