// t = Reshape(x, s)  u = Tanh(t)  y = Reshape(u, shape of x)  ->  y = Tanh(x)
// The element-wise nodes before a reshape work in its shape instead, where the reshapes before them then
// cancel or merge with it.
#include "absl/container/flat_hash_map.h"
#include "graph/op_traits.h"
#include "passes/pass.h"
#include "patterns/reapply.h"
#include "patterns/reshaping.h"

namespace onnxopt {
namespace {

constexpr size_t kMaxNodes = 24;

class Mover {
 public:
  Mover(const Node& reshape, Patch& patch)
      : reshape_(reshape),
        patch_(patch),
        from_(*reshape.input(0)->type.shape),
        to_(*reshape.output()->type.shape) {}

  Outcome Move() {
    if (!Collect(reshape_.input(0))) return Decline("an operand has another shape, or comes from no reshape");
    const auto is_inside = [&](const Use& use) {
      return use.node == &reshape_ || std::ranges::count(nodes_, use.node) > 0;
    };
    const auto dies = [&](const Node* node) {
      return std::ranges::all_of(node->output()->uses(), is_inside);
    };
    if (!std::ranges::all_of(nodes_, dies)) return Decline("a value in between has other readers");
    if (reshapes_.empty()) return Decline("no reshape comes before the element-wise nodes");
    for (const Node* first : reshapes_) {
      moved_[first->output()] = ReshapeTo(patch_, first->input(0), to_);
      if (!moved_[first->output()]) return Decline("no constant target gives an operand the last shape");
    }
    for (const Node* node : nodes_) {
      std::vector<Value*> inputs = InputsOf(*node);
      for (Value*& input : inputs) input = Moved(input);
      moved_[node->output()] = Reapply(patch_, *node, inputs)->output();
    }
    if (moved_[reshape_.input(0)]->type.shape != to_) return Decline("the shape would change");
    patch_.ReplaceRoot(moved_[reshape_.input(0)]);
    return RewrittenOn(Terms::kIfFaster);
  }

 private:
  // Its shape without leading axes of size 1.
  static std::span<const Dim> Significant(const Value& value) {
    return {std::ranges::find_if(*value.type.shape, [](const Dim& dim) { return dim != 1; }),
            value.type.shape->end()};
  }

  // Whether it varies only along last axes that the two shapes share.
  bool BroadcastsToBoth(const Value& value) const {
    const std::span<const Dim> sizes = Significant(value);
    const auto ends_alike = [&](std::span<const Dim> shape) {
      return sizes.size() <= shape.size() && std::ranges::equal(sizes, shape.last(sizes.size()));
    };
    return ends_alike(from_) && ends_alike(to_) && (value.constant() || value.rank() <= std::ssize(to_));
  }

  bool Collect(const Value* value) {
    if (!value || !moved_.emplace(value, nullptr).second) return true;
    if (!value->type.shape || moved_.size() > 2 * kMaxNodes) return false;
    const Node* node = value->producer();
    if (node && *value->type.shape == from_ && node->graph() == reshape_.graph()) {
      if (OnlyReshapes(*node)) {
        reshapes_.push_back(node);
        return true;
      }
      if (IsElementwise(*node)) {
        if (!std::ranges::all_of(node->inputs(), [&](const Value* input) { return Collect(input); }))
          return false;
        nodes_.push_back(node);
        return true;
      }
    }
    return BroadcastsToBoth(*value);
  }

  Value* Moved(Value* value) {
    if (!value || moved_[value]) return value ? moved_[value] : nullptr;
    if (value->rank() <= std::ssize(to_)) return value;
    return patch_.Op("Reshape", {value, patch_.Vector(*ConstantsOf(Significant(*value)))});
  }

  const Node& reshape_;
  Patch& patch_;
  const Shape &from_, &to_;
  std::vector<const Node*> nodes_;  // in an order in which they can run
  std::vector<const Node*> reshapes_;
  absl::flat_hash_map<const Value*, Value*> moved_;
};

Outcome Move(Node& node, Patch& patch, Session&) {
  const Node* last = node.input(0)->producer();
  if (!last || !IsElementwise(*last) || last->graph() != node.graph())
    return Decline("no element-wise node comes before it");
  if (!node.input(0)->type.shape || !node.output()->type.shape) return Decline("a shape is unknown");
  return Mover(node, patch).Move();
}

}  // namespace

Pass MoveReshapes() {
  return {.name = "move-reshapes",
          .summary = "Cancels or merges the reshapes on both sides of element-wise operators",
          .undoes_spellings = true,
          .ops = OperatorsWith(kReshapes),
          .rule = Move};
}

}  // namespace onnxopt
