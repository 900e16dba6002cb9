// Where each size can be read, during a walk through a graph in order.
#pragma once

#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graph/graph.h"

namespace onnxopt {

// Each answer is the earliest value that is still there and in scope.
class SizeIndex {
 public:
  // Longer vectors are found only as a whole.
  static constexpr size_t kMaxLength = 16;

  struct Place {
    Value* value = nullptr;
    int64_t offset = 0;
  };

  void Enter(const Graph& graph) { scope_.insert(&graph); }
  void Leave(const Graph& graph) { scope_.erase(&graph); }
  void AddContents(Value& value);
  void AddAxes(Value& tensor);

  // A value of that type, contents included.
  Value* Find(const Type& type) const;
  // An int64 vector in which these follow each other.
  Place FindElements(std::span<const Dim> run) const { return Find(elements_, run); }
  // A tensor in whose shape these follow each other.
  Place FindAxes(std::span<const Dim> run) const { return Find(axes_, run); }

 private:
  using Runs = absl::flat_hash_map<Shape, Place>;

  bool IsUsable(const Value* value) const;
  void AddRuns(Runs& runs, Value& value, std::span<const Dim> dims);
  Place Find(const Runs& runs, std::span<const Dim> run) const;

  absl::flat_hash_set<const Graph*> scope_;
  absl::flat_hash_map<std::tuple<DataType, Shape, Shape>, Value*> values_;
  Runs elements_, axes_;
};

}  // namespace onnxopt
