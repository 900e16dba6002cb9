// The reference runtime: runs a model, or one node.
#pragma once

#include <limits>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/model.h"
#include "runtime/datum.h"

namespace onnxopt {

class Device;

enum class Precision {
  kStrict,   // each type as the model states it; half precision accumulates in float32
  kTf32,     // float32 factors of matrix products and convolutions are first rounded to 10 fraction bits
  kFloat16,  // every float32 weight, input and node result is rounded to float16's precision and range
  kFloat64,  // float16, bfloat16 and float32 are all double: inputs, weights, Casts, results and outputs
};

// Passing a limit fails with ResourceExhausted, before the work or the allocation happens.
struct Budget {
  // Over the whole run, in nanoseconds of one core. They are estimated from the work, and read from no clock.
  double work = std::numeric_limits<double>::infinity();
  // Bytes of computed tensors that are alive at once.
  int64_t bytes = std::numeric_limits<int64_t>::max();
  // Unless it is null, the run adds its work to this account. Runs that share one must not overlap.
  std::shared_ptr<double> spent;
};

// Watches a run, and may steer it. It sees the nodes of the model's graph and of its subgraphs, on every
// trip and on the calling thread, but not those inside functions.
class Observer {
 public:
  virtual ~Observer() = default;
  // Called after a node has run, and free to replace its outputs. There is an entry for each input and
  // output.
  virtual absl::Status AfterNode(const Node& node, std::span<const Datum> inputs,
                                 std::vector<Datum>& outputs) = 0;
  // Called for a node that failed as Unimplemented, with that error. AfterNode follows if it gives outputs.
  virtual absl::StatusOr<std::vector<Datum>> StandIn(const Node& /*node*/, std::span<const Datum> /*inputs*/,
                                                     const absl::Status& error) {
    return error;
  }
};

struct RunOptions {
  Precision precision = Precision::kStrict;
  Budget budget;
  Observer* observer = nullptr;
  // A random operator's numbers depend on this, on its output's name and on how often it has run, and on
  // nothing else. Two models that keep that name therefore draw the same numbers.
  uint64_t seed = 0;
  // 0 stands for all cores. No result depends on it.
  int threads = 0;
  // Null stands for the CPU. The feed, the outputs and what an observer sees are on the host either way.
  Device* device = nullptr;
};

using Feed = std::map<std::string, Datum>;

// Whether the feed has every input without a default, no other name, and the declared types and sizes.
absl::Status CheckFeed(const Model& model, const Feed& feed);

// The model's outputs, in order. Checks the feed first, and needs no inferred types. An error names the node,
// and is Unimplemented where the runtime lacks the operator, or the operator lacks that type or mode.
absl::StatusOr<std::vector<Datum>> Run(const Model& model, const Feed& feed, const RunOptions& options = {});

// The outputs of one node that has no subgraphs and calls no local function. Of the node's connections it
// reads only which are present, so they may hold other types and shapes than `inputs` do.
absl::StatusOr<std::vector<Datum>> RunNode(const Node& node, std::span<const Datum> inputs,
                                           const RunOptions& options = {});

// As the Cast operator converts.
absl::StatusOr<Tensor> CastTensor(const Tensor& tensor, DataType type);

// Such as "cpu (OpenBLAS 0.3.34, 8 threads)".
std::string DescribeCpuBackend();

}  // namespace onnxopt
