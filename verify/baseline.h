// One run of the original model, kept for comparison, and the rounding noise of what was kept.
#pragma once

#include <functional>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "runtime/runtime.h"
#include "verify/compare.h"

namespace onnxopt {

// A value at one moment of a run. Two models share it by its name.
struct Moment {
  std::string_view name;
  int visit = 0;  // counts the trips of a loop

  bool operator==(const Moment&) const = default;
  template <typename H>
  friend H AbslHashValue(H state, const Moment& moment) {
    return H::combine(std::move(state), moment.name, moment.visit);
  }
};

// Counts how often each node has run. A node goes by the name of its first output.
class Clock {
 public:
  Moment Now(const Node& node) const;
  Moment Tick(const Node& node);

 private:
  absl::flat_hash_map<const Node*, int> visits_;
};

struct Observation {
  Datum value;
  Noise noise;
};

// A node that other runs do not compute for themselves, as long as its inputs agree. Either the least change
// of an input can flip its output, or it cannot run and has stand-ins for outputs.
struct PinnedNode {
  const Node* node;
  std::vector<Observation> inputs;
  std::vector<Datum> outputs;
  bool is_stand_in = false;
  // No rounding has touched its inputs, so another model must reach the same outputs by itself.
  bool is_exact = false;
};

struct StandInCause {
  const Node* node;
  std::string message;
};

// An error ends the run.
using NodeListener =
    std::function<absl::Status(const Node&, std::span<const Datum> inputs, std::span<const Datum> outputs)>;

using NodeVisitor = std::function<absl::Status(const Node&, const Moment&, std::span<const Datum> inputs,
                                               std::vector<Datum>& outputs)>;

// Where a feed comes from.
enum class Origin {
  kGiven,     // by the user
  kOrdinary,  // generated, with everyday values
  kFurther,   // generated to reach a threshold, a branch or an extreme
};

class Baseline {
 public:
  struct Options {
    Budget budget;
    Origin origin = Origin::kOrdinary;
    // Keep every node's outputs, to locate a difference.
    bool keep_all = false;
    NodeListener after_node;
  };

  // The model and the feed must outlive this.
  Baseline(const Model& model, const Feed& feed, Options options)
      : model_(model), feed_(feed), options_(std::move(options)) {}

  absl::Status Record();
  // Told of each node of the recorded run, and of the runs that are compared with it.
  absl::Status AfterNode(const Node& node, std::span<const Datum> inputs,
                         std::span<const Datum> outputs) const {
    return options_.after_node ? options_.after_node(node, inputs, outputs) : absl::OkStatus();
  }

  const Model& model() const { return model_; }
  const Feed& feed() const { return feed_; }
  Origin origin() const { return options_.origin; }
  const Budget& budget() const { return options_.budget; }
  const std::vector<Observation>& outputs() const { return outputs_; }
  const Observation* FindValue(const Moment& moment) const;
  const PinnedNode* FindPinned(const Moment& moment) const;
  // The steps where rounding may have made a near tie.
  std::vector<const PinnedNode*> Ties() const;
  // The nodes that could not run.
  const std::vector<StandInCause>& stand_ins() const { return stand_ins_; }
  const absl::flat_hash_set<const Graph*>& entered() const { return entered_; }

  // `observation` is one of this baseline's. Noise is measured only once a comparison fails without it: first
  // against a float64 run, then against float64 runs that are perturbed as rounding could have.
  Comparison Judge(const Observation& observation, const Datum& got);
  // Does all of those runs now.
  void MeasureNoise();

  // Runs a model with this baseline's stand-ins. `visit` sees each node, and may replace its outputs.
  absl::StatusOr<std::vector<Datum>> Rerun(const Model& model, const Feed& feed, RunOptions options,
                                           const NodeVisitor& visit) const;

 private:
  class Recorder;

  Observation Observe(Datum value) const;
  // False once all runs are done.
  bool MeasureMoreNoise();

  const Model& model_;
  const Feed& feed_;
  Options options_;
  int noise_runs_ = 0;
  std::vector<Observation> outputs_;
  absl::node_hash_map<Moment, Observation> values_;
  absl::node_hash_map<Moment, PinnedNode> pinned_;
  absl::flat_hash_map<Moment, const PinnedNode*> renamed_;
  std::vector<StandInCause> stand_ins_;
  absl::flat_hash_set<const Graph*> entered_;
};

}  // namespace onnxopt
