// An Einsum node with a label for every axis, for the passes that edit equations before they are planned.
#pragma once

#include <optional>

#include "graph/equation.h"
#include "passes/pass.h"

namespace onnxopt {

struct EinsumView {
  // Null unless it is an Einsum that is going to be decomposed, all ranks are known, and there are letters
  // enough to spell out the ellipsis.
  static std::optional<EinsumView> Of(const Node& node, const Session& session);

  // Null where all letters are in use.
  std::optional<Label> UnusedLetter() const;
  // The node again, with this equation and these operands. It keeps its row in the ledger.
  Value* Build(Patch& patch) const;

  const Node* node;
  std::vector<Value*> operands;
  LabelledEquation equation;
};

// In subgraphs too.
std::vector<Node*> FindEinsums(Graph& graph);

// As Transpose permutes axes.
template <typename Sequence>
Sequence Permuted(const Sequence& sequence, const Ints& perm) {
  Sequence result = sequence;
  for (size_t i = 0; i < perm.size(); ++i) result[i] = sequence[perm[i]];
  return result;
}

Ints Inverse(const Ints& perm);

}  // namespace onnxopt
