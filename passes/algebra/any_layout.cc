#include "passes/algebra/any_layout.h"

#include "graph/node_arguments.h"
#include "passes/algebra/matching.h"
#include "passes/algebra/permutations.h"

namespace onnxopt::algebra {
namespace {

// Before it, Softmax works on all axes from `axis` on.
constexpr int kFirstOpsetWithOneSoftmaxAxis = 13;

bool IsSoftmax(const Node& node) { return IsOneOf(node, {"Softmax", "LogSoftmax"}); }

Node* ReapplySlice(const Ints& perm, Patch& patch, const Node& slice, std::vector<Value*> inputs) {
  const std::optional<std::vector<SliceRange>> ranges = SliceRangesOf(slice);
  Ints axes;
  for (const SliceRange& range : *ranges) axes.push_back(perm[range.axis]);
  if (!slice.input(1)) return Reapply(patch, slice, inputs, {{"axes", axes}});
  inputs.resize(std::max<size_t>(inputs.size(), 4));
  inputs[3] = patch.Cast(patch.Vector(axes), slice.input(1)->type.element);
  return Reapply(patch, slice, inputs);
}

Node* ReapplyPad(const Ints& perm, Patch& patch, const Node& pad, std::vector<Value*> inputs) {
  const Ints old_pads = *IntsArgument(pad, "pads", 1);
  Ints pads = old_pads;
  for (size_t axis = 0; axis < perm.size(); ++axis) {
    for (const size_t side : {size_t{0}, perm.size()}) pads[side + perm[axis]] = old_pads[side + axis];
  }
  if (!pad.input(1)) return Reapply(patch, pad, inputs, {{"pads", pads}});
  inputs[1] = patch.Vector(pads);
  return Reapply(patch, pad, inputs);
}

}  // namespace

std::optional<Ints> ReducedAxes(const Node& reduction) {
  const std::optional<Ints> given = IntsArgument(reduction, "axes", 1);
  if (!given || given->empty() || reduction.input(0)->rank() < 0) return std::nullopt;
  absl::StatusOr<Ints> axes = NormalizeAxes(*given, reduction.input(0)->rank());
  if (!axes.ok()) return std::nullopt;
  std::ranges::sort(*axes);
  return *axes;
}

Value* ReapplyReduction(Patch& patch, const Node& reduction, Value* x, const Ints& axes, bool keep_axes) {
  Ints sorted = axes;
  std::ranges::sort(sorted);
  const Attribute keep{"keepdims", int64_t{keep_axes}};
  return (reduction.input(1) ? Reapply(patch, reduction, {x, patch.Vector(sorted)}, {keep})
                             : Reapply(patch, reduction, {x}, {keep, {"axes", sorted}}))
      ->output();
}

bool WorksInAnyLayout(const Node& node) {
  if (!node.domain.empty() || !node.input(0) || !node.output()) return false;
  const int rank = node.output()->rank();
  const auto has_shape = [](const Value* value) { return value && value->type.shape; };
  if (rank < 2 || !std::ranges::all_of(node.outputs(), has_shape) ||
      !std::ranges::all_of(DataInputs(node), has_shape))
    return false;
  if (IsElementwise(node)) return true;
  if (std::ranges::any_of(DataInputs(node), [&](const Value* input) { return input->rank() != rank; }))
    return false;
  if (IsOneOf(node, {"Concat", "Split", "Gather"})) return AxisOf(node).has_value();
  if (IsSoftmax(node)) return node.opset >= kFirstOpsetWithOneSoftmaxAxis && AxisOf(node, -1);
  if (node.Is("Slice")) return SliceRangesOf(node).has_value();
  if (node.Is("Pad"))
    return !node.input(3) && std::ssize(IntsArgument(node, "pads", 1).value_or(Ints())) == 2 * rank;
  // A reduction of the last axis is the fast one, and the heart of the normalizations that runtimes fuse.
  const std::optional<Ints> axes = HasTrait(node, kReduces) ? ReducedAxes(node) : std::nullopt;
  return axes && axes->back() != rank - 1;
}

std::span<Value* const> DataInputs(const Node& node) {
  return node.Is("Concat") || (IsElementwise(node) && !node.Is("Clip")) ? node.inputs()
                                                                        : node.inputs().first(1);
}

Node* ReapplyBefore(const Ints& perm, Patch& patch, const Node& node, std::vector<Value*> data) {
  data.insert(data.end(), node.inputs().begin() + std::ssize(data), node.inputs().end());
  if (IsElementwise(node)) return Reapply(patch, node, data);
  if (node.Is("Slice")) return ReapplySlice(perm, patch, node, data);
  if (node.Is("Pad")) return ReapplyPad(perm, patch, node, data);
  if (HasTrait(node, kReduces))
    return ReapplyReduction(patch, node, data[0], Compose(perm, *ReducedAxes(node)), /*keep_axes=*/true)
        ->producer();
  return Reapply(patch, node, data, {{"axis", perm[*AxisOf(node, IsSoftmax(node) ? -1 : 0)]}});
}

}  // namespace onnxopt::algebra
