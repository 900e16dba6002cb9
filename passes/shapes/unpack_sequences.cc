// s = SplitToSequence(x)  y = SequenceAt(s, 1)                 ->  y = Slice(x, 1, 2)
// s = SequenceConstruct(a, b)  y = ConcatFromSequence(s)       ->  y = Concat(a, b)
// The readers of a sequence take its elements directly, where the graph shows what they are.
#include "graph/disputes/disputes.h"
#include "graph/node_arguments.h"
#include "graph/op_traits.h"
#include "passes/pass.h"
#include "patterns/axes.h"
#include "patterns/neighbours.h"
#include "patterns/reapply.h"

namespace onnxopt {
namespace {

// Each reader walks the sequence's whole history.
constexpr size_t kMaxLength = 512;

// Null unless it is known, and counts from either end to one of `count` places.
std::optional<int64_t> PlaceOf(const Value* position, int64_t length, int64_t count) {
  const std::optional<Ints> known = KnownInts(position);
  if (!known || known->size() != 1) return std::nullopt;
  const int64_t place = (*known)[0] < 0 ? (*known)[0] + length : (*known)[0];
  return place >= 0 && place < count ? std::optional(place) : std::nullopt;
}

std::optional<std::vector<Value*>> ElementsOf(const Value* sequence) {
  std::vector<const Node*> edits;
  while (edits.size() < kMaxLength && sequence->producer() &&
         IsOneOf(*sequence->producer(), {"SequenceInsert", "SequenceErase"})) {
    edits.push_back(sequence->producer());
    sequence = edits.back()->input(0);
  }
  const Node* origin = sequence->producer();
  if (!origin || !IsOneOf(*origin, {"SequenceEmpty", "SequenceConstruct"})) return std::nullopt;
  std::vector<Value*> elements = InputsOf(*origin);
  for (; !edits.empty(); edits.pop_back()) {
    const Node& edit = *edits.back();
    const bool inserts = edit.Is("SequenceInsert");
    const int64_t length = std::ssize(elements), count = length + inserts;
    const Value* position = edit.input(inserts ? 2 : 1);
    const int64_t place = position ? PlaceOf(position, length, count).value_or(-1) : count - 1;
    if (place < 0) return std::nullopt;
    if (inserts) {
      elements.insert(elements.begin() + place, edit.input(1));
    } else {
      elements.erase(elements.begin() + place);
    }
  }
  return elements;
}

// Where each part of a SplitToSequence starts, and where the last one ends.
std::optional<Ints> BoundariesOf(const Node& split, int axis) {
  const std::optional<Ints> given = split.input(1) ? KnownInts(split.input(1)) : Ints{1};
  if (!given || std::ranges::any_of(*given, [](int64_t size) { return size < 0 || size > kMaxSize; }))
    return std::nullopt;
  Ints boundaries = {0};
  if (split.input(1) && split.input(1)->rank() == 1) {
    for (const int64_t size : *given) boundaries.push_back(boundaries.back() + size);
    return boundaries;
  }
  const std::optional<int64_t> whole = (*split.input(0)->type.shape)[axis].constant();
  if (!whole || given->size() != 1 || (*given)[0] == 0 || std::cmp_greater(*whole / (*given)[0], kMaxLength))
    return std::nullopt;
  while (boundaries.back() < *whole) boundaries.push_back(std::min(boundaries.back() + (*given)[0], *whole));
  return boundaries;
}

Value* ReadParts(const Node& node, const Node& split, Patch& patch) {
  const std::optional<int> axis = AxisOf(split);
  const std::optional<Ints> boundaries = axis ? BoundariesOf(split, *axis) : std::nullopt;
  if (!boundaries) return nullptr;
  const int64_t length = std::ssize(*boundaries) - 1;
  if (node.Is("SequenceLength")) return patch.Constant(Tensor::Scalar(length));
  if (!node.Is("SequenceAt")) return nullptr;
  const std::optional<int64_t> place = PlaceOf(node.input(1), length, length);
  if (!place || FindDisputedSizes(split)) return nullptr;
  const bool drops_axis = !split.attributes.Int("keepdims", 1);
  Value* part = patch.Slice(split.input(0), {(*boundaries)[*place]}, {(*boundaries)[*place + 1]}, {*axis});
  return drops_axis ? patch.Squeeze(part, {*axis}) : part;
}

Value* ReadElements(const Node& node, std::vector<Value*> elements, Patch& patch) {
  const int64_t length = std::ssize(elements);
  if (node.Is("SequenceLength")) return patch.Constant(Tensor::Scalar(length));
  if (node.Is("SequenceAt")) {
    const std::optional<int64_t> place = PlaceOf(node.input(1), length, length);
    return place ? elements[*place] : nullptr;
  }
  const int64_t axis = node.attributes.Int("axis");
  if (node.attributes.Int("new_axis")) {
    // An Unsqueeze for each element pays only in the place of the nodes that inserted them.
    if (length > 1 && !ProducedBy(node.input(0), "SequenceInsert")) return nullptr;
    for (Value*& element : elements) element = patch.Unsqueeze(element, {axis});
  }
  return elements.empty() ? nullptr : patch.Concat(elements, axis);
}

Outcome Unpack(Node& node, Patch& patch, Session&) {
  Value* result = nullptr;
  if (const Node* split = ProducedBy(node.input(0), "SplitToSequence")) {
    result = ReadParts(node, *split, patch);
  } else if (std::optional<std::vector<Value*>> elements = ElementsOf(node.input(0))) {
    result = ReadElements(node, *std::move(elements), patch);
  }
  if (!result) return Decline("only a run can tell the elements or the position");
  patch.ReplaceRoot(result);
  // The sequence goes with its last reader.
  return RewrittenOn(Terms::kAtAnyCost);
}

}  // namespace

Pass UnpackSequences() {
  return {.name = "unpack-sequences",
          .summary = "Replaces sequences of known length by Slices and Concats",
          .ops = {"SequenceAt", "SequenceLength", "ConcatFromSequence"},
          .rule = Unpack};
}

}  // namespace onnxopt
