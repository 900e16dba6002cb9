// h = ConstantOfShape(...)  y = LSTM(x, w, r, b, , h, h)  ->  y = LSTM(x, w, r, b)
// An optional input that holds only zeros goes, where leaving it out means zeros.
#include "passes/algebra/matching.h"
#include "passes/pass.h"

namespace onnxopt {
namespace {

std::vector<size_t> InputsThatDefaultToZero(const Node& node) {
  if (IsOneOf(node, {"Conv", "ConvTranspose"})) return {2};
  return {3, 5, 6, 7};  // biases, first states and peepholes
}

Outcome Omit(Node& node, Patch& patch, Session&) {
  std::vector<Value*> inputs = algebra::InputsOf(node);
  for (const size_t index : InputsThatDefaultToZero(node)) {
    if (algebra::UniformElement(node.input(index)) == 0) inputs[index] = nullptr;
  }
  if (std::ranges::equal(inputs, node.inputs())) return Decline("no optional input is all zeros");
  while (!inputs.back()) inputs.pop_back();
  const Node* shorter = algebra::Reapply(patch, node, inputs);
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (node.output(i)) patch.Replace(node.output(i), shorter->output(i));
  }
  return kRewritten;
}

}  // namespace

Pass OmitDefaults() {
  return {.name = "omit-defaults",
          .summary = "Leaves out biases and first states that are all zeros",
          .ops = {"Conv", "ConvTranspose", "LSTM", "GRU", "RNN"},
          .rule = Omit};
}

}  // namespace onnxopt
