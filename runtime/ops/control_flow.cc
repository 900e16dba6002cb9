// Operators that run subgraphs.
#include "graph/node_arguments.h"
#include "runtime/ops/operators.h"

namespace onnxopt::runtime {
namespace {

using Data = std::vector<Datum>;

absl::Status ReturnData(Call& call, const Data& data) {
  for (const Datum& datum : data) ABSL_RETURN_IF_ERROR(call.Return(datum));
  return absl::OkStatus();
}

absl::StatusOr<Array> AsArray(const Call& call, const Datum& datum) {
  if (!datum.tensor()) return Invalid("its body must give a tensor for each condition and scan output");
  return Array(call.engine(), *datum.tensor());
}

// Collects what the trips give for the body's outputs from `first` on.
class ScanOutputs {
 public:
  ScanOutputs(const Call& call, const Graph& body, size_t first)
      : call_(call), values_(body.outputs().subspan(first)), slices_(values_.size()) {}

  size_t size() const { return values_.size(); }

  // Takes them off the end of a trip's outputs.
  absl::Status Add(Data& outputs) {
    // Each slice takes some bytes beside its elements, and may have none of those.
    ABSL_RETURN_IF_ERROR(call_.engine().Reserve({++trips_, static_cast<int64_t>(size()), 16}, 0));
    for (size_t i = size(); i-- > 0; outputs.pop_back()) {
      ABSL_ASSIGN_OR_RETURN(Array slice, AsArray(call_, outputs.back()));
      slices_[i].push_back(std::move(slice));
    }
    return absl::OkStatus();
  }

  // With the trips along axis 0.
  Array Stacked(size_t index) const {
    if (trips_ > 0) return Stack(slices_[index], 0);
    // Without a trip, only what is known of the body's output can tell the type and the other sizes.
    const Value& value = *values_[index];
    Declaration known = DeclarationOf(value.type);
    if (value.declared && known.element == DataType::kUndefined) known.element = value.declared->element;
    if (value.declared && !known.shape) known.shape = value.declared->shape;
    if (known.element == DataType::kUndefined) {
      return Array(call_.engine()).Fail(Unsupported("no trip ran, and '", value.name, "' has no known type"));
    }
    Ints shape = {0};
    if (known.shape) {
      for (const Declaration::Size& size : *known.shape) shape.push_back(size.value.value_or(0));
    }
    return Scalar(call_.engine(), call_.engine().Effective(known.element), 0).Broadcast(shape);
  }

 private:
  const Call& call_;
  std::span<Value* const> values_;
  std::vector<std::vector<Array>> slices_;
  int64_t trips_ = 0;
};

absl::Status If(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const int64_t condition, ReadInt(call.input(0)));
  ABSL_ASSIGN_OR_RETURN(const Graph* branch, call.Subgraph(condition ? "then_branch" : "else_branch"));
  ABSL_ASSIGN_OR_RETURN(const Data outputs, call.Run(*branch, {}));
  return ReturnData(call, outputs);
}

absl::Status Loop(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Graph* body, call.Subgraph("body"));
  ABSL_ASSIGN_OR_RETURN(const int64_t trips, call.IntInput(0, INT64_MAX));
  ABSL_ASSIGN_OR_RETURN(int64_t goes_on, call.IntInput(1, 1));
  // The condition, and then the values that are carried from trip to trip.
  Data state = {call.has_input(1) ? call.inputs()[1] : Tensor::Scalar(true)};
  for (size_t i = 2; i < call.inputs().size(); ++i) state.push_back(call.inputs()[i]);
  if (body->outputs().size() < state.size()) return Invalid("its body has too few outputs");
  ScanOutputs scans(call, *body, state.size());
  for (int64_t trip = 0; trip < trips && goes_on; ++trip) {
    state.insert(state.begin(), Tensor::Scalar(trip));
    ABSL_ASSIGN_OR_RETURN(state, call.Run(*body, std::move(state)));
    ABSL_RETURN_IF_ERROR(scans.Add(state));
    // ONNX's table would ignore the body's condition where the node has none, but ONNX Runtime heeds it.
    ABSL_ASSIGN_OR_RETURN(const Array condition, AsArray(call, state[0]));
    ABSL_ASSIGN_OR_RETURN(goes_on, ReadInt(condition));
  }
  state.erase(state.begin());
  ABSL_RETURN_IF_ERROR(ReturnData(call, state));
  for (size_t i = 0; i < scans.size(); ++i) ABSL_RETURN_IF_ERROR(call.Return(scans.Stacked(i)));
  return absl::OkStatus();
}

int64_t EntryOf(const Ints& list, size_t index) { return index < list.size() ? list[index] : 0; }

// The last `scanned` inputs are scanned along axis 0. Gives the final states and then the scan outputs.
absl::StatusOr<std::vector<Array>> ScanFirstAxis(const Call& call, std::vector<Array> inputs, size_t scanned,
                                                 const Ints& directions) {
  ABSL_ASSIGN_OR_RETURN(const Graph* body, call.Subgraph("body"));
  const size_t states = inputs.size() - scanned;
  if (body->outputs().size() < states) return Invalid("its body has too few outputs");
  const int64_t length = inputs.back().dim(0);
  for (size_t i = states; i < inputs.size(); ++i) {
    if (inputs[i].dim(0) != length) return Invalid("its scan inputs differ in length");
    if (EntryOf(directions, i - states)) inputs[i] = inputs[i].Flip(0);
  }
  ScanOutputs scans(call, *body, states);
  for (int64_t trip = 0; trip < length; ++trip) {
    Data data;
    for (size_t i = 0; i < inputs.size(); ++i) {
      data.emplace_back((i < states ? inputs[i] : inputs[i].At(0, trip)).ToTensor());
    }
    ABSL_RETURN_IF_ERROR(call.engine().status());
    ABSL_ASSIGN_OR_RETURN(data, call.Run(*body, std::move(data)));
    ABSL_RETURN_IF_ERROR(scans.Add(data));
    for (size_t i = 0; i < states; ++i) {
      ABSL_ASSIGN_OR_RETURN(inputs[i], AsArray(call, data[i]));
    }
  }
  inputs.resize(states, Array(call.engine()));
  for (size_t i = 0; i < scans.size(); ++i) inputs.push_back(scans.Stacked(i));
  return inputs;
}

// Opset 8: axis 0 of everything is a batch, whose sequences may differ in length.
absl::Status ScanBatches(Call& call, const std::vector<Array>& inputs, size_t scanned) {
  const size_t states = inputs.size() - scanned;
  const int64_t batch = inputs.back().dim(0), longest = inputs.back().dim(1);
  if (batch == 0) return Unsupported("an empty batch leaves the shapes of the outputs open");
  const Array given_lengths = call.InputOr(0, DataType::kInt64, static_cast<double>(longest));
  ABSL_ASSIGN_OR_RETURN(const Ints lengths, ReadInts(given_lengths.Broadcast({batch})));
  std::vector<std::vector<Array>> outputs;
  for (int64_t b = 0; b < batch && call.ok(); ++b) {
    std::vector<Array> sample;
    for (size_t i = 0; i < inputs.size(); ++i) {
      sample.push_back(i < states ? inputs[i].At(0, b) : inputs[i].At(0, b).Slice(0, 0, lengths[b]));
    }
    ABSL_ASSIGN_OR_RETURN(sample, ScanFirstAxis(call, sample, scanned, call.IntList("directions")));
    outputs.resize(sample.size());
    for (size_t i = 0; i < sample.size(); ++i) {
      const Ints none(sample[i].rank());
      const Ints rest = i < states ? none : Replaced(none, 0, {longest - lengths[b]});
      outputs[i].push_back(Pad(sample[i], none, rest, Like(sample[i], 0)));
    }
  }
  for (const std::vector<Array>& output : outputs) ABSL_RETURN_IF_ERROR(call.Return(Stack(output, 0)));
  return absl::OkStatus();
}

absl::Status Scan(Call& call) {
  std::vector<Array> arrays = call.AllInputs(call.opset() < 9 ? 1 : 0);
  const int64_t scanned = call.Int("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(arrays)) return Invalid("num_scan_inputs is out of range");
  if (call.opset() < 9) return ScanBatches(call, arrays, scanned);
  const size_t states = arrays.size() - scanned;
  for (size_t i = states; i < arrays.size(); ++i) {
    ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(EntryOf(call.IntList("scan_input_axes"), i - states),
                                                        arrays[i].rank()));
    arrays[i] = arrays[i].MoveAxis(axis, 0);
  }
  ABSL_ASSIGN_OR_RETURN(arrays, ScanFirstAxis(call, arrays, scanned, call.IntList("scan_input_directions")));
  for (size_t i = states; i < arrays.size(); ++i) {
    if (EntryOf(call.IntList("scan_output_directions"), i - states)) arrays[i] = arrays[i].Flip(0);
    ABSL_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(EntryOf(call.IntList("scan_output_axes"), i - states),
                                                        arrays[i].rank()));
    arrays[i] = arrays[i].MoveAxis(0, axis);
  }
  return call.ReturnAll(arrays);
}

absl::Status SequenceMap(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Graph* body, call.Subgraph("body"));
  if (!call.has_input(0) || !call.inputs()[0].sequence()) return Invalid("input 0 must be a sequence");
  const size_t length = call.inputs()[0].sequence()->size();
  std::vector<std::vector<Tensor>> results(body->outputs().size());
  for (size_t trip = 0; trip < length; ++trip) {
    Data data;
    for (const Datum& input : call.inputs()) {
      if (input.sequence() && input.sequence()->size() != length)
        return Invalid("its sequences differ in length");
      data.push_back(input.sequence() ? (*input.sequence())[trip] : input);
    }
    ABSL_ASSIGN_OR_RETURN(data, call.Run(*body, std::move(data)));
    for (size_t i = 0; i < results.size(); ++i) {
      if (!data[i].tensor()) return Invalid("its body must give tensors");
      results[i].push_back(*data[i].tensor());
    }
  }
  for (const std::vector<Tensor>& result : results) ABSL_RETURN_IF_ERROR(call.Return(Datum(result)));
  return absl::OkStatus();
}

}  // namespace

constexpr Kernels kControlFlowKernels = {
    {"If", If},
    {"Loop", Loop},
    {"Scan", Scan,
     "directions num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions"},
    {"SequenceMap", SequenceMap},
};

}  // namespace onnxopt::runtime
