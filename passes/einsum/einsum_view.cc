#include "passes/einsum/einsum_view.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "graph/numbers.h"
#include "passes/session.h"

namespace onnxopt {

std::optional<EinsumView> EinsumView::Of(const Node& node, const Session& session) {
  if (!node.Is("Einsum") || node.is_erased() || !node.output() || node.output()->rank() < 0 ||
      !IsPlainNumber(node.output()->type.element) ||
      std::ranges::count(session.options.passes, "decompose-einsum", &Pass::name) == 0) {
    return std::nullopt;
  }
  std::vector<int> ranks;
  for (const Value* input : node.inputs()) ranks.push_back(input ? input->rank() : -1);
  const absl::StatusOr<Equation> parsed = ParseEquation(node.attributes.String("equation"));
  absl::StatusOr<LabelledEquation> labelled = parsed.ok() ? ExpandEllipses(*parsed, ranks) : parsed.status();
  if (!labelled.ok()) return std::nullopt;

  EinsumView view{&node, {node.inputs().begin(), node.inputs().end()}, *std::move(labelled)};
  for (const Label label : absl::StrJoin(view.equation.operands, "")) {
    if (!IsEllipsisLabel(label)) continue;
    const std::optional<Label> letter = view.UnusedLetter();
    if (!letter) return std::nullopt;
    for (Labels& labels : view.equation.operands) std::ranges::replace(labels, label, *letter);
    std::ranges::replace(view.equation.output, label, *letter);
  }
  return view;
}

std::optional<Label> EinsumView::UnusedLetter() const {
  constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  const size_t unused = kLetters.find_first_not_of(absl::StrJoin(equation.operands, ""));
  return unused == std::string_view::npos ? std::nullopt : std::optional(kLetters[unused]);
}

Value* EinsumView::Build(Patch& patch) const {
  Operation operation = *node;
  operation.name.clear();
  operation.attributes.Set("equation",
                           absl::StrCat(absl::StrJoin(equation.operands, ","), "->", equation.output));
  return patch.AddNode(std::move(operation), operands, 1)->output();
}

std::vector<Node*> FindEinsums(Graph& graph) {
  std::vector<Node*> einsums;
  ForEachMutableNode(graph, [&](Node& node) {
    if (node.Is("Einsum")) einsums.push_back(&node);
  });
  return einsums;
}

Ints Inverse(const Ints& perm) {
  Ints inverse(perm.size());
  for (int64_t i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return inverse;
}

}  // namespace onnxopt
