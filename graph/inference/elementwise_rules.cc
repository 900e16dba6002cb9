// Operators that keep or broadcast their inputs' shapes, and the arithmetic of shape computations.
#include "graph/inference/rule.h"

namespace onnxopt::inference {
namespace {

using Element = std::optional<Dim>;

Element Truth(bool certain, bool impossible) {
  if (certain || impossible) return Dim(certain ? 1 : 0);
  return std::nullopt;
}
Element Less(const Dim& a, const Dim& b) {
  return Truth(b.lower_bound() > a.upper_bound() || (!b.is_constant() && AlwaysAtMost(a, b - 1)),
               AlwaysAtMost(b, a));
}
Element Not(const Element& a) { return a && a->is_constant() ? Element(1 - *a) : std::nullopt; }
Element Equal(const Dim& a, const Dim& b) {
  return Truth(a == b, Less(a, b) == Dim(1) || Less(b, a) == Dim(1));
}

// Rounds toward zero.
Element Divide(const Dim& a, const Dim& b) {
  if (b == 0 || b.lower_bound() < 0) return std::nullopt;
  if (AlwaysAtMost(0, a)) return FloorDiv(a, b);
  if (a.upper_bound() <= 0) return 0 - FloorDiv(0 - a, b);
  return ExactDiv(a, b);
}

Element Combine(const Node& node, const Dim& a, const Dim& b) {
  const std::string& op = node.op;
  if (op == "Add") return a + b;
  if (op == "Sub") return a - b;
  if (op == "Mul") return a * b;
  if (op == "Div") return Divide(a, b);
  if (op == "Min") return Min(a, b);
  if (op == "Max") return Max(a, b);
  if (op == "Equal") return Equal(a, b);
  if (op == "Less") return Less(a, b);
  if (op == "Greater") return Less(b, a);
  if (op == "LessOrEqual") return Not(Less(b, a));
  if (op == "GreaterOrEqual") return Not(Less(a, b));
  if (op == "And") return Truth(a == 1 && b == 1, a == 0 || b == 0);
  if (op == "Or") return Truth(a == 1 || b == 1, a == 0 && b == 0);
  if (op == "Mod" && b != 0) {
    const Element quotient = node.attributes.Int("fmod") ? Divide(a, b) : FloorDiv(a, b);
    if (quotient) return a - b * *quotient;
  }
  return std::nullopt;
}

// For a node with one operand.
Element Apply(const Node& node, const Dim& x) {
  if (node.Is("Not")) return Not(x);
  if (node.Is("Neg")) return 0 - x;
  if (node.Is("Abs")) return Max(x, 0 - x);
  return HasTrait(node, kVariadic) ? Element(x) : std::nullopt;
}

absl::Status BroadcastInputs(Context& c) {
  std::optional<Shape> shape = c.in(0).shape;
  for (int i = 1; shape && i < std::ssize(c.node.inputs()); ++i) {
    if (!c.shape(i)) return absl::OkStatus();
    ABSL_ASSIGN_OR_RETURN(shape, c.Broadcast(*shape, *c.shape(i)));
  }
  c.out().shape = std::move(shape);
  return absl::OkStatus();
}

}  // namespace

absl::Status Elementwise(Context& c) {
  if (HasTrait(c.node, kCompares)) c.out().element = DataType::kBool;
  if (c.out().element == DataType::kUndefined && !c.node.Is("Pow")) c.out().element = c.in(1).element;
  ABSL_RETURN_IF_ERROR(BroadcastInputs(c));
  c.SetContents(c.out(), [&](const Ints& index) {
    Element result = ElementAt(c.in(0), index);
    if (result && c.node.inputs().size() == 1) return Apply(c.node, *result);
    for (int i = 1; result && i < std::ssize(c.node.inputs()); ++i) {
      const Element next = ElementAt(c.in(i), index);
      result = next ? Combine(c.node, *result, *next) : std::nullopt;
    }
    return result;
  });
  return absl::OkStatus();
}

absl::Status Where(Context& c) {
  c.out().element = c.in(c.in(1).element == DataType::kUndefined ? 2 : 1).element;
  ABSL_RETURN_IF_ERROR(BroadcastInputs(c));
  c.SetContents(c.out(), [&](const Ints& index) {
    const Element condition = ElementAt(c.in(0), index), yes = ElementAt(c.in(1), index),
                  no = ElementAt(c.in(2), index);
    if (condition == Dim(1) || yes == no) return yes;
    return condition == Dim(0) ? no : std::nullopt;
  });
  return absl::OkStatus();
}

absl::Status SameShape(Context& c) {
  c.out().shape = c.in(0).shape;
  return absl::OkStatus();
}

absl::Status Predicate(Context& c) {
  c.out().element = DataType::kBool;
  return SameShape(c);
}

absl::Status Cast(Context& c) {
  c.out().element = c.node.Is("Cast") ? static_cast<DataType>(c.node.attributes.Int("to")) : c.in(1).element;
  c.out().shape = c.in(0).shape;
  c.SetContents(c.out(), [&](const Ints& index) -> Element {
    const Element x = ElementAt(c.in(0), index);
    if (x && c.out().element == DataType::kBool) return Not(Equal(*x, 0));
    // An unknown integer may not fit a narrower type, and an undecided truth value has no symbol of its own.
    const bool opaque = x && x->lower_bound() < -kMaxSize && c.out().element != c.in(0).element;
    return opaque && !x->is_constant() ? std::nullopt : x;
  });
  return absl::OkStatus();
}

absl::Status Identity(Context& c) {
  c.out() = c.in(0);
  return absl::OkStatus();
}

// The further outputs of these are statistics and masks, which libonnx describes.
absl::Status SameShapeIfAlone(Context& c) { return c.outputs.size() == 1 ? SameShape(c) : Unsupported(); }

}  // namespace onnxopt::inference
