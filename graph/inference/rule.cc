#include "graph/inference/rule.h"

namespace onnxopt::inference {

bool HasFollowedContents(DataType element, const Shape& shape) {
  if (element != DataType::kInt64 && element != DataType::kInt32 && element != DataType::kBool) return false;
  int64_t count = 1;
  for (const Dim& dim : shape) {
    if (!dim.is_constant() || dim.lower_bound() < 0 || dim.upper_bound() > kMaxContents) return false;
    if ((count *= std::max<int64_t>(*dim.constant(), 1)) > kMaxContents) return false;
  }
  return true;
}

Context::Context(const Node& node, SizeFacts& sizes, bool conditional, std::set<Constraint>* demands)
    : node(node),
      outputs(std::max<size_t>(node.outputs().size(), 1)),
      sizes_(sizes),
      conditional_(conditional),
      demands_(demands) {
  for (Type& output : outputs) output.element = in(0).element;
}

const Type& Context::in(int index) const {
  static const Type* const kUnknown = new Type;
  return node.input(index) ? node.input(index)->type : *kUnknown;
}

std::optional<std::vector<Dim>> Context::ContentsOrUnknown(int index) {
  if (contents(index)) return *contents(index);
  if (!shape(index) || !HasFollowedContents(in(index).element, *shape(index))) return std::nullopt;
  std::vector<Dim> unknown(*Product(*shape(index)).constant());
  for (Dim& element : unknown) element = UnknownInteger();
  return unknown;
}

Shape Context::UnknownShape(size_t rank) {
  Shape shape(rank);
  for (Dim& dim : shape) dim = UnknownSize();
  return shape;
}

void Context::Record(Constraint::Kind kind, const Dim& a, const Dim& b) {
  if (a != b && !(a.is_constant() && b.is_constant())) sizes_.Record({kind, a, b, conditional_});
}

void Context::Demand(Constraint::Kind kind, const Dim& a, const Dim& b) {
  Record(kind, a, b);
  if (demands_ && a != b && !(a.is_constant() && b.is_constant())) demands_->insert({kind, a, b});
}

void Context::Assume(const Dim& a, const Dim& b) {
  if (a != b) sizes_.Record({Constraint::Kind::kEqual, a, b});
  Demand(Constraint::Kind::kEqual, a, b);
}

absl::StatusOr<Dim> Context::Unify(const Dim& a, const Dim& b) {
  if (a == b) return a;
  if (a.is_constant() && b.is_constant())
    return Invalid("sizes ", a.ToString(), " and ", b.ToString(), " differ");
  Demand(Constraint::Kind::kEqual, a, b);
  return IsPlainer(b, a) ? b : a;
}

absl::StatusOr<Dim> Context::Broadcast(const Dim& a, const Dim& b) {
  if (a != b && a != 1 && b != 1) {
    if (a.is_constant() && b.is_constant())
      return Invalid("sizes ", a.ToString(), " and ", b.ToString(), " do not broadcast");
    Demand(Constraint::Kind::kBroadcasts, a, b);
  }
  return onnxopt::Broadcast(a, b);
}

absl::StatusOr<Shape> Context::Broadcast(const Shape& a, const Shape& b) {
  const Shape& shorter = a.size() < b.size() ? a : b;
  Shape result = a.size() < b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    Dim& dim = result[result.size() - shorter.size() + i];
    ABSL_ASSIGN_OR_RETURN(dim, Broadcast(dim, shorter[i]));
  }
  return result;
}

void Context::SetContents(Type& output, const std::function<std::optional<Dim>(const Ints&)>& element_at) {
  if (!output.shape || !HasFollowedContents(output.element, *output.shape)) return;
  const Ints sizes = *ConstantsOf(*output.shape);
  std::vector<std::optional<Dim>> elements;
  Ints index(sizes.size());
  for (int64_t left = ElementCount(sizes); left > 0; --left) {
    elements.push_back(element_at(index));
    for (int axis = static_cast<int>(sizes.size()) - 1; axis >= 0 && ++index[axis] == sizes[axis]; --axis)
      index[axis] = 0;
  }
  if (!elements.empty() && std::ranges::count(elements, std::optional<Dim>()) == std::ssize(elements)) return;
  output.contents.emplace();
  for (const std::optional<Dim>& element : elements) {
    const bool wraps = element && element->is_constant() && output.element == DataType::kInt32 &&
                       *element != static_cast<int32_t>(*element->constant());
    output.contents->push_back(element && !wraps ? *element : UnknownInteger());
  }
}

std::optional<Dim> ElementAt(const Type& type, const Ints& index) {
  if (!type.contents || !type.shape || type.shape->size() > index.size()) return std::nullopt;
  int64_t offset = 0;
  for (size_t axis = 0; axis < type.shape->size(); ++axis) {
    const int64_t size = (*type.shape)[axis].constant().value_or(0);
    const int64_t position = size == 1 ? 0 : index[index.size() - type.shape->size() + axis];
    if (position < 0 || position >= size) return std::nullopt;
    offset = offset * size + position;
  }
  return (*type.contents)[offset];
}

}  // namespace onnxopt::inference
