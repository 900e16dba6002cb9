// One execution of one node, as an operator's kernel sees it.
#pragma once

#include "runtime/array_math.h"
#include "runtime/shapes.h"

namespace onnxopt::runtime {

// Runs the subgraphs of the node that is being executed.
class SubgraphRunner {
 public:
  virtual ~SubgraphRunner() = default;
  virtual absl::StatusOr<std::vector<Datum>> RunSubgraph(const Graph& graph, std::vector<Datum> inputs) = 0;
};

// Asking for an input that is missing, or for an attribute of another kind, notes an error in the engine.
class Call {
 public:
  Call(Engine& engine, const Node& node, std::span<const Datum> inputs, SubgraphRunner& runner)
      : engine_(engine), node_(node), inputs_(inputs), runner_(runner) {}

  Engine& engine() const { return engine_; }
  bool ok() const { return engine_.ok(); }
  const Node& node() const { return node_; }
  int opset() const { return node_.opset; }

  std::span<const Datum> inputs() const { return inputs_; }
  bool has_input(size_t index) const { return index < inputs_.size() && !inputs_[index].is_nothing(); }
  Array input(size_t index) const;
  // A scalar of that type where the input is left out.
  Array InputOr(size_t index, DataType type, double fallback) const;
  // From `first` on.
  std::vector<Array> AllInputs(size_t first = 0) const;
  absl::StatusOr<int64_t> IntInput(size_t index, int64_t fallback) const;
  // The input, or else the attribute that older opsets have in its place. Null where there is neither.
  absl::StatusOr<std::optional<Ints>> IntsInput(size_t index, std::string_view attribute = "") const;

  bool Has(std::string_view name) const { return node_.attributes.Has(name); }
  // Without a fallback, the attribute is required.
  int64_t Int(std::string_view name, std::optional<int64_t> fallback = std::nullopt) const;
  double Float(std::string_view name, float fallback) const;
  Ints IntList(std::string_view name, const Ints& fallback = {}) const;
  std::vector<float> FloatList(std::string_view name) const;
  std::vector<std::string> StringList(std::string_view name) const;
  // One of `choices`, of which the first is the default. Any other value is Unimplemented.
  std::string_view Choice(std::string_view name, std::initializer_list<std::string_view> choices) const;
  // An element type, as the run's precision makes it.
  DataType TypeAttribute(std::string_view name, DataType fallback) const;
  // The attribute "axis", counted from the front.
  absl::StatusOr<int> Axis(int rank, std::optional<int64_t> fallback) const;

  absl::StatusOr<const Graph*> Subgraph(std::string_view name) const;
  absl::StatusOr<std::vector<Datum>> Run(const Graph& subgraph, std::vector<Datum> inputs) const {
    return runner_.RunSubgraph(subgraph, std::move(inputs));
  }

  size_t output_count() const { return node_.outputs().size(); }
  bool wants_output(size_t index) const { return node_.output(index) != nullptr; }
  // Each gives the next output, and returns the engine's status.
  absl::Status Return(const Array& output);
  absl::Status Return(Datum output);
  absl::Status ReturnAll(std::span<const Array> outputs);
  absl::Status ReturnAll(std::initializer_list<Array> outputs) { return ReturnAll(std::span(outputs)); }
  std::vector<Datum> TakeOutputs() { return std::move(outputs_); }

  // From now on, inputs of half precision come as float32, and float32 outputs are rounded to that type.
  // Fails unless all float inputs have one type.
  absl::Status ComputeInFloat32();

 private:
  template <typename T>
  const T* Find(std::string_view name) const;

  Engine& engine_;
  const Node& node_;
  std::span<const Datum> inputs_;
  SubgraphRunner& runner_;
  std::vector<Datum> outputs_;
  DataType half_type_ = DataType::kUndefined;
};

// Fails unless the array has this shape, where -1 stands for any size.
absl::Status RequireShape(std::string_view name, const Array& array, const Ints& shape);
absl::Status RequireFloat(const Array& array);

}  // namespace onnxopt::runtime
