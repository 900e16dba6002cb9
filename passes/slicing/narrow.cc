#include "passes/slicing/narrow.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "graph/axis_map.h"
#include "graph/op_traits.h"
#include "patterns/axes.h"
#include "patterns/reapply.h"
#include "patterns/reshaping.h"

namespace onnxopt {
namespace {

// The selections at the edge of a larger region move on in a later patch.
constexpr size_t kMaxNodes = 200;

// For each input of a node, the axis on which it needs only the selection. Null where it needs all.
using InputAxes = std::vector<std::optional<int>>;

class Narrower {
 public:
  Narrower(Patch& patch, const Selection& selection) : patch_(patch), selection_(selection) {}

  Value* Run(Value* value, int axis) {
    Enter(value, axis);
    return region_.empty() ? nullptr : Selected(value, axis);
  }

 private:
  std::optional<InputAxes> InputAxesOf(const Node& node, int axis) const {
    InputAxes axes(node.inputs().size());
    const std::optional<AxisMap> map = AxisMapOf(node);
    if (!map) {
      axes[0] = AxisBefore(node, axis);
      return axes[0] ? std::optional(axes) : std::nullopt;
    }
    const int64_t label = map->outputs[0][axis];
    if (map->roles[label] != AxisRole::kParallel) return std::nullopt;
    for (size_t i = 0; i < axes.size(); ++i) {
      const Ints labels = map->inputs[i].value_or(Ints());
      const auto found = std::ranges::find(labels, label);
      if (found == labels.end()) continue;
      const int own_axis = static_cast<int>(found - labels.begin());
      const Dim& size = (*node.input(i)->type.shape)[own_axis];
      if (size == 1) continue;
      // Another size may turn out to be 1 and broadcast.
      const bool fits =
          size == (*node.output()->type.shape)[axis] || (selection_.is_an_end && IsElementwise(node));
      if (!fits || std::ranges::count(labels, label) > 1) return std::nullopt;
      axes[i] = own_axis;
    }
    return axes;
  }

  // Adds the producer of a value of which no reader needs more than the selection.
  void Enter(const Value* value, int axis) {
    const Node* node = value->producer();
    if (!node || node->graph() != patch_.root().graph() || node->outputs().size() != 1 || !node->input(0) ||
        !IsPure(*node) || value->type.contents || region_.size() >= kMaxNodes) {
      return;
    }
    const std::optional<InputAxes> axes = InputAxesOf(*node, axis);
    if (!axes) return;
    region_[value] = *axes;
    for (size_t i = 0; i < axes->size(); ++i) {
      const Value* input = node->input(i);
      if ((*axes)[i] && ++selecting_uses_[{input, *(*axes)[i]}] == input->uses().size())
        Enter(input, *(*axes)[i]);
    }
  }

  // Null where a Reshape has no constant target.
  Value* Recompute(const Node& node, int axis) {
    const InputAxes& axes = region_.at(node.output());
    std::vector<Value*> inputs = InputsOf(node);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (axes[i]) inputs[i] = Selected(inputs[i], *axes[i]);
    }
    if (AxisMapOf(node)) return Reapply(patch_, node, inputs)->output();
    Shape shape = *node.output()->type.shape;
    shape[axis] = selection_.count;
    return ReshapeTo(patch_, inputs[0], shape);
  }

  Value* Pick(Value* value, int axis) {
    Value* indices = selection_.indices;
    if (!indices) return patch_.Slice(value, {selection_.start}, {selection_.end}, {axis}, {selection_.step});
    if (indices->rank() == 0) indices = patch_.Unsqueeze(indices, {0});
    return patch_.Op("Gather", {value, indices}, {{"axis", int64_t{axis}}});
  }

  Value* Selected(Value* value, int axis) {
    Value*& result = selected_[{value, axis}];
    if (!result && region_.contains(value)) result = Recompute(*value->producer(), axis);
    if (!result) result = Pick(value, axis);
    return result;
  }

  Patch& patch_;
  const Selection& selection_;
  // The values whose nodes are built again, on the selection.
  absl::flat_hash_map<const Value*, InputAxes> region_;
  absl::flat_hash_map<std::pair<const Value*, int>, size_t> selecting_uses_;
  std::map<std::pair<const Value*, int>, Value*> selected_;
};

}  // namespace

Value* Narrow(Patch& patch, Value* value, int axis, const Selection& selection) {
  return Narrower(patch, selection).Run(value, axis);
}

}  // namespace onnxopt
