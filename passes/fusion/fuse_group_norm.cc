// t = Reshape(x, [0, groups, -1])  n = InstanceNormalization(t, a, b)  y = Reshape(n, Shape(x))
//   ->  y = GroupNormalization(x, a, b), with a and b repeated for each channel of a group
// fold-into-weights then takes in the gain and the bias that follow.
// ONNX Runtime has no kernel for it and runs its definition, which is slower. So the pass runs on request
// only.
#include "passes/fusion/match.h"
#include "passes/pass.h"

namespace onnxopt {
namespace {

// Before it, the operator's gain and bias had a number for each group.
constexpr int kGroupNormOpset = 21;

Outcome Fuse(Node& node, Patch& patch, Session&) {
  if (node.opset < kGroupNormOpset) return Decline("the opset has no GroupNormalization by channel");
  const Node* norm = PrivateProducer(node.input(0), "InstanceNormalization");
  const Node* grouping = norm ? ProducedBy(norm->input(0), "Reshape") : nullptr;
  if (!grouping) return Decline("it does not follow an InstanceNormalization of groups");
  Value* x = grouping->input(0);
  const Value* grouped = grouping->output();
  if (x->rank() < 3 || grouped->rank() < 3 || x->type.shape != node.output()->type.shape ||
      x->type.shape->front() != grouped->type.shape->front() || !match::IsFloatOrHalf(x)) {
    return Decline("the Reshapes do not only group the channels");
  }
  const int64_t channels = (*x->type.shape)[1].constant().value_or(0),
                groups = (*grouped->type.shape)[1].constant().value_or(0);
  if (channels == 0 || groups == 0 || channels % groups != 0) return Decline("the groups split a channel");
  if (Product(*x->type.shape).lower_bound() < 1) return Decline("ONNX Runtime's fails on an empty input");
  std::vector<Value*> inputs = {x};
  for (const int i : {1, 2}) {
    const std::optional<std::vector<double>> by_group = match::Numbers(norm->input(i));
    if (!by_group || std::ssize(*by_group) != groups) return Decline("the gain or the bias is not constant");
    std::vector<double> by_channel;
    for (const double number : *by_group) by_channel.insert(by_channel.end(), channels / groups, number);
    inputs.push_back(match::MakeConstant(patch, x->type.element, {channels}, by_channel));
  }
  patch.ReplaceRoot(
      patch.Op("GroupNormalization", inputs,
               {{"epsilon", norm->attributes.Float("epsilon", 1e-5f)}, {"num_groups", groups}}));
  return kRewritten;
}

}  // namespace

Pass FuseGroupNorm() {
  return {.name = "fuse-group-norm",
          .summary =
              "Makes a GroupNormalization of an InstanceNormalization on groups; only if --passes names it",
          .stage = Stage::kFuse,
          .on_request = true,  // the result is slower on ONNX Runtime

          .ops = {"Reshape"},
          .rule = Fuse};
}

}  // namespace onnxopt
