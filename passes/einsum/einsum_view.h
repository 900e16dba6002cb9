// An Einsum node with a label for every axis, for the passes that edit equations before they are planned.
#pragma once

#include <optional>

#include "einsum/plan.h"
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

einsum::PlanOptions PlanOptionsOf(const Session& session);

}  // namespace onnxopt
