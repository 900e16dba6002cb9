// What an inference rule works with.
#pragma once

#include <functional>

#include "graph/model.h"
#include "graph/operator_rows.h"

namespace onnxopt::inference {

// The contents of larger tensors are not followed.
inline constexpr int64_t kMaxContents = 64;

// A longer expression becomes a symbol, so that the time per node stays bounded.
inline constexpr int64_t kMaxComplexity = 48;

// Whether the contents of such a tensor are followed.
bool HasFollowedContents(DataType element, const Shape& shape);

// One node's view of the analysis. A rule sets what it can tell of `outputs`, and leaves the rest unknown.
class Context {
 public:
  // `demands` collects what the node forces on its sizes, unless it is null.
  Context(const Node& node, SizeFacts& sizes, bool conditional, std::set<Constraint>* demands);

  const Node& node;
  // Each starts with the first input's element type.
  std::vector<Type> outputs;

  Type& out() { return outputs[0]; }
  // An input that is left out has an unknown type.
  const Type& in(int index) const;
  const Shape* shape(int index) const { return in(index).shape ? &*in(index).shape : nullptr; }
  const std::vector<Dim>* contents(int index) const {
    return in(index).contents ? &*in(index).contents : nullptr;
  }
  // With new symbols where the contents are unknown. Null where even their number is.
  std::optional<std::vector<Dim>> ContentsOrUnknown(int index);

  Dim UnknownSize() { return sizes_.NewSymbol(); }
  Dim UnknownInteger() { return sizes_.NewSymbol(Symbol::Kind::kInteger); }
  Shape UnknownShape(size_t rank);
  // For a sum of any number of sizes.
  Dim AddSizes(const Dim& a, const Dim& b) { return a.complexity() > kMaxComplexity ? UnknownSize() : a + b; }
  // A size that an integer states, unless it may be negative.
  Dim SizeFrom(const Dim& integer) { return AlwaysAtMost(0, integer) ? integer : UnknownSize(); }

  // Guides the verifier's choice of sizes, and proves nothing.
  void Record(Constraint::Kind kind, const Dim& a, const Dim& b);
  // Records what every runtime enforces, so that the analysis may rely on it.
  void Demand(Constraint::Kind kind, const Dim& a, const Dim& b);
  // Demands an equality that no runtime enforces. The verifier keeps to it even where the node may not run.
  void Assume(const Dim& a, const Dim& b);
  // These demand the constraint, and fail where it cannot hold. They return the resulting size.
  absl::StatusOr<Dim> Unify(const Dim& a, const Dim& b);
  absl::StatusOr<Dim> Broadcast(const Dim& a, const Dim& b);
  absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b);

  // Sets the output's contents, if they are followed, from its index to an element or null.
  void SetContents(Type& output, const std::function<std::optional<Dim>(const Ints& index)>& element_at);

 private:
  SizeFacts& sizes_;
  bool conditional_;
  std::set<Constraint>* demands_;
};

// The element of a tensor whose contents are known, with broadcasting. Null where they are not.
std::optional<Dim> ElementAt(const Type& type, const Ints& index);

// If, Loop and Scan. `infer_body` infers a subgraph whose inputs have their types.
void InferControlFlow(Context& context, const std::function<void(Graph&)>& infer_body);

}  // namespace onnxopt::inference
