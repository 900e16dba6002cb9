// h = ConstantOfShape(...)  y = LSTM(x, w, r, b, , h, h)  ->  y = LSTM(x, w, r, b)
// An optional input that holds only zeros goes, where leaving it out means zeros. So do the last optional
// outputs, where nothing reads them.
#include "graph/op_traits.h"
#include "passes/pipeline/session.h"
#include "patterns/constants.h"
#include "patterns/reapply.h"

namespace onnxopt {
namespace {

std::vector<size_t> InputsThatDefaultToZero(const Node& node) {
  if (HasTrait(node, kConvolves) && HasTrait(node, kProduct)) return {2};
  if (HasTrait(node, kRecurrent)) return {3, 5, 6, 7};  // biases, first states and peepholes
  return {};
}

Outcome Omit(Node& node, Patch& patch, Session& session) {
  std::vector<Value*> inputs = InputsOf(node);
  for (const size_t index : InputsThatDefaultToZero(node)) {
    if (UniformElement(node.input(index)) == 0) inputs[index] = nullptr;
  }
  size_t outputs = node.outputs().size();
  while (outputs > 1 && (!node.output(outputs - 1) || node.output(outputs - 1)->uses().empty())) --outputs;
  if (std::ranges::equal(inputs, node.inputs()) && outputs == node.outputs().size()) {
    return Decline("no optional input is all zeros, and the last output is read");
  }
  if (session.options.target.is_inexact(node)) return Decline("the target would take another kernel");
  while (!inputs.back()) inputs.pop_back();
  Operation operation = node;
  operation.name.clear();
  Node* shorter = patch.draft().AddNode(std::move(operation), inputs);
  for (Value* output : node.outputs().first(outputs)) {
    if (output) {
      patch.Replace(output, shorter->AddOutput());
    } else {
      shorter->SkipOutput();
    }
  }
  if (patch.replacements().empty()) return Decline("nothing reads it");
  // It is the same operator, and does less.
  return RewrittenOn(Terms::kRequired);
}

}  // namespace

Pass OmitOptionals() {
  return {.name = "omit-optionals",
          .summary = "Leaves out optional inputs that are all zeros, and optional outputs that nothing reads",
          .ops = OperatorsAnd(kConvolves | kRecurrent, {"LayerNormalization", "MaxPool", "Unique"}),
          .rule = Omit};
}

}  // namespace onnxopt
