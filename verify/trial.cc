#include "verify/trial.h"

#include "graph/op_traits.h"
#include "runtime/device.h"

#include "verify/budget.h"
#include "verify/inputs.h"

namespace onnxopt {
namespace {

// The baseline's node of the same name, if it does the same.
const PinnedNode* TwinOf(const Node& node, const Moment& now, const Baseline& baseline) {
  const PinnedNode* pinned = baseline.FindPinned(now);
  const Node* other = pinned ? pinned->node : nullptr;
  const bool same = other && other->op == node.op && other->domain == node.domain &&
                    Identical(other->attributes, node.attributes) &&
                    other->inputs().size() == node.inputs().size() &&
                    other->outputs().size() == node.outputs().size();
  return same ? pinned : nullptr;
}

// Watches the second model's run, and stops it at the first value that differs from the baseline's.
class Follower : public Observer {
 public:
  Follower(Baseline& baseline, Coverage& coverage, bool on_device)
      : baseline_(baseline), coverage_(coverage), on_device_(on_device) {}

  absl::StatusOr<std::vector<Datum>> StandIn(const Node& node, std::span<const Datum>,
                                             const absl::Status& error) override {
    const PinnedNode* pinned = TwinOf(node, clock_.Now(node), baseline_);
    if (!pinned || !pinned->is_stand_in) return error;
    return pinned->outputs;
  }

  absl::Status AfterNode(const Node& node, std::span<const Datum> inputs,
                         std::vector<Datum>& outputs) override {
    const Moment now = clock_.Tick(node);
    baseline_.AfterNode(node);
    if (node.graph()->owner()) coverage_.entered.insert(node.graph());
    if (const PinnedNode* pinned = TwinOf(node, now, baseline_)) {
      ABSL_RETURN_IF_ERROR(Pin(*pinned, node, inputs, outputs));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Observation* want =
          node.output(i) ? baseline_.FindValue({node.output(i)->name, now.visit}) : nullptr;
      if (want) {
        ABSL_RETURN_IF_ERROR(Require(*node.output(i), baseline_.Judge(*want, outputs[i])));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Require(const Value& value, const Comparison& comparison) {
    if (comparison.agrees) return absl::OkStatus();
    difference = Difference::At(value, value.producer(), comparison.detail, comparison.error);
    return absl::AbortedError("");
  }

  std::optional<Difference> difference;

 private:
  // Where the inputs agree, any difference in the outputs is a near tie, and the baseline's side is taken.
  absl::Status Pin(const PinnedNode& pinned, const Node& node, std::span<const Datum> inputs,
                   std::vector<Datum>& outputs) {
    const auto same = [](const Datum& a, const Datum& b) {
      return a.tensor() && b.tensor() && Identical(*a.tensor(), *b.tensor());
    };
    if (!pinned.is_stand_in && std::ranges::equal(pinned.outputs, outputs, same)) return absl::OkStatus();
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Comparison comparison = baseline_.Judge(pinned.inputs[i], inputs[i]);
      if (comparison.agrees) continue;
      // A stand-in hides its inputs from the outputs, so they count as outputs themselves.
      return pinned.is_stand_in ? Require(node.input(i) ? *node.input(i) : *node.output(), comparison)
                                : absl::OkStatus();
    }
    if (on_device_ && !pinned.is_stand_in && !IsRandom(node)) {
      ABSL_RETURN_IF_ERROR(RequireSameOnCpu(node, inputs, outputs));
    }
    outputs = pinned.outputs;
    return absl::OkStatus();
  }

  // A wrong kernel must not pass for a near tie: on the very same inputs, the CPU has to give these outputs.
  absl::Status RequireSameOnCpu(const Node& node, std::span<const Datum> inputs,
                                const std::vector<Datum>& outputs) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<Datum> wanted, RunNode(node, inputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!node.output(i)) continue;
      ABSL_RETURN_IF_ERROR(Require(*node.output(i), Compare(wanted[i], outputs[i])));
    }
    return absl::OkStatus();
  }

  Baseline& baseline_;
  Coverage& coverage_;
  bool on_device_;
  Clock clock_;
};

// Runs the second model against the baseline. Null where they agree.
absl::StatusOr<std::optional<Difference>> Follow(Baseline& baseline, const Model& second, const Feed& feed,
                                                 const Budget& budget, Device* device, Verdict& verdict,
                                                 Coverage& coverage) {
  Follower follower(baseline, coverage, device != nullptr);
  const auto outputs =
      Run(second, feed, {.budget = Scaled(budget, 4, 2), .observer = &follower, .device = device});
  if (device && absl::IsUnavailable(outputs.status())) return outputs.status();
  if (follower.difference) return follower.difference;
  if (absl::IsUnimplemented(outputs.status()) || absl::IsResourceExhausted(outputs.status()))
    return outputs.status();
  if (!outputs.ok()) return Difference{.detail = std::string(outputs.status().message())};
  for (size_t i = 0; i < outputs->size(); ++i) {
    const Observation& want = baseline.outputs()[i];
    const Comparison comparison = baseline.Judge(want, (*outputs)[i]);
    if (!follower.Require(*second.graph->outputs()[i], comparison).ok()) return follower.difference;

    if (comparison.error > verdict.error)
      std::tie(verdict.error, verdict.magnitude) = std::pair(comparison.error, comparison.magnitude);
    if (coverage.informative_outputs.contains(i)) continue;
    if (IsDrowned(comparison, want.noise)) {
      coverage.drowned_outputs.insert(i);
    } else if (!IsUninformative(want.value)) {
      coverage.informative_outputs.insert(i);
    }
  }
  return std::nullopt;
}

// The second model got no stand-in for such a node, so a difference means nothing.
const Node* StandInWithoutTwin(const Baseline& baseline, const Model& second) {
  absl::flat_hash_set<const Node*> matched;
  ForEachNode(*second.graph, [&](const Node& node) {
    if (const PinnedNode* twin = TwinOf(node, Clock().Now(node), baseline)) matched.insert(twin->node);
  });
  const auto lost = std::ranges::find_if(
      baseline.stand_ins(), [&](const StandInCause& cause) { return !matched.contains(cause.node); });
  return lost == baseline.stand_ins().end() ? nullptr : lost->node;
}

std::string Explain(const Difference& difference) {
  if (difference.value.empty())
    return absl::StrCat("the second model fails where the first runs: ", difference.detail);
  return absl::StrCat("the first value that differs is '", difference.value, "'",
                      difference.node.empty() ? "" : ", from ", difference.node, ": ", difference.detail);
}

}  // namespace

absl::Status RunTrial(const Model& first, const Model& second, const Feed& feed, const Budget& whole,
                      Device* device, const NodeListener& after_node, Verdict& verdict, Coverage& coverage) {
  const Budget budget = ShareOf(whole);
  Baseline baseline(first, feed, budget, /*keep_all=*/false, after_node);
  ABSL_RETURN_IF_ERROR(baseline.Record());
  ABSL_ASSIGN_OR_RETURN(const std::optional<Difference> symptom,
                        Follow(baseline, second, feed, budget, device, verdict, coverage));
  const std::string sizes = DescribeSizes(first, feed);
  if (!symptom) {
    verdict.runs.push_back(sizes);
    coverage.entered.insert(baseline.entered().begin(), baseline.entered().end());
    if (const std::vector<StandInCause>& stand_ins = baseline.stand_ins(); !stand_ins.empty()) {
      verdict.MarkPartial(
          absl::StrCat(stand_ins[0].message,
                       stand_ins.size() > 1 ? absl::StrCat(" (and ", stand_ins.size() - 1, " more)") : "",
                       ". Both models got the same stand-in for what could not run, and agree on the rest; "
                       "to check it all, compare them on a runtime that has it"));
    }
    return absl::OkStatus();
  }

  if (const Node* lost = StandInWithoutTwin(baseline, second)) {
    return Unsupported(Describe(*lost), " cannot run, and the second model computes it in another way");
  }
  Baseline everything(first, feed, budget, /*keep_all=*/true);
  ABSL_RETURN_IF_ERROR(everything.Record());
  if (device) {
    const auto on_cpu = Follow(baseline, second, feed, budget, nullptr, verdict, coverage);
    verdict.device_at_fault = on_cpu.ok() && !*on_cpu;
  }
  const auto cause = Follow(everything, second, feed, budget, device, verdict, coverage);
  if (device && absl::IsUnavailable(cause.status())) return cause.status();
  verdict.status = Verdict::Status::kFailed;
  verdict.difference = cause.ok() && *cause ? *cause : symptom;
  verdict.reason =
      absl::StrCat(sizes.empty() ? "" : absl::StrCat("at ", sizes, ", "), Explain(*verdict.difference));
  if (symptom->value.empty() && !verdict.difference->value.empty())
    absl::StrAppend(&verdict.reason, "; later ", Explain(*symptom));
  if (verdict.device_at_fault)
    absl::StrAppend(&verdict.reason, ". On the CPU they agree, so the fault is with backend ",
                    device->name());
  verdict.feed = feed;
  return absl::OkStatus();
}

}  // namespace onnxopt
