#include "einsum/unknown_rank.h"

#include <algorithm>
#include <limits>

namespace onnxopt::einsum {

bool EllipsisFlattener::IsNeeded(const std::vector<Value*>& operands) const {
  for (size_t i = 0; i < operands.size(); ++i) {
    if (equation_.operands[i].ellipsis && operands[i]->rank() < 0) return true;
  }
  return false;
}

EllipsisFlattener::Parts EllipsisFlattener::Split(Value* x, const Term& term) {
  constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();
  const int64_t before = *term.ellipsis, after = std::ssize(term.letters) - before;
  Value* sizes = builder_.Op("Shape", {x});
  return {before > 0 ? builder_.Slice(sizes, {0}, {before}, {0}) : nullptr,
          builder_.Slice(sizes, {before}, {after > 0 ? -after : kEnd}, {0}),
          after > 0 ? builder_.Slice(sizes, {-after}, {kEnd}, {0}) : nullptr};
}

Value* EllipsisFlattener::PaddedWithOnes(Value* vector, Value* length) {
  Value* missing = builder_.Op("Sub", {length, Length(vector)});
  return builder_.Concat(
      {builder_.Op("ConstantOfShape", {missing}, {{"value", Tensor::Vector({1})}}), vector});
}

Value* EllipsisFlattener::BroadcastSizes(Value* a, Value* b) {
  Value* length = builder_.Op("Max", {Length(a), Length(b)});
  a = PaddedWithOnes(a, length);
  return builder_.Op("Where",
                     {builder_.Op("Equal", {a, builder_.Vector({1})}), PaddedWithOnes(b, length), a});
}

Value* EllipsisFlattener::Reshape(Value* x, const Parts& parts) {
  std::vector<Value*> present = {parts.before, parts.inside, parts.after};
  std::erase(present, nullptr);
  return builder_.ReshapeExactly(x, builder_.Concat(present));
}

std::vector<Value*> EllipsisFlattener::Flatten(std::vector<Value*> operands) {
  std::vector<Parts> parts(operands.size());
  bool broadcasts = false;
  size_t first = 0;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Term& term = equation_.operands[i];
    if (!term.ellipsis) continue;
    parts[i] = Split(operands[i], term);
    if (!common_) {
      common_ = parts[first = i].inside;
    } else if (operands[i] != operands[first] || term.ellipsis != equation_.operands[first].ellipsis ||
               term.letters.size() != equation_.operands[first].letters.size()) {
      common_ = BroadcastSizes(common_, parts[i].inside);
      broadcasts = true;
    }
  }
  // The leading 1 is there because runtimes differ on the product of no numbers.
  Value* count = builder_.Op("ReduceProd", {builder_.Concat({builder_.Vector({1}), common_})});
  const Dim flat_size = builder_.model().sizes.NewSymbol();
  for (size_t i = 0; i < operands.size(); ++i) {
    const Term& term = equation_.operands[i];
    if (!term.ellipsis) continue;
    const auto [before, inside, after] = parts[i];
    Value* x = operands[i];
    if (broadcasts) {
      x = Reshape(x, {before, PaddedWithOnes(inside, Length(common_)), after});
      x = builder_.Op(
          "Expand",
          {x, builder_.Concat({common_, builder_.Vector(Ints(term.letters.size() - *term.ellipsis, 1))})});
    }
    // Inference cannot follow the rank through these computations, but the letters' sizes stay what they
    // were.
    Shape shape = operands[i]->type.shape.value_or(Shape());
    while (shape.size() < term.letters.size()) shape.push_back(builder_.model().sizes.NewSymbol());
    const auto ellipsis = shape.begin() + *term.ellipsis;
    shape.insert(shape.erase(ellipsis, ellipsis + std::ssize(shape) - std::ssize(term.letters)), flat_size);
    operands[i] = Reshape(x, {before, count, after});
    operands[i]->type.shape = std::move(shape);
  }
  return operands;
}

Value* EllipsisFlattener::Restore(Value* result) {
  if (!common_ || !equation_.output.ellipsis) return result;
  const Parts parts = Split(result, equation_.output);
  return Reshape(result, {parts.before, common_, parts.after});
}

}  // namespace onnxopt::einsum
