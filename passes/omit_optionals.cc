// h = ConstantOfShape(...)  y = LSTM(x, w, r, b, , h, h)  ->  y = LSTM(x, w, r, b)
// An optional input that holds only zeros goes, where leaving it out means zeros. So do the last optional
// outputs, where nothing reads them. MaxPool keeps its indices: without them, ONNX Runtime takes a kernel
// that treats NaN and padding differently.
#include "passes/algebra/matching.h"
#include "passes/pass.h"

namespace onnxopt {
namespace {

std::vector<size_t> InputsThatDefaultToZero(const Node& node) {
  if (IsOneOf(node, {"Conv", "ConvTranspose"})) return {2};
  if (IsOneOf(node, {"LSTM", "GRU", "RNN"})) return {3, 5, 6, 7};  // biases, first states and peepholes
  return {};
}

Outcome Omit(Node& node, Patch& patch, Session&) {
  std::vector<Value*> inputs = algebra::InputsOf(node);
  for (const size_t index : InputsThatDefaultToZero(node)) {
    if (algebra::UniformElement(node.input(index)) == 0) inputs[index] = nullptr;
  }
  size_t outputs = node.outputs().size();
  while (outputs > 1 && (!node.output(outputs - 1) || node.output(outputs - 1)->uses().empty())) --outputs;
  if (std::ranges::equal(inputs, node.inputs()) && outputs == node.outputs().size()) {
    return Decline("no optional input is all zeros, and the last output is read");
  }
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
  return kRewritten;
}

}  // namespace

Pass OmitOptionals() {
  return {.name = "omit-optionals",
          .summary = "Leaves out optional inputs that are all zeros, and optional outputs that nothing reads",
          .ops = {"Conv", "ConvTranspose", "LSTM", "GRU", "RNN", "LayerNormalization", "Unique"},
          .rule = Omit};
}

}  // namespace onnxopt
