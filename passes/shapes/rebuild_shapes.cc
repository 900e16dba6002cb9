// s = Shape(h)  n = Gather(s, 0)  u = Unsqueeze(n)  y = Concat(u, {4})  ->  y = Concat(Shape<end=1>(input),
// {4}) Each integer value with known contents is built anew from what the graph has computed before it. The
// new form wins if it takes fewer nodes than die with the old one, or as many while a Shape moves to an
// earlier tensor. Both measures only fall, so this ends.
#include "graph/op_traits.h"
#include "passes/pipeline/review.h"
#include "passes/pipeline/session.h"
#include "passes/shapes/size_builder.h"

namespace onnxopt {
namespace {

// Earlier opsets lack integer kernels for the nodes that are built.
constexpr int kFirstOpset = 9;
constexpr size_t kMaxReaders = 16;

bool HoldsDynamicSizes(const Value* value) {
  return value && value->type.shape && value->type.contents && !ConstantsOf(*value->type.contents);
}

bool IsSizeComputation(const Node& node) {
  return node.outputs().size() == 1 && HoldsDynamicSizes(node.output()) && !node.output()->uses().empty() &&
         node.subgraphs().empty() && !node.Is("Identity") && IsPure(node);
}

// Other targets with which a Reshape gives the same shape at every size.
std::vector<Shape> ReshapeTargets(const Node& node, const Shape& from, const Shape& to) {
  // The new Reshape has no `allowzero`, and without it a -1 cannot stand beside a 0.
  const Shape& stated = node.attributes.Int("allowzero") ? to : *node.input(1)->type.contents;
  Shape copying = stated;
  bool may_be_zero = false, can_be_spelled_out = true;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const bool copies = axis < from.size() && from[axis] == to[axis], positive = to[axis].lower_bound() > 0;
    if (copies && !stated[axis].is_constant()) copying[axis] = 0;
    may_be_zero |= !copies && !positive && stated[axis] != -1;
    can_be_spelled_out &= stated[axis] == to[axis] || copies || positive;
  }
  if (may_be_zero && node.attributes.Int("allowzero")) return {};
  std::vector<Shape> targets = {copying};
  const auto is_positive = [](const Dim& dim) { return dim.lower_bound() > 0; };
  if (std::ranges::all_of(stated, [](const Dim& dim) { return dim.lower_bound() >= 0; })) {
    for (size_t axis = 0; axis < to.size(); ++axis) {
      if (copying[axis].is_constant() ||
          std::ranges::count_if(to, is_positive) - is_positive(to[axis]) + 1 < std::ssize(to))
        continue;
      targets.emplace_back(copying)[axis] = -1;
    }
  }
  if (can_be_spelled_out) targets.push_back(to);
  return targets;
}

std::vector<Shape> ExpandTargets(const Shape& from, const Shape& to) {
  Shape sparing = to;
  for (size_t axis = to.size() - from.size(), i = 0; i < from.size(); ++axis, ++i) {
    if (from[i] == to[axis]) sparing[axis] = 1;
  }
  return {sparing, to};
}

class Rebuilder {
 public:
  explicit Rebuilder(Session& session) : session_(session) {}

  absl::Status Rebuild(Graph& graph) {
    index_.Enter(graph);
    for (Value* input : graph.inputs()) AddSource(*input);
    std::vector<Node*> nodes;
    for (Node& node : graph.nodes()) nodes.push_back(&node);
    for (Node* node : nodes) {
      if (node->is_erased()) continue;
      for (const Subgraph& subgraph : node->subgraphs()) ABSL_RETURN_IF_ERROR(Rebuild(*subgraph.graph));
      ABSL_RETURN_IF_ERROR(Visit(*node));
      if (!node->is_erased()) AddOutputs(*node);
    }
    index_.Leave(graph);
    return absl::OkStatus();
  }

 private:
  void AddSource(Value& tensor) {
    index_.AddAxes(tensor);
    order_.emplace(&tensor, order_.size());
  }

  // Sizes are read only where they were read before: one more reader would keep a runtime from fusing.
  void AddOutputs(const Node& node) {
    for (Value* output : node.outputs()) {
      if (!output) continue;
      index_.AddContents(*output);
      if (std::ranges::any_of(output->uses(), [](const Use& use) { return use.node->Is("Shape"); }))
        AddSource(*output);
    }
  }

  absl::Status Visit(Node& node) {
    if (node.opset < kFirstOpset) {
      if (node.Is("Shape")) session_.HoldBack(node, "the opset has too few operators for integers");
    } else if (IsSizeComputation(node)) {
      ABSL_RETURN_IF_ERROR(TryRebuilding(node, {&node}));
      // A Shape that is shared dies only when all its readers move at once.
      if (!node.is_erased() && node.Is("Shape")) return TryRebuilding(node, MovableReaders(node));
    } else if (IsOneOf(node, {"Reshape", "Expand"}) && HoldsDynamicSizes(node.input(1))) {
      return TryOtherTargets(node);
    }
    return absl::OkStatus();
  }

  static std::vector<Node*> MovableReaders(const Node& node) {
    std::vector<Node*> readers;
    for (const auto& [reader, index] : node.output()->uses()) {
      if (readers.size() == kMaxReaders || reader->graph() != node.graph() || !IsSizeComputation(*reader))
        return {};
      if (std::ranges::count(readers, reader) == 0) readers.push_back(reader);
    }
    return readers;
  }

  absl::Status TryRebuilding(Node& root, const std::vector<Node*>& nodes) {
    if (nodes.empty()) return absl::OkStatus();
    Patch patch(session_.model, root);
    SizeBuilder builder(patch, index_);
    for (const Node* node : nodes) {
      Value* rebuilt = builder.Build(node->output()->type);
      if (!rebuilt) return absl::OkStatus();
      patch.Replace(node->output(), rebuilt);
    }
    return CommitIfBetter(patch);
  }

  absl::Status TryOtherTargets(Node& node) {
    const std::optional<Shape>&from = node.input(0)->type.shape, &to = node.output()->type.shape;
    const Shape stated = *node.input(1)->type.contents;
    const bool reshapes = node.Is("Reshape");
    if (!from || !to || (reshapes ? to->size() != stated.size() : to->size() < from->size()))
      return absl::OkStatus();
    for (const Shape& target : reshapes ? ReshapeTargets(node, *from, *to) : ExpandTargets(*from, *to)) {
      if (target == stated || node.is_erased()) continue;
      Patch patch(session_.model, node);
      Value* sizes = SizeBuilder(patch, index_).BuildVector(target);
      if (!sizes) continue;
      patch.ReplaceRoot(patch.Op(node.op, {node.input(0), sizes}));
      ABSL_RETURN_IF_ERROR(CommitIfBetter(patch));
    }
    return absl::OkStatus();
  }

  // The number of nodes, and how late the last tensor comes whose shape they read.
  std::pair<size_t, size_t> Weigh(const std::vector<const Node*>& nodes) const {
    size_t latest = 0;
    for (const Node* node : nodes) {
      const auto source = node->Is("Shape") ? order_.find(node->input(0)) : order_.end();
      if (source != order_.end()) latest = std::max(latest, source->second + 1);
    }
    return {nodes.size(), latest};
  }

  absl::Status CommitIfBetter(Patch& patch) {
    std::vector<const Node*> drafted;
    for (const Node& node : patch.draft().nodes()) drafted.push_back(&node);
    if (Weigh(drafted) >= Weigh(NodesThatDie(patch))) {
      session_.HoldBack(patch.root(), "the other form is neither shorter nor earlier");
      return absl::OkStatus();
    }
    ABSL_ASSIGN_OR_RETURN(const bool applied, session_.Commit(patch));
    for (const Node* node : drafted) {
      if (applied && !node->is_erased()) AddOutputs(*node);
    }
    return absl::OkStatus();
  }

  Session& session_;
  SizeIndex index_;
  absl::flat_hash_map<const Value*, size_t> order_;
};

absl::Status RebuildAll(Session& session) { return Rebuilder(session).Rebuild(*session.model.graph); }

}  // namespace

Pass RebuildShapes() {
  return {.name = "rebuild-shapes",
          .summary = "Computes each size once, in its cheapest form, from the earliest tensor that has it",
          .sweep = RebuildAll};
}

}  // namespace onnxopt
