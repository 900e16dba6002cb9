#include "passes/slicing/narrow.h"

#include <algorithm>
#include <map>

#include "graph/axis_map.h"
#include "graph/op_traits.h"
#include "patterns/axes.h"
#include "patterns/reapply.h"
#include "patterns/reshaping.h"

namespace onnxopt {
namespace {

// The selections at the edge of a larger region move on in a later patch.
constexpr size_t kMaxNodes = 200;
// Each further selection builds the region once more.
constexpr size_t kMaxRepeatedNodes = 12;

// Where a value has the selected axis. One position there is `stride` positions here, if a Reshape cuts it
// out of a longer axis.
struct Place {
  int axis;
  int64_t stride = 1;
  auto operator<=>(const Place&) const = default;
};
// For each input of a node. Null where the node needs all of that input.
using InputPlaces = std::vector<std::optional<Place>>;

bool IsFixedRange(const Selection& s) {
  return !s.indices && !s.computed_start && s.step == 1 && s.start >= 0 && s.count == s.end - s.start;
}
bool IsComputed(const Selection& s) { return s.computed_start || (s.indices && !s.indices->constant()); }

// A runtime computes such a value once, when it loads the model.
bool FollowsFromConstants(const Value* value, int steps = 8) {
  if (!value || value->constant()) return true;
  const Node* node = value->producer();
  return node && steps > 0 && node->inputs().size() <= 3 &&
         std::ranges::all_of(node->inputs(),
                             [&](const Value* x) { return FollowsFromConstants(x, steps - 1); });
}

class Narrower {
 public:
  Narrower(Patch& patch, const Sensitivity& sensitivity, const std::vector<Selection>& selections)
      : patch_(patch), sensitivity_(sensitivity), selections_(selections) {}

  std::vector<Value*> Run(Value* value, int axis) {
    Enter(value, {axis});
    const auto is_cut = [&](const auto& entry) {
      return !region_.contains(entry.first.first) && !FollowsFromConstants(entry.first.first);
    };
    // Several selections gain only where nothing is left to cut apart while the model runs.
    if (region_.empty() || (selections_.size() > 1 && std::ranges::any_of(selecting_uses_, is_cut)))
      return {};
    std::vector<Value*> results;
    for (const Selection& selection : selections_) {
      selected_.clear();
      results.push_back(Selected(value, {axis}, selection));
    }
    return results;
  }

 private:
  std::optional<Place> PlaceBeforeReshape(const Node& node, Place place) const {
    if (const std::optional<int> same = AxisBefore(node, place.axis)) return Place{*same, place.stride};
    if (!OnlyReshapes(node) || !node.input(0)->type.shape || !std::ranges::all_of(selections_, IsFixedRange))
      return std::nullopt;
    const std::span<const Dim> from = *node.input(0)->type.shape, to = *node.output()->type.shape;
    const Dim before = Product(to.first(place.axis));
    const int64_t size = to[place.axis].constant().value_or(0);
    for (int axis = 0; axis < std::ssize(from) && before != 0 && size > 0; ++axis) {
      const int64_t whole = from[axis].constant().value_or(0);
      if (whole > size && whole % size == 0 && Product(from.first(axis)) == before)
        return Place{axis, place.stride * whole / size};
    }
    return std::nullopt;
  }

  std::optional<InputPlaces> InputPlacesOf(const Node& node, Place place) const {
    InputPlaces places(node.inputs().size());
    const std::optional<AxisMap> map = AxisMapOf(node);
    if (!map) {
      places[0] = PlaceBeforeReshape(node, place);
      return places[0] ? std::optional(places) : std::nullopt;
    }
    const int64_t label = map->outputs[0][place.axis];
    if (map->roles[label] != AxisRole::kParallel) return std::nullopt;
    for (size_t i = 0; i < places.size(); ++i) {
      const Ints labels = map->inputs[i].value_or(Ints());
      const auto found = std::ranges::find(labels, label);
      if (found == labels.end()) continue;
      const int axis = static_cast<int>(found - labels.begin());
      const Dim& size = (*node.input(i)->type.shape)[axis];
      if (size == 1) continue;
      // Another size may turn out to be 1 and broadcast.
      const bool fits = size == (*node.output()->type.shape)[place.axis] ||
                        (std::ranges::all_of(selections_, &Selection::is_an_end) && IsElementwise(node));
      if (!fits || std::ranges::count(labels, label) > 1) return std::nullopt;
      places[i] = Place{axis, place.stride};
    }
    return places;
  }

  bool MayBuildAgain(const Node* node) const {
    if (!node || node->graph() != patch_.root().graph() || node->outputs().size() != 1 || !node->input(0) ||
        !IsPure(*node) || sensitivity_.ShowsOrderOfSum(*node)) {
      return false;
    }
    // A step keeps its shape, so that the verifier can tell a near tie in it.
    if (sensitivity_.LeadsToStep(node->input(0)) && !sensitivity_.LeadsToStep(node->output())) return false;
    if (std::ranges::any_of(selections_, IsComputed) && FollowsFromConstants(node->output())) return false;
    return region_.size() < (selections_.size() == 1 ? kMaxNodes : kMaxRepeatedNodes);
  }

  // Adds the producer of a value of which no reader needs more than the selections.
  void Enter(const Value* value, Place place) {
    const Node* node = value->producer();
    const Type& type = value->type;
    if (!MayBuildAgain(node) || type.contents || !type.shape || (*type.shape)[place.axis] == 1) return;
    const std::optional<InputPlaces> places = InputPlacesOf(*node, place);
    // The parts of a shared value stay parts, which may yet be computed one by one.
    if (!places || (HasTrait(*node, kPicks) && (*places)[0] && node->input(0)->uses().size() > 1)) return;
    region_[value] = *places;
    for (size_t i = 0; i < places->size(); ++i) {
      const Value* input = node->input(i);
      if ((*places)[i] && ++selecting_uses_[{input, *(*places)[i]}] == input->uses().size())
        Enter(input, *(*places)[i]);
    }
  }

  // Null where a Reshape has no constant target.
  Value* Recompute(const Node& node, Place place, const Selection& selection) {
    const InputPlaces& places = region_.at(node.output());
    std::vector<Value*> inputs = InputsOf(node);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (places[i]) inputs[i] = Selected(inputs[i], *places[i], selection);
    }
    if (AxisMapOf(node)) return Reapply(patch_, node, inputs)->output();
    if (!inputs[0]->type.shape) return nullptr;
    Shape shape = *node.output()->type.shape;
    shape[place.axis] =
        IsFixedRange(selection) ? selection.count * place.stride : (*inputs[0]->type.shape)[places[0]->axis];
    return ReshapeTo(patch_, inputs[0], shape);
  }

  Value* Pick(Value* value, Place place, const Selection& s) {
    if (s.computed_start)
      return patch_.Op("Slice", {value, s.computed_start, s.computed_end, patch_.Vector({place.axis})});
    if (!s.indices)
      return patch_.Slice(value, {s.start * place.stride}, {s.end * place.stride}, {place.axis}, {s.step});
    Value* indices = s.indices->rank() == 0 ? patch_.Unsqueeze(s.indices, {0}) : s.indices;
    return patch_.Op("Gather", {value, indices}, {{"axis", int64_t{place.axis}}});
  }

  Value* Selected(Value* value, Place place, const Selection& selection) {
    Value*& result = selected_[{value, place}];
    if (!result && region_.contains(value)) result = Recompute(*value->producer(), place, selection);
    if (!result) result = Pick(value, place, selection);
    return result;
  }

  Patch& patch_;
  const Sensitivity& sensitivity_;
  const std::vector<Selection>& selections_;
  // The values whose nodes are built again for each selection.
  std::map<const Value*, InputPlaces> region_;
  std::map<std::pair<const Value*, Place>, size_t> selecting_uses_;
  std::map<std::pair<const Value*, Place>, Value*> selected_;
};

}  // namespace

std::vector<Value*> Narrow(Patch& patch, const Sensitivity& sensitivity, Value* value, int axis,
                           const std::vector<Selection>& selections) {
  return Narrower(patch, sensitivity, selections).Run(value, axis);
}

}  // namespace onnxopt
