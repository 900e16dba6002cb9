// What a pass is made of.
#pragma once

#include <string_view>
#include <vector>

#include "graph/operator_table.h"
#include "graph/patch.h"

namespace onnxopt {

struct Session;

// On what terms the commit takes a patch. It always checks the types and shapes of the new values.
enum class Terms {
  // The target must have no objection to the new nodes, quantized operators must stay as they are, and by
  // the target's estimate the new nodes must be no slower than those that die.
  kUnlessSlower,
  // Likewise, but they must be faster. For a move that gains nothing by itself, and could be undone.
  kIfFaster,
  // Likewise, but the time is not compared: the gain lies outside the patch. Say where.
  kAtAnyCost,
  // Only the types are checked. For what has to go, and for a change that was judged as a whole.
  kRequired,
};

// What a rule made of a node.
struct Outcome {
  std::string_view declined;  // why it held back; empty when the patch is ready
  Terms terms = Terms::kUnlessSlower;
  int64_t growth = 0;  // the bytes that it adds to the weights, which count against the limit
};
inline constexpr Outcome kRewritten{};
constexpr Outcome RewrittenOn(Terms terms) { return {.terms = terms}; }
constexpr Outcome Decline(std::string_view why) { return {why}; }

// Looks at one node, and builds its replacement in the patch. New nodes that read only constants are folded
// before the patch is applied, unless that would take more room than their inputs.
using Rule = Outcome (*)(Node& node, Patch& patch, Session& session);
// Looks at the whole model, and applies its own patches through the session.
using Sweep = absl::Status (*)(Session& session);

struct Pass {
  std::string_view name;
  std::string_view summary;
  // It runs only where it is asked for by name.
  bool on_request = false;
  // Its results may differ in the last bit, so it leaves alone what leads to a step or a divisor.
  bool rounds_differently = false;
  // It would undo what the last phase does for the target, so it sits that phase out.
  bool undoes_spellings = false;
  // The operators that the rule looks at; all where there are none.
  std::vector<std::string_view> ops;
  Rule rule = nullptr;
  Sweep sweep = nullptr;
  // A sweep that only sharpens the types.
  Sweep analysis = nullptr;
  // Runs once, before anything else.
  Sweep prepare = nullptr;
  // The number of the phase in which it joins the pipeline. phases.cc sets it.
  int phase = 0;
};

// For Pass::ops: the operators that have one of these traits, and some more.
inline std::vector<std::string_view> OperatorsAnd(uint64_t traits,
                                                  std::initializer_list<std::string_view> more) {
  std::vector<std::string_view> ops = OperatorsWith(traits);
  ops.insert(ops.end(), more);
  return ops;
}

// Phase by phase, in the order in which they are tried.
const std::vector<Pass>& AllPasses();

}  // namespace onnxopt
