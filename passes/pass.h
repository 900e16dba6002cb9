// What a pass is made of.
#pragma once

#include <string_view>
#include <vector>

#include "graph/patch.h"

namespace onnxopt {

struct Session;

// What a rule made of a node.
struct Outcome {
  std::string_view declined;  // why it held back; empty when the patch is ready
};
inline constexpr Outcome kRewritten{};
constexpr Outcome Decline(std::string_view why) { return {why}; }

// Looks at one node, and builds its replacement in the patch. New nodes that read only constants are folded
// before the patch is applied, unless that would take more room than their inputs.
using Rule = Outcome (*)(Node& node, Patch& patch, Session& session);
// Looks at the whole model, and applies its own patches through the session.
using Sweep = absl::Status (*)(Session& session);

// A pass joins the pipeline at its stage, and runs in all later ones too.
enum class Stage {
  kSimplify,
  kDecompose,  // after the constants and shapes around each Einsum have been worked out
  kFuse,       // on the final layouts; a fused operator hides its insides from the earlier passes
};

struct Pass {
  std::string_view name;
  std::string_view summary;
  Stage stage = Stage::kSimplify;
  // It runs only where it is asked for by name.
  bool on_request = false;
  // Its results may differ in the last bit, so it leaves alone what leads to a step or a divisor.
  bool rounds_differently = false;
  // The operators that the rule looks at; all where there are none.
  std::vector<std::string_view> ops;
  Rule rule = nullptr;
  Sweep sweep = nullptr;
  // A sweep that only sharpens the types.
  Sweep analysis = nullptr;
  // Runs once, before anything else.
  Sweep prepare = nullptr;
};

// In the order in which they are tried.
const std::vector<Pass>& AllPasses();

}  // namespace onnxopt
