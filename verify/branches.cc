#include "verify/branches.h"

#include "graph/clone.h"
#include "graph/inference/inference.h"
#include "graph/node_arguments.h"
#include "graph/op_traits.h"
#include "verify/flatten.h"

namespace onnxopt {
namespace {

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

bool ChoosesBranch(const Value& value, int depth = 0) {
  return std::ranges::any_of(value.uses(), [&](const Use& use) {
    const Node& node = *use.node;
    if (node.graph()->owner()) return false;
    const bool passes_on =
        use.index == 0 && node.output() && (HasTrait(node, kCopies) || IsOneOf(node, {"Not", "Cast"}));
    return node.Is("If") || (passes_on && depth < 4 && ChoosesBranch(*node.output(), depth + 1));
  });
}

Value* AddTruth(Graph& graph, const std::string& name, const Ints& shape, bool truth) {
  Value* constant = graph.AddInitializer(absl::StrCat(name, " (set)"), Tensor::Of<bool>(shape, {truth}));
  constant->type = TypeOf(*constant->weight);
  return constant;
}

void InlineDecidedBranches(Graph& graph) {
  std::vector<Node*> pending;
  for (Node& node : graph.nodes()) pending.push_back(&node);
  for (size_t i = 0; i < pending.size(); ++i) {
    Node& node = *pending[i];
    const std::optional<Ints> truth = node.Is("If") ? KnownInts(node.input(0)) : std::nullopt;
    Graph* branch =
        truth && truth->size() == 1 ? node.subgraph((*truth)[0] ? "then_branch" : "else_branch") : nullptr;
    if (!branch || branch->outputs().size() != node.outputs().size()) continue;
    for (Node& inner : branch->nodes()) pending.push_back(&inner);
    SpliceInPlaceOf(node, *branch, node.opset);
  }
}

absl::Status Specialize(Model& model) {
  ABSL_RETURN_IF_ERROR(InferTypes(model));
  InlineDecidedBranches(*model.graph);
  ForgetTypes(*model.graph);
  model.sizes.TakeConstraints();
  return InferTypes(model);
}

std::vector<Node*> IfsOf(const Model& model) {
  std::vector<Node*> ifs;
  ForEachMutableNode(*model.graph, [&](Node& node) {
    if (node.Is("If") && node.output()) ifs.push_back(&node);
  });
  return ifs;
}

}  // namespace

std::vector<const Subgraph*> Unreached(const Model& model, const Coverage& coverage) {
  std::vector<const Subgraph*> unreached;
  FindUnreached(*model.graph, coverage, unreached);
  return unreached;
}

std::vector<std::string> SwitchesOf(const Model& model) {
  std::vector<std::string> names;
  for (const Value* input : model.graph->inputs()) {
    const Type& type = input->type;
    const bool is_truth =
        type.element == DataType::kBool && type.is_tensor() && type.shape && Product(*type.shape) == 1;
    if (is_truth && !input->weight && ChoosesBranch(*input)) names.push_back(input->name);
  }
  return names;
}

absl::StatusOr<Model> WithSwitchesSet(const Model& model, const std::map<std::string, bool>& settings) {
  Model copy = Clone(model);
  for (Value* input : copy.graph->inputs()) {
    if (!settings.contains(input->name)) continue;
    if (input->type.element != DataType::kBool || input->is_output())
      return Invalid("'", input->name, "' is no switch");
    const Ints shape(std::max(input->rank(), 0), 1);
    input->ReplaceAllUsesWith(AddTruth(*copy.graph, input->name, shape, settings.at(input->name)));
  }
  ABSL_RETURN_IF_ERROR(Specialize(copy));
  // So a feed for the copy also suits the model.
  for (Value* input : copy.graph->inputs()) {
    if (settings.contains(input->name)) input->type.contents = {Dim(settings.at(input->name))};
  }
  return copy;
}

absl::StatusOr<std::pair<Model, Model>> WithUnreachedForced(const Model& first, const Model& second,
                                                            const Coverage& coverage) {
  std::array<Model, 2> copies = {Clone(first), Clone(second)};
  const std::array<std::vector<Node*>, 2> ifs = {IfsOf(first), IfsOf(second)};
  const std::array<std::vector<Node*>, 2> copied = {IfsOf(copies[0]), IfsOf(copies[1])};
  const auto name_of = [](const Node* node) { return std::string_view(node->output()->name); };
  for (const Subgraph* branch : Unreached(second, coverage)) {
    const Node* owner = branch->graph->owner();
    std::array<size_t, 2> at = {0, static_cast<size_t>(std::ranges::find(ifs[1], owner) - ifs[1].begin())};
    if (at[1] == ifs[1].size()) return Unsupported("only an If can be forced");
    at[0] = std::ranges::find(ifs[0], name_of(owner), name_of) - ifs[0].begin();
    if (at[0] == ifs[0].size() && ifs[0].size() == ifs[1].size()) at[0] = at[1];
    // With the other branch unreached there, one of the conditions is negated.
    const Graph* twin = at[0] < ifs[0].size() ? ifs[0][at[0]]->subgraph(branch->attribute) : nullptr;
    if (!twin || coverage.entered.contains(twin)) return Unsupported("the first model has no such If");
    for (const int side : {0, 1}) {
      const std::string name(name_of(owner));
      copied[side][at[side]]->SetInput(
          0, AddTruth(*copies[side].graph, name, {}, branch->attribute == "then_branch"));
    }
  }
  for (Model& copy : copies) ABSL_RETURN_IF_ERROR(Specialize(copy));
  return std::pair(std::move(copies[0]), std::move(copies[1]));
}

}  // namespace onnxopt
