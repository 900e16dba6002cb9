#include "runtime/executor.h"

#include <cmath>
#include <new>
#include <stdexcept>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graph/clone.h"
#include "graph/io/limits.h"
#include "graph/io/schema.h"
#include "runtime/cuda/memory.h"
#include "runtime/ops/experimental.h"
#include "runtime/ops/operators.h"
#include "runtime/placement.h"

namespace onnxopt::runtime {
namespace {

using Data = std::vector<Datum>;

// About what these take, in nanoseconds.
constexpr double kNodeWork = 1500, kObserverWork = 500, kInstantiationWorkPerNode = 10000;
// Functions may call themselves, and the stack must hold.
constexpr int kMaxNesting = 128;

struct Plan;

// A node, and what is worth remembering from one trip of a loop to the next.
struct Step {
  const Node* node = nullptr;
  std::vector<const Value*> last_uses;
  std::vector<Plan> subgraphs;
  // The function's body for this call, its plan, and the input types that it was made for.
  std::unique_ptr<Graph> body;
  std::unique_ptr<Plan> body_plan;
  std::vector<Type> body_types;
};

struct Plan {
  explicit Plan(const Graph& planned) : graph(&planned), steps(planned.nodes().size()) {
    absl::flat_hash_set<const Value*> needed(planned.outputs().begin(), planned.outputs().end());
    needed.reserve(2 * steps.size());
    auto step = steps.rbegin();
    for (auto node = planned.nodes().rbegin(); node != planned.nodes().rend(); ++node, ++step) {
      step->node = &*node;
      const auto note = [&](std::span<Value* const> values) {
        for (const Value* value : values) {
          if (value && value->graph() == graph && needed.insert(value).second)
            step->last_uses.push_back(value);
        }
      };
      note(node->outputs());
      note(node->inputs());
      if (!node->subgraphs().empty()) note(CapturedValues(*node));
    }
  }

  const Graph* graph;
  std::vector<Step> steps;
};

Type TypeOf(const Datum& datum) {
  Type type;
  if (const Tensor* tensor = datum.tensor()) {
    type.element = tensor->type();
    type.shape = Shape(tensor->shape().begin(), tensor->shape().end());
  } else if (datum.sequence()) {
    type.containers = {Container::kSequence};
  }
  return type;
}

template <typename Function>
absl::Status ReplaceTensors(Datum& datum, Function replace) {
  if (const Tensor* tensor = datum.tensor()) {
    ABSL_ASSIGN_OR_RETURN(datum, replace(*tensor));
  } else if (datum.sequence()) {
    std::vector<Tensor> tensors = datum.Tensors();
    for (Tensor& element : tensors) {
      ABSL_ASSIGN_OR_RETURN(element, replace(element));
    }
    datum = Datum(tensors);
  }
  return absl::OkStatus();
}

// Whether one is a copy of the other. It looks at no element.
bool IsSame(const Datum& a, const Datum& b) {
  const Tensor *x = a.tensor(), *y = b.tensor();
  if (a.sequence() && b.sequence()) return a.sequence()->IsCopyOf(*b.sequence());
  if (!x || !y) return a.is_nothing() && b.is_nothing();
  return x->storage() == y->storage() && x->type() == y->type() && x->shape() == y->shape();
}

class Executor : public SubgraphRunner {
 public:
  Executor(Engine& engine, const Functions* functions)
      : engine_(engine), functions_(functions), device_(engine.options().device) {}

  absl::StatusOr<Data> RunModel(const Graph& graph, const Feed& feed) {
    for (const Value* input : graph.inputs()) {
      if (const auto fed = feed.find(input->name); fed != feed.end()) {
        Datum& datum = values_[input] = fed->second;
        ABSL_RETURN_IF_ERROR(Within(absl::StrCat("input '", input->name, "'"), TakeIn(datum)));
      }
    }
    Plan plan(graph);
    return HandOut(RunPlan(plan));
  }

  absl::StatusOr<Data> RunAlone(const Node& node, Data inputs) {
    if (inputs.size() != node.inputs().size()) {
      return Invalid("it has ", node.inputs().size(), " inputs, but ", inputs.size(), " are given");
    }
    for (Datum& input : inputs) ABSL_RETURN_IF_ERROR(TakeIn(input));
    Step step{&node};
    return HandOut(Compute(step, inputs));
  }

  absl::StatusOr<Data> RunSubgraph(const Graph& graph, Data inputs) override {
    const bool is_limited = std::isfinite(engine_.options().budget.work);
    if (is_limited && !state_.step->node->Is("If") && ++trips_ > kMaxLoopTrips)
      return OverBudget("the run's loops pass the limit of ", kMaxLoopTrips, " trips");
    std::vector<Plan>& plans = state_.step->subgraphs;
    const auto found = std::ranges::find(plans, &graph, &Plan::graph);
    return RunNested(found == plans.end() ? plans.emplace_back(graph) : *found, std::move(inputs));
  }

 private:
  // What depends on where in the nest of graphs the executor is.
  struct State {
    Step* step = nullptr;
    int depth = 0;
    bool in_loop = false, in_function = false, in_operator_body = false;
  };

  absl::Status MoveToHost(Data& data) {
    if (!device_) return absl::OkStatus();
    for (Datum& datum : data) {
      ABSL_RETURN_IF_ERROR(
          ReplaceTensors(datum, [&](const Tensor& tensor) { return device_->memory().Download(tensor); }));
    }
    return absl::OkStatus();
  }

  absl::Status MoveToDevice(Datum& datum) {
    if (!device_) return absl::OkStatus();
    return ReplaceTensors(datum, [&](const Tensor& tensor) { return device_->memory().Upload(tensor); });
  }

  absl::Status TakeIn(Datum& input) {
    ABSL_RETURN_IF_ERROR(MoveToDevice(input));
    return ApplyPrecision(input);
  }

  absl::StatusOr<Data> HandOut(absl::StatusOr<Data> outputs) {
    if (!device_) return outputs;
    device_->AddRun(counts_);
    if (outputs.ok()) {
      ABSL_RETURN_IF_ERROR(MoveToHost(*outputs));
    }
    // A kernel may have failed that no output waits for, or whose failure is behind another error.
    const absl::Status finished = device_->memory().Synchronize();
    if (!finished.ok() && !absl::IsUnavailable(outputs.status())) return finished;
    return outputs;
  }

  absl::Status ApplyPrecision(Datum& datum) {
    const Precision precision = engine_.options().precision;
    const bool rounds = precision == Precision::kFloat16 && !state_.in_operator_body;
    if (!rounds && precision != Precision::kFloat64) return absl::OkStatus();
    return ReplaceTensors(datum, [&](const Tensor& tensor) -> absl::StatusOr<Tensor> {
      const DataType type = engine_.Effective(tensor.type());
      if (rounds ? type != DataType::kFloat : type == tensor.type()) return tensor;
      Tensor result = Array(engine_, tensor).Cast(rounds ? DataType::kFloat16 : type).Cast(type).ToTensor();
      ABSL_RETURN_IF_ERROR(engine_.Take());
      return result;
    });
  }

  absl::StatusOr<Datum> Fetch(const Value* value) {
    if (!value) return Datum();
    if (const auto found = values_.find(value); found != values_.end()) return found->second;
    if (!value->weight) return Invalid("'", value->name, "' has no value");
    if (const auto found = loop_weights_.find(value); found != loop_weights_.end()) return found->second;
    // A sparse weight can be far larger than its model.
    const Weight& weight = *value->weight;
    if (!value->sparse.empty() && !engine_.Admit(weight.type(), weight.shape())) return engine_.Take();
    // An operator's body has new weights each time, so the device would keep them in vain.
    absl::StatusOr<Tensor> tensor =
        device_ && !state_.in_operator_body ? device_->memory().Load(weight) : weight.Load();
    if (!tensor.ok()) return Within(absl::StrCat("weight '", value->name, "'"), tensor.status());
    Datum datum = *std::move(tensor);
    ABSL_RETURN_IF_ERROR(ApplyPrecision(datum));
    // An operator's body can be replaced between trips, and another value can then take this one's address.
    if (state_.in_loop && !state_.in_operator_body) loop_weights_[value] = datum;
    return datum;
  }

  absl::StatusOr<Data> FetchAll(std::span<Value* const> values) {
    Data data(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      ABSL_ASSIGN_OR_RETURN(data[i], Fetch(values[i]));
    }
    return data;
  }

  absl::StatusOr<Data> RunNested(Plan& plan, Data inputs) {
    const std::vector<Value*>& formal = plan.graph->inputs();
    // Below IR version 4, a subgraph lists its initializers after its real inputs.
    const auto has_default = [](const Value* input) { return input->weight.has_value(); };
    if (inputs.size() > formal.size() ||
        !std::all_of(formal.begin() + std::ssize(inputs), formal.end(), has_default)) {
      return Invalid("its graph takes ", formal.size(), " inputs, but gets ", inputs.size());
    }
    if (state_.depth > kMaxNesting) return Invalid("graphs and calls nest more than ", kMaxNesting, " deep");
    if (!engine_.Charge(kNodeWork)) return engine_.Take();
    for (size_t i = 0; i < inputs.size(); ++i) values_[formal[i]] = std::move(inputs[i]);
    absl::StatusOr<Data> outputs = RunPlan(plan);
    // After a failure the run can go on with a stand-in, so nothing of this graph may stay behind.
    if (!outputs.ok()) ForEachValue(*plan.graph, [&](const Value& value) { values_.erase(&value); });
    return outputs;
  }

  absl::StatusOr<Data> RunPlan(Plan& plan) {
    for (Step& step : plan.steps) {
      if (const absl::Status status = RunStep(step); !status.ok())
        return Within(Describe(*step.node), status);
      for (const Value* value : step.last_uses) values_.erase(value);
    }
    absl::StatusOr<Data> outputs = FetchAll(plan.graph->outputs());
    for (const Value* value : plan.graph->outputs()) values_.erase(value);
    for (const Value* value : plan.graph->inputs()) values_.erase(value);
    return outputs;
  }

  absl::Status RunStep(Step& step) {
    const Node& node = *step.node;
    Observer* observer = state_.in_function ? nullptr : engine_.options().observer;
    if (node.Is("Constant") && node.output() && node.output()->weight) return RunConstant(node, observer);
    ABSL_ASSIGN_OR_RETURN(Data inputs, FetchAll(node.inputs()));
    absl::StatusOr<Data> outputs = Compute(step, inputs);
    if (observer) {
      if (outputs.ok() && !engine_.Charge(kObserverWork)) return engine_.Take();
      ABSL_RETURN_IF_ERROR(MoveToHost(inputs));
      if (absl::IsUnimplemented(outputs.status())) {
        outputs = observer->StandIn(node, inputs, outputs.status());
        if (outputs.ok()) {
          ABSL_RETURN_IF_ERROR(Finish(node, *outputs));
        }
      }
      ABSL_RETURN_IF_ERROR(outputs.status());
      ABSL_RETURN_IF_ERROR(Show(*observer, node, inputs, *outputs));
    }
    ABSL_RETURN_IF_ERROR(outputs.status());
    for (size_t i = 0; i < outputs->size(); ++i) {
      if (node.output(i)) values_[node.output(i)] = std::move((*outputs)[i]);
    }
    return absl::OkStatus();
  }

  // The observer sees copies on the host. What it does not replace stays on the device.
  absl::Status Show(Observer& observer, const Node& node, const Data& inputs, Data& outputs) {
    if (!device_) return observer.AfterNode(node, inputs, outputs);
    Data copies = outputs;
    ABSL_RETURN_IF_ERROR(MoveToHost(copies));
    Data seen = copies;
    ABSL_RETURN_IF_ERROR(observer.AfterNode(node, inputs, seen));
    seen.resize(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (IsSame(seen[i], copies[i])) continue;
      outputs[i] = std::move(seen[i]);
      ABSL_RETURN_IF_ERROR(MoveToDevice(outputs[i]));
    }
    return absl::OkStatus();
  }

  // Its value is a weight like any other, loaded where it is used, unless the observer replaces it.
  absl::Status RunConstant(const Node& node, Observer* observer) {
    if (!engine_.Charge(kNodeWork)) return engine_.Take();
    if (!observer) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(Data outputs, FetchAll(node.outputs().first(1)));
    ABSL_RETURN_IF_ERROR(MoveToHost(outputs));
    const Datum loaded = outputs[0];
    ABSL_RETURN_IF_ERROR(observer->AfterNode(node, {}, outputs));
    outputs.resize(1);
    const Tensor* tensor = outputs[0].tensor();
    if (!tensor || !Identical(*tensor, *loaded.tensor())) values_[node.output()] = outputs[0];
    return absl::OkStatus();
  }

  // Leaves one entry for each output, at the run's precision.
  absl::Status Finish(const Node& node, Data& outputs) {
    for (size_t i = outputs.size(); i < node.outputs().size(); ++i) {
      if (node.output(i)) return Invalid("it has no output ", i);
    }
    outputs.resize(node.outputs().size());
    for (Datum& output : outputs) {
      // A sequence's elements have been through here already.
      if (output.tensor()) {
        ABSL_RETURN_IF_ERROR(CheckRank(output.tensor()->shape().size()));
        ABSL_RETURN_IF_ERROR(ApplyPrecision(output));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Data> Compute(Step& step, const Data& inputs) {
    if (!engine_.Charge(kNodeWork)) return engine_.Take();
    const State outer = state_;
    state_.step = &step;
    ++state_.depth;
    absl::StatusOr<Data> outputs;
    try {
      outputs = device_ ? Place(step, inputs) : Dispatch(step, inputs);
    } catch (const std::bad_alloc&) {
      outputs = OverBudget("out of memory");
    } catch (const std::length_error&) {
      outputs = OverBudget("out of memory");
    }
    state_ = outer;
    engine_.UseHost(false);
    if (!outer.in_loop) {
      step.subgraphs.clear();
      step.body_plan.reset();
      step.body.reset();
      if (!loop_weights_.empty()) loop_weights_.clear();
    }
    if (outputs.ok()) {
      ABSL_RETURN_IF_ERROR(Finish(*step.node, *outputs));
    }
    return outputs;
  }

  // Runs a node on the side where it belongs, and counts it. The nodes of an operator's body count as that
  // operator, while those of a subgraph or a local function count for themselves.
  absl::StatusOr<Data> Place(Step& step, const Data& inputs) {
    const Node& node = *step.node;
    const bool counts = !state_.in_operator_body, is_call = functions_ && functions_->Find(node);
    const bool is_shape_arithmetic = !is_call && IsShapeArithmetic(node, inputs, *device_);
    engine_.UseHost(is_shape_arithmetic);
    const bool outer_host_work = engine_.ExchangeHostWork(false);
    absl::StatusOr<Data> outputs = Dispatch(step, inputs);
    const bool fell_back = engine_.ExchangeHostWork(outer_host_work);
    if (!outputs.ok()) return outputs;
    if (fell_back) {
      // Left on the host, small results would pass for sizes.
      for (Datum& output : *outputs) ABSL_RETURN_IF_ERROR(MoveToDevice(output));
      if (!counts) engine_.NoteHostWork();
    }
    if (counts && !is_call && !node.Is("Constant"))
      ++(fell_back             ? counts_.on_host[node.op]
         : is_shape_arithmetic ? counts_.shape_arithmetic
                               : counts_.on_device);
    return outputs;
  }

  absl::StatusOr<Data> Dispatch(Step& step, const Data& inputs) {
    const Node& node = *step.node;
    if (const Function* function =
            functions_ && !state_.in_operator_body ? functions_->Find(node) : nullptr) {
      if (!step.body) {
        ABSL_RETURN_IF_ERROR(SetBody(step, *function));
      }
      return RunBody(step, inputs);
    }
    if (!node.domain.empty())
      return Unsupported("the runtime has no operators of domain '", node.domain, "'");
    const Operator* experimental = FindExperimentalOperator(node);
    if (!experimental && SinceVersion(node) == 0) {
      return Unsupported("ONNX ", OnnxLibraryVersion(), " does not define ", node.op, " at opset ",
                         node.opset);
    }
    if (const Operator* op = experimental ? experimental : FindOperator(node.op)) {
      state_.in_loop |= !node.subgraphs().empty() && node.op != "If";
      Call call(engine_, node, inputs, *this);
      return RunKernel(*op, call);
    }

    std::vector<Type> types(inputs.size());
    std::ranges::transform(inputs, types.begin(), TypeOf);
    // Its body reshapes with a -1, which an empty tensor does not settle.
    if (node.op == "RotaryEmbedding" && !types.empty() && types[0].shape && Product(*types[0].shape) == 0)
      return Data{inputs[0]};
    if (!step.body || types != step.body_types) {
      ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<const Function> function, SchemaFunction(node, types));
      if (!function) return Unsupported("the runtime does not implement ", node.op);
      for (const Attribute& attribute : node.attributes) {
        const auto& others = function->attributes_without_default;
        if (!function->defaults.Has(attribute.name) && std::ranges::count(others, attribute.name) == 0) {
          return Unsupported("attribute '", attribute.name, "' is unknown");
        }
      }
      ABSL_RETURN_IF_ERROR(SetBody(step, *function));
      step.body_types = std::move(types);
    }
    state_.in_operator_body = true;
    return RunBody(step, inputs);
  }

  absl::Status SetBody(Step& step, const Function& function) {
    double nodes = 0;
    ForEachNode(function.body, [&](const Node&) { ++nodes; });
    if (!engine_.Charge(kInstantiationWorkPerNode * nodes)) return engine_.Take();
    ABSL_ASSIGN_OR_RETURN(step.body, Instantiate(function, *step.node));
    step.body_plan = std::make_unique<Plan>(*step.body);
    return absl::OkStatus();
  }

  absl::StatusOr<Data> RunBody(Step& step, const Data& inputs) {
    Data supplied;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (step.node->input(i)) supplied.push_back(inputs[i]);
    }
    state_.in_function = true;
    return RunNested(*step.body_plan, std::move(supplied));
  }

  Engine& engine_;
  const Functions* functions_;
  Device* device_;
  NodeCounts counts_;
  State state_;
  int64_t trips_ = 0;
  // Each call has its own copy of a function's body, so one table serves all graphs.
  absl::flat_hash_map<const Value*, Datum> values_;
  // Kept until the outermost loop ends.
  absl::flat_hash_map<const Value*, Datum> loop_weights_;
};

}  // namespace

absl::StatusOr<Data> ExecuteModel(Engine& engine, const Model& model, const Feed& feed) {
  return Executor(engine, model.functions.empty() ? nullptr : &model.functions).RunModel(*model.graph, feed);
}

absl::StatusOr<Data> ExecuteNode(Engine& engine, const Node& node, std::span<const Datum> inputs) {
  absl::StatusOr<Data> outputs = Executor(engine, nullptr).RunAlone(node, Data(inputs.begin(), inputs.end()));
  if (!outputs.ok()) return Within(Describe(node), outputs.status());
  return outputs;
}

}  // namespace onnxopt::runtime
