#include "passes/fusion/match.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/inference/inference.h"
#include "graph/node_arguments.h"
#include "graph/numbers.h"
#include "graph/op_traits.h"
#include "graph/reshape_target.h"

namespace onnxopt::match {
namespace {

constexpr int kMaxSteps = 8;
constexpr int kMaxFactorDepth = 4;
constexpr int kMaxPolynomialDepth = 6;
// Six digits, as in 0.166667.
constexpr double kSpellingError = 3e-6;

void CollectFactors(const Node& node, bool inverted, int depth, Factors& factors) {
  if (node.Is("Neg")) factors.scale = -factors.scale;
  for (int i = 0; i < std::ssize(node.inputs()); ++i) {
    const bool divides = inverted != (node.Is("Reciprocal") || (node.Is("Div") && i == 1));
    Value* input = node.input(i);
    const Node* producer = input->producer();
    if (const std::optional<double> number = ScalarOperand(node, i)) {
      factors.scale = divides ? factors.scale / *number : factors.scale * *number;
    } else if (depth < kMaxFactorDepth && producer && IsPrivate(input) &&
               IsOneOf(*producer, {"Mul", "Div", "Reciprocal", "Neg"})) {
      CollectFactors(*producer, divides, depth + 1, factors);
    } else {
      (divides ? factors.under : factors.over).push_back(input);
    }
  }
}

std::optional<Polynomial> Times(const Polynomial& a, const Polynomial& b) {
  Polynomial product{};
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < b.size(); ++j) {
      if (a[i] == 0 || b[j] == 0) continue;
      if (i + j >= product.size()) return std::nullopt;
      product[i + j] += a[i] * b[j];
    }
  }
  return product;
}

std::optional<Polynomial> Expand(const Value* value, const Value* x, int depth) {
  if (value == x) return Polynomial{0, 1};
  const Node* node = value->producer();
  if (!node || depth == kMaxPolynomialDepth || !IsOneOf(*node, {"Add", "Sub", "Mul", "Div", "Pow", "Neg"}))
    return std::nullopt;
  const auto operand = [&](int index) {
    const std::optional<double> number = ScalarOperand(*node, index);
    return number ? Polynomial{*number} : Expand(node->input(index), x, depth + 1);
  };
  std::optional<Polynomial> a = operand(0);
  if (!a) return std::nullopt;
  if (node->Is("Neg")) return Times(*a, {-1});
  if (node->Is("Pow")) {
    const Value* exponent = node->input(1);
    const std::optional<Ints> whole = exponent->rank() == 0 ? KnownInts(exponent) : std::nullopt;
    const double power = whole ? static_cast<double>(whole->front()) : ScalarOperand(*node, 1).value_or(0);
    const std::optional<Polynomial> square = power == 2 || power == 3 ? Times(*a, *a) : std::nullopt;
    return square && power == 3 ? Times(*square, *a) : square;
  }
  if (node->Is("Div")) {
    const double divisor = ScalarOperand(*node, 1).value_or(0);
    return divisor == 0 ? std::nullopt : Times(*a, {1 / divisor});
  }
  const std::optional<Polynomial> b = operand(1);
  if (!b) return std::nullopt;
  if (node->Is("Mul")) return Times(*a, *b);
  for (size_t i = 0; i < a->size(); ++i) (*a)[i] += node->Is("Add") ? (*b)[i] : -(*b)[i];
  return a;
}

Ints SwapOfRank(size_t rank) {
  Ints perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::swap(perm[rank - 1], perm[rank - 2]);
  return perm;
}

std::optional<Ints> TargetUnlessEmpty(const Shape& from, const Shape& to) {
  Ints target;
  for (size_t axis = 0; axis < to.size(); ++axis)
    target.push_back(to[axis].constant().value_or(axis < from.size() && from[axis] == to[axis] ? 0 : -1));
  return std::ranges::count(target, -1) > 1 ? std::nullopt : std::optional(target);
}

double LargestOf(DataType type) {
  if (type == DataType::kDouble) return std::numeric_limits<double>::max();
  if (type == DataType::kBfloat16) return 0x1.fep127;
  return type == DataType::kFloat16 ? 65504 : std::numeric_limits<float>::max();
}

}  // namespace

bool IsDequantized(const Value* value) {
  for (int step = 0; step < kMaxSteps && value && value->producer(); ++step) {
    const Node& node = *value->producer();
    if (!OnlyReshapes(node) && !node.Is("Transpose")) return node.Is("DequantizeLinear");
    value = node.input(0);
  }
  return false;
}

std::optional<std::vector<double>> Numbers(const Value* value) {
  if (!value || !value->constant() || !IsFloat(value->type.element)) return std::nullopt;
  const absl::StatusOr<Tensor> tensor = value->constant()->Load();
  if (!tensor.ok()) return std::nullopt;
  absl::StatusOr<std::vector<double>> numbers = ToDoubles(*tensor);
  return numbers.ok() ? std::optional(*std::move(numbers)) : std::nullopt;
}

std::optional<double> Scalar(const Value* value) {
  if (!value || !value->constant() || value->constant()->size() != 1) return std::nullopt;
  const std::optional<std::vector<double>> numbers = Numbers(value);
  return numbers ? std::optional(numbers->front()) : std::nullopt;
}

std::optional<double> ScalarOperand(const Node& node, int index) {
  const Value* other = node.input(1 - index);
  if (!other || node.opset < kFirstOpset || node.input(index)->rank() > std::max(other->rank(), 0))
    return std::nullopt;
  return Scalar(node.input(index));
}

bool IsAbout(double given, double exact, DataType type) {
  return std::abs(given - exact) <= std::max(kSpellingError, EpsilonOf(type)) * std::abs(exact);
}

Value* MakeConstant(Patch& patch, DataType type, const Ints& shape, const std::vector<double>& numbers) {
  const double largest = LargestOf(type);
  if (std::ranges::any_of(numbers, [&](double x) { return std::isfinite(x) && std::abs(x) > largest; }))
    return nullptr;
  const absl::StatusOr<Tensor> tensor = FromDoubles(type, shape, numbers);
  return tensor.ok() ? patch.Constant(*tensor) : nullptr;
}

std::optional<Scaled> AsScaled(const Node& node) {
  if (!IsOneOf(node, {"Mul", "Div"})) return std::nullopt;
  if (const std::optional<double> number = ScalarOperand(node, 1))
    return Scaled{node.input(0), node.Is("Mul") ? *number : 1 / *number};
  const std::optional<double> number = node.Is("Mul") ? ScalarOperand(node, 0) : std::nullopt;
  return number ? std::optional(Scaled{node.input(1), *number}) : std::nullopt;
}

Factors FactorsOf(const Node& node) {
  Factors factors;
  CollectFactors(node, /*inverted=*/false, 0, factors);
  return factors;
}

std::optional<Polynomial> PolynomialIn(const Value* value, const Value* x) { return Expand(value, x, 0); }

bool IsPolynomial(const Value* value, const Value* x, const Polynomial& wanted) {
  const std::optional<Polynomial> found = PolynomialIn(value, x);
  return found && std::ranges::equal(*found, wanted, [&](double given, double exact) {
           return IsAbout(given, exact, x->type.element);
         });
}

std::optional<Ints> KeptAxes(const Node& reduction) {
  const std::optional<Ints> given = IntsArgument(reduction, "axes", 1);
  const int rank = reduction.input(0)->rank();
  if (!given || given->empty() || rank < 0 || !reduction.attributes.Int("keepdims", 1)) return std::nullopt;
  absl::StatusOr<Ints> axes = NormalizeAxes(*given, rank);
  if (!axes.ok()) return std::nullopt;
  std::ranges::sort(*axes);
  return *std::move(axes);
}

bool BroadcastsInto(const Dim& size, const Dim& full, const Patch& patch) {
  return Simplified(Broadcast(size, full), patch.draft()) == full;
}

Value* BeforeSwap(const Value* value) {
  const Node* transpose = ProducedBy(value, "Transpose");
  const std::optional<Ints> perm = transpose ? PermutationOf(*transpose) : std::nullopt;
  return perm && perm->size() >= 2 && *perm == SwapOfRank(perm->size()) ? transpose->input(0) : nullptr;
}

Value* SwapLastAxes(Patch& patch, Value* x) {
  Value* before = BeforeSwap(x);
  return before ? before : patch.Transpose(x, SwapOfRank(x->rank()));
}

Value* ViewAs(Patch& patch, Value* value, const Shape& shape, bool never_empty) {
  std::vector<Value*> chain = {value};
  while (chain.size() < kMaxSteps && chain.back()->producer() && OnlyReshapes(*chain.back()->producer()))
    chain.push_back(chain.back()->producer()->input(0));
  std::ranges::reverse(chain);
  for (Value* source : chain) {
    if (source->type.shape == shape) return source;
  }
  for (Value* source : chain) {
    if (!source->type.shape) continue;
    const std::optional<Ints> target = never_empty ? TargetUnlessEmpty(*source->type.shape, shape)
                                                   : ConstantReshapeTarget(*source->type.shape, shape);
    if (!target) continue;
    Value* view = patch.Op("Reshape", {source, patch.Vector(*target)});
    view->type.shape = shape;
    return view;
  }
  return nullptr;
}

Value* SizeOfAxis(Patch& patch, Value* value, int axis) {
  const Dim size = (*value->type.shape)[axis];
  if (size.is_constant()) return patch.Vector({*size.constant()});
  const auto adopt = [&](Value* other) {
    if (!other || !other->type.shape || !other->type.is_tensor()) return false;
    const auto found = std::ranges::find(*other->type.shape, size);
    if (found == other->type.shape->end()) return false;
    value = other;
    axis = static_cast<int>(found - other->type.shape->begin());
    return true;
  };
  if (!size.symbol() || !std::ranges::any_of(patch.model().graph->inputs(), adopt)) {
    for (int step = 0; step < kMaxSteps && value->producer() && adopt(value->producer()->input(0));) ++step;
  }
  return patch.Sizes(value, axis, axis + 1);
}

Value* Repeat(Patch& patch, const Node& node, Value* x) {
  std::vector<Value*> inputs(node.inputs().begin(), node.inputs().end());
  inputs[0] = x;
  return patch.Op(node.op, inputs, node.attributes);
}

}  // namespace onnxopt::match
