#include "verify/verify.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "graph/node_arguments.h"
#include "verify/inputs.h"
#include "verify/trial.h"

namespace onnxopt {
namespace {

// The runs that try to reach a branch, or to get more than zeros out, before giving up.
constexpr Style kOtherStyles[] = {Style::kPositive, Style::kNegative, Style::kLarge, Style::kTypical,
                                  Style::kOnes};

std::string Names(std::span<Value* const> values) {
  return absl::StrJoin(values, ", ", [](std::string* out, const Value* value) {
    absl::StrAppend(out, "'", value->name, "'");
  });
}

// The subgraphs that have nodes, that some input could reach, and that no run has entered. Outermost only.
void FindUnreached(const Graph& graph, const Coverage& coverage, std::vector<const Subgraph*>& unreached) {
  for (const Node& node : graph.nodes()) {
    for (const Subgraph& subgraph : node.subgraphs()) {
      if (coverage.entered.contains(subgraph.graph.get())) {
        FindUnreached(*subgraph.graph, coverage, unreached);
      } else if (!subgraph.graph->nodes().empty() && !(node.Is("If") && KnownInts(node.input(0)))) {
        unreached.push_back(&subgraph);
      }
    }
  }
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

// Attention is the one operator that need not run at size 0: ONNX Runtime's refuses it.
bool LeavesAttentionEmpty(const Model& model, const SizeChoice& sizes) {
  bool found = false;
  ForEachNode(*model.graph, [&](const Node& node) {
    for (int i = 0; node.Is("Attention") && i < 3; ++i) {
      const Value* operand = node.input(i);
      found |= operand && operand->type.shape && Evaluate(Product(*operand->type.shape), sizes) == 0;
    }
  });
  return found;
}

class Verifier {
 public:
  Verifier(const Model& first, const Model& second, const VerifyOptions& options)
      : first_(first),
        second_(second),
        budget_(options.budget),
        device_(options.device),
        progress_(options.progress) {}

  absl::Status Try(const Feed& feed) {
    if (!device_failure_.ok()) return device_failure_;
    ++runs_;
    int64_t done = 0;
    const int64_t nodes = std::ssize(first_.graph->nodes()) + std::ssize(second_.graph->nodes());
    const NodeListener after_node = [&](const Node& node) {
      if (progress_ && !node.graph()->owner()) progress_(runs_, std::min(++done, nodes), nodes);
    };
    const absl::Status status =
        RunTrial(first_, second_, feed, budget_, device_, after_node, verdict_, coverage_);
    if (device_ && absl::IsUnavailable(status)) device_failure_ = status;
    if (obstacle_.ok()) obstacle_ = status;
    return status;
  }

  void TryOwnInputs() {
    // Many sizes that all differ would make huge tensors.
    const bool few = InputWishes(first_, 0, 0).size() <= 4;
    if (!FindWorkable(few ? 5 : 2)) return;
    TryOtherSizes();
    for (const SizeChoice& sizes :
         {LeastSizes(first_), LeastSizesWithZeros(first_), BroadcastingSizes(first_)}) {
      if (Done() || sizes.empty() || LeavesAttentionEmpty(second_, sizes)) continue;
      if (!tried_.contains(sizes)) Try(sizes, style_).IgnoreError();
    }
    for (const Style style : kOtherStyles) {
      // An output that drowns in noise has cost all the float64 runs each time, so it gets one more try only.
      const bool worth_a_try = std::ranges::any_of(UninformativeOutputs(), [&](size_t output) {
        return style == kOtherStyles[0] || !coverage_.drowned_outputs.contains(output);
      });
      if (Done() || (Unreached(first_).empty() && !worth_a_try)) break;
      // The sizes, too, may decide a branch.
      const bool larger = style == Style::kTypical && few;
      Try(larger ? Sizes(4, 40, Aim::kRevealing) : workable_, style).IgnoreError();
    }
  }

  absl::StatusOr<Verdict> Conclude() && {
    ABSL_RETURN_IF_ERROR(device_failure_);
    if (Done()) return std::move(verdict_);
    if (verdict_.runs.empty()) {
      const char* remedy = "give inputs that it accepts with --input";
      if (absl::IsUnimplemented(obstacle_) || absl::IsResourceExhausted(obstacle_))
        remedy = "compare the models on another runtime";
      if (absl::IsResourceExhausted(obstacle_) && budget_.bytes < VerifyOptions().budget.bytes)
        remedy =
            "give inputs with --input, which admits larger tensors, or compare the models on another runtime";
      if (absl::IsResourceExhausted(obstacle_) && !InputWishes(first_, 0, 0).empty())
        remedy = "give smaller inputs with --input";
      verdict_.MarkPartial(
          absl::StrCat("the model could not run as a whole (", obstacle_.message(), "); ", remedy));
      return std::move(verdict_);
    }
    if (const std::vector<const Subgraph*> unreached = Unreached(second_); !unreached.empty()) {
      const std::string what = absl::StrCat("no input reached the ", unreached[0]->attribute, " of ",
                                            Describe(*unreached[0]->graph->owner()));
      if (WorkIn(unreached) == WorkIn(Unreached(first_))) {
        verdict_.notes.push_back(absl::StrCat(what, ", which has the same operators in both models"));
      } else {
        verdict_.MarkPartial(absl::StrCat(what, "; give inputs that do with --input"));
      }
    }
    if (!workable_.empty() &&
        std::ranges::count(verdict_.runs, verdict_.runs[0]) == std::ssize(verdict_.runs)) {
      verdict_.notes.emplace_back("the model ran at only one choice of its dynamic sizes");
    }
    for (const size_t index : UninformativeOutputs()) {
      const std::string& name = first_.graph->outputs()[index]->name;
      const bool drowned = coverage_.drowned_outputs.contains(index);
      verdict_.drowned_in_noise |= drowned;
      verdict_.notes.push_back(
          drowned
              ? absl::StrCat("rounding alone moves '", name,
                             "' by a large part of its size, so its agreeing says little")
              : absl::StrCat("in every run, both models gave only zeros, NaN or infinity for '", name, "'"));
    }
    return std::move(verdict_);
  }

 private:
  bool Done() const { return verdict_.status == Verdict::Status::kFailed || !device_failure_.ok(); }

  SizeChoice Sizes(int64_t batch, int64_t other, Aim aim) const {
    return ChooseSizes(first_.sizes, InputWishes(first_, batch, other), aim);
  }

  absl::Status Try(const SizeChoice& sizes, Style style) {
    tried_.insert(sizes);
    const absl::StatusOr<Feed> feed = MakeFeed(first_, {sizes, style, draws_++}, budget_.bytes);
    if (obstacle_.ok()) obstacle_ = feed.status();
    return feed.ok() ? Try(*feed) : feed.status();
  }

  // Inference does not see every demand, so where the best sizes fail, round and equal ones get a try.
  bool FindWorkable(int64_t other) {
    std::vector<SizeChoice> ladder = {Sizes(2, other, Aim::kRevealing)};
    for (const int64_t size : {2, 8, 32, 64}) ladder.push_back(Sizes(2, size, Aim::kNearest));
    ladder.push_back(Sizes(1, 16, Aim::kNearest));
    // One length may have to cover two others, as a mask covers a cache and a query.
    const std::vector<Wish> equal = InputWishes(first_, 2, 3);
    for (size_t i = 0; equal.size() > 2 && i < std::min<size_t>(equal.size(), 6); ++i) {
      std::vector<Wish> wishes = equal;
      wishes[i].size = 6;
      ladder.push_back(ChooseSizes(first_.sizes, wishes, Aim::kNearest));
    }
    ladder.push_back(LeastSizes(first_));
    int64_t too_large = std::numeric_limits<int64_t>::max();
    for (const SizeChoice& sizes : ladder) {
      int64_t total = 0;
      for (const auto& [id, size] : sizes) total += size;
      if (tried_.contains(sizes) || total >= too_large) continue;
      for (const Style style : {Style::kTypical, Style::kPositive, Style::kOnes}) {
        const absl::Status status = Try(sizes, style);
        if (status.ok()) std::tie(workable_, style_) = std::tuple(sizes, style);
        if (status.ok() || absl::IsUnimplemented(status) || Done()) return status.ok();
        if (absl::IsResourceExhausted(status)) too_large = total;
        if (absl::IsResourceExhausted(status)) break;
      }
    }
    return false;
  }

  // Every size changes if it can. Doubling keeps the sums and multiples that inference may have missed.
  void TryOtherSizes() {
    // The wished size only marks the batch.
    const std::vector<Wish> axes = InputWishes(first_, /*batch=*/1, /*other=*/3);
    const auto try_resized = [&](Aim aim, const auto& change) {
      std::vector<Wish> wishes = axes;
      for (Wish& wish : wishes) wish.size = change(workable_.at(wish.symbol.id), /*is_batch=*/wish.size == 1);
      const SizeChoice sizes = ChooseSizes(first_.sizes, wishes, aim);
      return Done() || ((sizes.empty() || !tried_.contains(sizes)) && Try(sizes, style_).ok());
    };
    if (try_resized(Aim::kRevealing, [&](int64_t size, bool is_batch) {
          return size + (is_batch || axes.size() > 4 ? 1 : 3);
        }))
      return;
    if (try_resized(Aim::kNearest,
                    [](int64_t size, bool is_batch) { return is_batch ? size + 1 : 2 * size; }))
      return;
    if (try_resized(Aim::kNearest, [](int64_t size, bool) { return 2 * size; })) return;
    try_resized(Aim::kNearest, [](int64_t size, bool is_batch) { return size + is_batch; });
  }

  std::vector<const Subgraph*> Unreached(const Model& model) const {
    std::vector<const Subgraph*> unreached;
    FindUnreached(*model.graph, coverage_, unreached);
    return unreached;
  }

  std::vector<size_t> UninformativeOutputs() const {
    std::vector<size_t> outputs;
    for (size_t i = 0; i < first_.graph->outputs().size(); ++i) {
      if (!coverage_.informative_outputs.contains(i)) outputs.push_back(i);
    }
    return outputs;
  }

  const Model &first_, &second_;
  Budget budget_;
  Device* device_;
  const decltype(VerifyOptions::progress)& progress_;

  int runs_ = 0;
  absl::Status device_failure_;
  Verdict verdict_;
  Coverage coverage_;
  absl::Status obstacle_;  // of the first trial that showed nothing
  int draws_ = 0;
  std::set<SizeChoice> tried_;
  // What the first successful trial used.
  SizeChoice workable_;
  Style style_ = Style::kTypical;
};

}  // namespace

absl::StatusOr<Verdict> Verify(const Model& first, const Model& second, const VerifyOptions& options) {
  const std::string outputs = Names(first.graph->outputs()), others = Names(second.graph->outputs());
  if (outputs != others) {
    return Verdict{.status = Verdict::Status::kFailed,
                   .reason = absl::StrCat("the outputs are ", others, ", not ", outputs)};
  }
  Verifier verifier(first, second, options);
  if (options.feed) {
    ABSL_RETURN_IF_ERROR(CheckFeed(first, *options.feed));
    const absl::Status status = verifier.Try(*options.feed);
    if (absl::IsInvalidArgument(status)) return Within("the model does not run on the given inputs", status);
  } else {
    verifier.TryOwnInputs();
  }
  return std::move(verifier).Conclude();
}

}  // namespace onnxopt
