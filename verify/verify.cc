#include "verify/verify.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "verify/branches.h"
#include "verify/flatten.h"
#include "verify/further_cases.h"

namespace onnxopt {
namespace {

// Each combination of switches is verified as a model of its own.
constexpr size_t kMaxSwitches = 2;

std::string Names(std::span<Value* const> values) {
  return absl::StrJoin(values, ", ", [](std::string* out, const Value* value) {
    absl::StrAppend(out, "'", value->name, "'");
  });
}

std::multiset<std::string> WorkIn(const std::vector<const Subgraph*>& subgraphs) {
  std::multiset<std::string> ops;
  for (const Subgraph* subgraph : subgraphs) {
    ForEachNode(*subgraph->graph, [&](const Node& node) {
      if (!node.Is("Constant") && !node.Is("Identity")) ops.insert(node.op);
    });
  }
  return ops;
}

class Verifier {
 public:
  Verifier(const Model& first, const Model& second, const VerifyOptions& options)
      : options_(options), whole_{first, second, options.budget, options.device, verdict_} {}

  absl::StatusOr<Verdict> Run() && {
    for (size_t i = 0; i < options_.feeds.size() && !whole_.Done(); ++i) ABSL_RETURN_IF_ERROR(TryGiven(i));
    if (options_.effort == Effort::kGivenFeeds) {
      Conclude(whole_);
    } else if (!whole_.Done() && !TryEachSetting()) {
      Generate(whole_);
      Conclude(whole_);
    }
    ABSL_RETURN_IF_ERROR(whole_.device_failure);
    if (verdict_.status == Verdict::Status::kFailed) verdict_.notes.clear();
    return std::move(verdict_);
  }

 private:
  double Spent() const { return options_.budget.spent ? *options_.budget.spent : 0; }

  NodeListener NextRun(const Inquiry& inquiry) {
    const int64_t nodes =
        std::ssize(inquiry.first.graph->nodes()) + std::ssize(inquiry.second.graph->nodes());
    const auto done = std::make_shared<int64_t>(0);
    return
        [this, run = ++runs_, done, nodes](const Node& node, std::span<const Datum>, std::span<const Datum>) {
          if (options_.progress && !node.graph()->owner())
            options_.progress(run, std::min(++*done, nodes), nodes);
          return absl::OkStatus();
        };
  }

  absl::Status TryGiven(size_t index) {
    const std::string which =
        options_.feeds.size() == 1 ? "the given inputs" : absl::StrCat("the given inputs number ", index + 1);
    ABSL_RETURN_IF_ERROR(CheckFeed(whole_.first, options_.feeds[index]));
    const absl::Status status =
        whole_.Try(options_.feeds[index], Origin::kGiven, options_.budget, NextRun(whole_));
    if (absl::IsInvalidArgument(status))
      return Within(absl::StrCat("the model does not run on ", which), status);
    if (!status.ok()) {
      const bool can_shrink = absl::IsResourceExhausted(status) && !InputWishes(whole_.first, 0, 0).empty();
      verdict_.MarkPartial(absl::StrCat(
          "the model could not run as a whole on ", which, " (", status.message(), "); ",
          can_shrink ? "give smaller inputs with --input" : "compare the models on another runtime"));
    }
    verdict_.feed_was_given = verdict_.status == Verdict::Status::kFailed;
    return absl::OkStatus();
  }

  // Whether the models ran.
  bool Generate(Inquiry& inquiry) {
    const double spent = Spent();
    const int64_t earlier = std::ssize(verdict_.runs);
    OrdinaryRuns ordinary(inquiry, [this](const Inquiry& of) { return NextRun(of); });
    ordinary.Run();
    obstacle_.Update(ordinary.obstacle());
    if (!ordinary.workable() || inquiry.Done()) return inquiry.Done();
    const std::span<const std::string> runs = std::span(verdict_.runs).subspan(earlier);
    if (!ordinary.workable()->draw.sizes.empty() &&
        std::ranges::count(verdict_.runs, runs[0]) == std::ssize(verdict_.runs))
      verdict_.AddNote("the model ran at only one choice of its dynamic sizes");
    if (options_.effort == Effort::kThorough)
      TryFurtherCases(inquiry, ordinary, Spent() - spent, std::ssize(runs));
    return true;
  }

  // False where the models have no switch, or did not run with each setting.
  bool TryEachSetting() {
    std::vector<std::string> switches = SwitchesOf(whole_.first);
    if (switches.empty() || options_.effort != Effort::kThorough) return false;
    switches.resize(std::min(switches.size(), kMaxSwitches));
    bool all_ran = true;
    for (unsigned bits = 0; bits < 1U << switches.size() && !whole_.Done(); ++bits) {
      std::map<std::string, bool> settings;
      for (size_t i = 0; i < switches.size(); ++i) settings[switches[i]] = (bits >> i) & 1;
      const absl::StatusOr<Model> first = WithSwitchesSet(whole_.first, settings);
      const absl::StatusOr<Model> second = WithSwitchesSet(whole_.second, settings);
      if (!first.ok() || !second.ok()) return false;
      Inquiry setting{*first, *second, options_.budget, options_.device, verdict_};
      // An output need not be informative in every branch.
      setting.coverage.informative_outputs = whole_.coverage.informative_outputs;
      all_ran &= Generate(setting);
      whole_.device_failure = setting.device_failure;
      whole_.coverage.informative_outputs = setting.coverage.informative_outputs;
      whole_.coverage.drowned_outputs.merge(setting.coverage.drowned_outputs);
      if (all_ran && !setting.Done()) JudgeUnreached(setting);
    }
    if (all_ran && !whole_.Done()) NoteUninformative();
    return all_ran || whole_.Done();
  }

  void Conclude(const Inquiry& inquiry) {
    if (inquiry.Done()) return;
    if (!verdict_.runs.empty()) {
      JudgeUnreached(inquiry);
      NoteUninformative();
    } else if (options_.feeds.empty()) {
      verdict_.MarkPartial(
          absl::StrCat("the model could not run as a whole (", obstacle_.message(), "); ", Remedy()));
    }
  }

  const char* Remedy() const {
    if (absl::IsResourceExhausted(obstacle_) && !InputWishes(whole_.first, 0, 0).empty())
      return "give smaller inputs with --input";
    if (absl::IsResourceExhausted(obstacle_) && options_.budget.bytes < VerifyOptions().budget.bytes)
      return "give inputs with --input, which admits larger tensors, or compare the models on another "
             "runtime";
    if (absl::IsUnimplemented(obstacle_) || absl::IsResourceExhausted(obstacle_))
      return "compare the models on another runtime";
    return "give inputs that it accepts with --input";
  }

  void JudgeUnreached(const Inquiry& inquiry) {
    const std::vector<const Subgraph*> unreached = Unreached(inquiry.second, inquiry.coverage);
    if (unreached.empty()) return;
    const std::string what = absl::StrCat("no input reached the ", unreached[0]->attribute, " of ",
                                          Describe(*unreached[0]->graph->owner()));
    const std::optional<Verdict> forced =
        options_.effort == Effort::kThorough ? TryUnreachedByForce(inquiry) : std::nullopt;
    if (forced && forced->status == Verdict::Status::kFailed) {
      verdict_.MarkPartial(absl::StrCat(what, ", and where it is entered by force, ", forced->reason,
                                        "; give inputs that reach it with --input"));
    } else if (forced && forced->status == Verdict::Status::kPassed) {
      verdict_.AddNote(absl::StrCat(what, "; the models agree where it is entered by force"));
    } else if (WorkIn(unreached) == WorkIn(Unreached(inquiry.first, inquiry.coverage))) {
      verdict_.AddNote(absl::StrCat(what, ", which has the same operators in both models"));
    } else {
      verdict_.MarkPartial(absl::StrCat(what, "; give inputs that do with --input"));
    }
  }

  void NoteUninformative() {
    for (const size_t index : UninformativeOutputs(whole_)) {
      const std::string& name = whole_.first.graph->outputs()[index]->name;
      const bool drowned = whole_.coverage.drowned_outputs.contains(index);
      verdict_.drowned_in_noise |= drowned;
      verdict_.AddNote(
          drowned
              ? absl::StrCat("rounding alone moves '", name,
                             "' by a large part of its size, so its agreeing says little")
              : absl::StrCat("in every run, both models gave only zeros, NaN or infinity for '", name, "'"));
    }
  }

  const VerifyOptions& options_;
  Verdict verdict_;
  Inquiry whole_;
  int runs_ = 0;
  absl::Status obstacle_;  // of the first generated trial that showed nothing
};

}  // namespace

absl::StatusOr<Verdict> Verify(const Model& first, const Model& second, const VerifyOptions& options) {
  const std::string outputs = Names(first.graph->outputs()), others = Names(second.graph->outputs());
  if (outputs != others) {
    return Verdict{.status = Verdict::Status::kFailed,
                   .reason = absl::StrCat("the outputs are ", others, ", not ", outputs)};
  }
  const std::optional<Model> flat_first = WithoutCalls(first), flat_second = WithoutCalls(second);
  return Verifier(flat_first ? *flat_first : first, flat_second ? *flat_second : second, options).Run();
}

}  // namespace onnxopt
