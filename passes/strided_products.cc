#include "passes/strided_products.h"

#include <algorithm>

#include "graph/node_arguments.h"
#include "graph/op_traits.h"
#include "passes/session.h"

namespace onnxopt {
namespace {

// The runtime's fusion looks through a Cast and a scale.
bool ReachesMatMul(const Value& value, int steps) {
  return std::ranges::any_of(value.uses(), [&](const Use& use) {
    return use.node->Is("MatMul") || (steps > 0 && IsOneOf(*use.node, {"Cast", "Mul", "Div"}) &&
                                      ReachesMatMul(*use.node->output(), steps - 1));
  });
}

bool MayDivideByZero(const Node& node) {
  std::optional<Ints> perm = node.Is("Transpose") ? PermutationOf(node) : std::nullopt;
  if (!perm || perm->size() < 3 || !IsFloat(node.output()->type.element)) return false;
  const std::optional<Shape>& shape = node.input(0)->type.shape;
  if (shape && !shape->empty() && shape->front().lower_bound() > 0) return false;
  const bool first_joins_matrix = perm->back() == 0 || perm->end()[-2] == 0;
  std::erase(*perm, 0);
  return first_joins_matrix && std::ranges::is_sorted(*perm) && ReachesMatMul(*node.output(), 2);
}

}  // namespace

StridedProducts::StridedProducts(const Model& original) {
  ForEachNode(*original.graph, [&](const Node& node) {
    if (MayDivideByZero(node)) given_.insert(node.output()->name);
  });
}

void StridedProducts::GuardNewOnes(Session& session) const {
  std::vector<Node*> exposed;
  ForEachMutableNode(*session.model.graph, [&](Node& node) {
    if (MayDivideByZero(node) && !given_.contains(node.output()->name)) exposed.push_back(&node);
  });
  for (Node* transpose : exposed) {
    Patch patch(session.model, *transpose);
    Value* copy = patch.Op("Transpose", {transpose->input(0)}, transpose->attributes);
    patch.ReplaceRoot(patch.Op("Reshape", {copy, patch.Vector(Ints(copy->rank(), 0))}));
    session.rewriter.Apply(patch);
  }
}

}  // namespace onnxopt
