// An Attention on operands of rank 4 takes in what prepares them, one step at a time:
//   keys and values repeated for grouped heads  ->  the keys and values themselves
//   Concat(past, new) for both                  ->  the inputs past_key and past_value, and their outputs
//   Transpose(Reshape(x)) for all three         ->  x, in the form of rank 3; also through a RotaryEmbedding
// The last step puts a Reshape and a Transpose after the Attention, which cancel those that follow it.
#include <algorithm>

#include "graph/node_arguments.h"
#include "passes/pass.h"
#include "patterns/neighbours.h"
#include "patterns/reapply.h"
#include "patterns/reshaping.h"

namespace onnxopt {
namespace {

constexpr int kQuery = 0, kKey = 1, kValue = 2, kMask = 3, kPastKey = 4;
constexpr int kHeadAxis = 1, kTokenAxis = 2;
const Ints kSwapHeadsAndTokens = {0, 2, 1, 3};

const Dim& SizeOf(const Value* value, int axis) { return (*value->type.shape)[axis]; }

// Returns the new node, whose outputs after the first have taken the places of the old one's.
Node* Rebuild(const Node& attention, Patch& patch, const std::vector<Value*>& inputs, Attributes attributes) {
  Node* rebuilt =
      patch.AddNode({.op = attention.op, .opset = attention.opset, .attributes = std::move(attributes)},
                    inputs, inputs.size() > kPastKey ? 3 : 1);
  for (size_t i = 1; i < attention.outputs().size(); ++i)
    patch.Replace(attention.output(i), rebuilt->output(i));
  return rebuilt;
}

// What the value was before each of its heads was repeated.
Value* BeforeRepeat(Patch& patch, const Value* value) {
  const Node* reshape = ProducedBy(value, "Reshape");
  const Node* repeat = reshape ? reshape->input(0)->producer() : nullptr;
  if (!repeat || !(repeat->Is("Expand") || repeat->Is("Tile")) || repeat->input(0)->rank() != 5 ||
      repeat->output()->rank() != 5) {
    return nullptr;
  }
  const Shape &single = *repeat->input(0)->type.shape, &repeated = *repeat->output()->type.shape;
  if (single != Shape{repeated[0], repeated[1], 1, repeated[3], repeated[4]} ||
      value->type.shape != Shape{repeated[0], repeated[1] * repeated[2], repeated[3], repeated[4]}) {
    return nullptr;
  }
  return ViewAs(patch, repeat->input(0), {single[0], single[1], single[3], single[4]},
                /*never_empty=*/true);
}

bool TakeInGroups(const Node& attention, Patch& patch, std::vector<Value*> inputs) {
  for (const int i : {kKey, kValue}) {
    inputs[i] = BeforeRepeat(patch, inputs[i]);
    if (!inputs[i]) return false;
  }
  if (SizeOf(inputs[kKey], kHeadAxis) != SizeOf(inputs[kValue], kHeadAxis)) return false;
  Attributes attributes = attention.attributes;
  attributes.Remove("q_num_heads");
  attributes.Remove("kv_num_heads");
  patch.ReplaceRoot(Rebuild(attention, patch, inputs, std::move(attributes))->output());
  return true;
}

// A Concat skips an empty past whatever its other sizes, and an Attention does not.
bool DifferOnlyInTokens(const Value* past, const Value* fresh) {
  return std::ranges::all_of(Ints{0, kHeadAxis, 3},
                             [&](int axis) { return SizeOf(past, axis) == SizeOf(fresh, axis); });
}

// Whether the value is the past and the queries' own tokens, and only leaves the graph apart from this use.
bool IsCache(const Value* value, const Node& attention) {
  const Node* concat = ProducedBy(value, "Concat");
  return concat && concat->graph() == attention.graph() && concat->inputs().size() == 2 &&
         (concat->attributes.Int("axis") + 4) % 4 == kTokenAxis && concat->input(0)->rank() == 4 &&
         concat->input(1)->rank() == 4 && DifferOnlyInTokens(concat->input(0), concat->input(1)) &&
         SizeOf(concat->input(1), kTokenAxis) == SizeOf(attention.input(kQuery), kTokenAxis) &&
         value->uses().size() == 2 && value->is_output();
}

bool TakeInCache(const Node& attention, Patch& patch, std::vector<Value*> inputs) {
  // A past shifts the diagonal of is_causal.
  if (attention.attributes.Int("is_causal") || !IsCache(inputs[kKey], attention) ||
      !IsCache(inputs[kValue], attention)) {
    return false;
  }
  inputs.resize(kMask + 1);
  for (const int i : {kKey, kValue}) {
    const Node& concat = *inputs[i]->producer();
    inputs[i] = concat.input(1);
    inputs.push_back(concat.input(0));
  }
  const Node* rebuilt = Rebuild(attention, patch, inputs, attention.attributes);
  patch.ReplaceRoot(rebuilt->output());
  for (const int i : {kKey, kValue}) patch.Replace(attention.input(i), rebuilt->output(i));
  return true;
}

// The value as [batch, tokens, heads * depth], where that needs no Transpose.
Value* TokenMajor(Patch& patch, const Value* value, bool through_rotation = true) {
  if (value->rank() != 4 || !value->producer()) return nullptr;
  const Node& node = *value->producer();
  const Shape& shape = *value->type.shape;
  if (shape[kHeadAxis].constant().value_or(0) < 1) return nullptr;
  if (node.Is("RotaryEmbedding") && through_rotation && IsPrivate(value)) {
    std::vector<Value*> inputs = InputsOf(node);
    inputs[0] = TokenMajor(patch, inputs[0], /*through_rotation=*/false);
    Attributes attributes = node.attributes;
    attributes.Set("num_heads", *shape[kHeadAxis].constant());
    return inputs[0] ? patch.Op(node.op, inputs, attributes) : nullptr;
  }
  if (!node.Is("Transpose") || PermutationOf(node) != kSwapHeadsAndTokens) return nullptr;
  return ViewAs(patch, node.input(0), {shape[0], shape[kTokenAxis], shape[kHeadAxis] * shape[3]},
                /*never_empty=*/true);
}

bool TakeInHeads(const Node& attention, Patch& patch, std::vector<Value*> inputs) {
  // At rank 3, ONNX infers a depth of 0 for a dynamic one.
  const int64_t depth = SizeOf(attention.input(kValue), 3).constant().value_or(0);
  if (depth == 0) return false;
  for (const int i : {kQuery, kKey, kValue}) {
    inputs[i] = TokenMajor(patch, inputs[i]);
    if (!inputs[i]) return false;
  }
  const int64_t heads = *SizeOf(attention.input(kQuery), kHeadAxis).constant();
  Attributes attributes = attention.attributes;
  attributes.Set("q_num_heads", heads);
  attributes.Set("kv_num_heads", *SizeOf(attention.input(kKey), kHeadAxis).constant());
  Value* merged = Rebuild(attention, patch, inputs, std::move(attributes))->output();
  Value* split = patch.Op("Reshape", {merged, patch.Vector({0, 0, heads, depth})});
  patch.ReplaceRoot(patch.Transpose(split, kSwapHeadsAndTokens));
  return true;
}

Outcome Widen(Node& node, Patch& patch, Session&) {
  const std::vector<Value*> inputs = InputsOf(node);
  const bool plain = inputs.size() <= kMask + 1 && node.outputs().size() == 1;
  const bool cached =
      inputs.size() == kPastKey + 2 && node.outputs().size() == 3 && node.output(1) && node.output(2);
  if (!(plain || cached) ||
      std::ranges::any_of(std::span(inputs).first(kMask), [](const Value* x) { return x->rank() != 4; })) {
    return Decline("the operands do not have rank 4, or it gives more than a result and a cache");
  }
  const bool widened = (plain && (TakeInGroups(node, patch, inputs) || TakeInCache(node, patch, inputs))) ||
                       TakeInHeads(node, patch, inputs);
  // The nodes that it puts after the Attention cancel those that follow.
  return widened ? RewrittenOn(Terms::kAtAnyCost) : Decline("nothing prepares all the operands alike");
}

}  // namespace

Pass WidenAttention() {
  return {.name = "widen-attention",
          .summary = "Moves grouped heads, the cache and the splitting of heads into an Attention",
          .ops = {"Attention"},
          .rule = Widen};
}

}  // namespace onnxopt
