#include "passes/layout/reorder.h"

#include <algorithm>

#include "graph/axis_map.h"
#include "graph/node_arguments.h"
#include "graph/op_traits.h"
#include "patterns/axes.h"
#include "patterns/permutations.h"
#include "patterns/reapply.h"

namespace onnxopt {
namespace {

// Before it, Softmax works on all axes from `axis` on.
constexpr int kFirstOpsetWithOneSoftmaxAxis = 13;

// Whether an argument names the axes that it works along, in a form that ReapplyInOrder knows.
bool CanBeToldItsAxes(const Node& node) {
  if (HasTrait(node, kSoftmax)) return node.opset >= kFirstOpsetWithOneSoftmaxAxis;
  if (HasTrait(node, kReduces)) return ReducedAxes(node).has_value();
  return HasTrait(node, kTakesAxis) || node.Is("Slice") || (node.Is("Pad") && !node.input(3));
}

Node* ReapplySlice(Builder& builder, const Node& slice, std::vector<Value*> inputs, const Ints& new_axis) {
  const std::optional<std::vector<SliceRange>> ranges = SliceRangesOf(slice);
  Ints axes;
  for (const SliceRange& range : *ranges) axes.push_back(new_axis[range.axis]);
  if (!slice.input(1)) return Reapply(builder, slice, inputs, {{"axes", axes}});
  inputs.resize(std::max<size_t>(inputs.size(), 4));
  inputs[3] = builder.Cast(builder.Vector(axes), slice.input(1)->type.element);
  return Reapply(builder, slice, inputs);
}

Node* ReapplyPad(Builder& builder, const Node& pad, std::vector<Value*> inputs, const Ints& order) {
  const Ints old_pads = *IntsArgument(pad, "pads", 1);
  Ints pads;
  for (const size_t side : {size_t{0}, order.size()}) {
    for (const int64_t axis : order) pads.push_back(old_pads[side + axis]);
  }
  if (!pad.input(1)) return Reapply(builder, pad, inputs, {{"pads", pads}});
  inputs[1] = builder.Vector(pads);
  return Reapply(builder, pad, inputs);
}

}  // namespace

size_t CountDataInputs(const Node& node) {
  if (!node.output() || node.output()->rank() < 2 || !node.input(0) ||
      !(IsElementwise(node) || CanBeToldItsAxes(node)))
    return 0;
  const int rank = node.output()->rank();
  const std::optional<AxisMap> map = AxisMapOf(node);
  if (!map || std::ranges::count(node.outputs(), nullptr) > 0) return 0;
  // Data has the last of the output's labels. Only an element-wise operator may broadcast the others.
  const Ints labels = FirstAxes(rank);
  const auto is_data = [&](const std::optional<Ints>& input) {
    return input && (input == labels || (IsElementwise(node) && std::ssize(*input) < rank));
  };
  return std::ranges::find_if_not(map->inputs, is_data) - map->inputs.begin();
}

Node* ReapplyInOrder(Builder& builder, const Node& node, std::vector<Value*> data, const Ints& order) {
  const Ints new_axis = Inverse(order);
  data.insert(data.end(), node.inputs().begin() + std::ssize(data), node.inputs().end());
  if (IsElementwise(node)) return Reapply(builder, node, data);
  if (node.Is("Slice")) return ReapplySlice(builder, node, data, new_axis);
  if (node.Is("Pad")) return ReapplyPad(builder, node, data, order);
  const std::vector<AxisRole> roles = AxisMapOf(node)->roles;
  Ints axes;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    if (roles[axis] != AxisRole::kParallel) axes.push_back(new_axis[axis]);
  }
  if (HasTrait(node, kReduces))
    return ReapplyReduction(builder, node, data[0], axes, /*keep_axes=*/true)->producer();
  return Reapply(builder, node, data, {{"axis", axes.front()}});
}

}  // namespace onnxopt
