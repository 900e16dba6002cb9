#include "einsum/emit.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "graph/numbers.h"
#include "graph/reshape_target.h"
#include "patterns/axes.h"

namespace onnxopt::einsum {
namespace {

using Sizes = std::map<Label, Dim>;

// MatMul and ReduceSum take no narrow integers, and runtimes lack unsigned kernels. Sums and products wrap
// alike in a wider or a signed type.
DataType ArithmeticType(DataType element) {
  if (!IsInteger(element)) return element;
  return BitsOf(element) <= 16 || element == DataType::kInt32 ? DataType::kInt32 : DataType::kInt64;
}

class Emitter {
 public:
  Emitter(const Plan& plan, const Problem& problem, Builder& builder)
      : plan_(plan), problem_(problem), builder_(builder) {}

  void AddOperands(std::span<Value* const> values) {
    for (size_t i = 0; i < values.size(); ++i) {
      const Operand& operand = problem_.operands[i];
      Labelled& given = tensors_.emplace_back(values[i], operand.layout, operand.sizes);
      for (const auto& [label, size] : operand.before_expanding) given.sizes[label] = size;
      NoteSizes(given);
    }
    for (Labelled& operand : tensors_) ExpandSummedLabels(operand);
  }

  Value* Run(DataType element) {
    arithmetic_type_ = ArithmeticType(element);
    for (const Step& step : plan_.steps) {
      Labelled result{.layout = step.result};
      if (step.left >= 0) result.sizes = tensors_[step.left].sizes;
      if (step.right >= 0) {
        for (const auto& [label, size] : tensors_[step.right].sizes) {
          Dim& known = result.sizes.emplace(label, size).first->second;
          known = Broadcast(known, size);
        }
      }
      if (step.kind == Step::Kind::kRepeat) {
        for (Label label : step.result.back()) result.sizes[label] = problem_.sizes.at(label);
      }
      result.value = Compute(step);
      if (step.right >= 0) NoteSizes(result);
      tensors_.push_back(std::move(result));
    }
    Value* result = tensors_.back().value;
    return result->type.element == DataType::kUndefined ? result : builder_.Cast(result, element);
  }

 private:
  struct Labelled {
    Value* value;
    Layout layout;
    Sizes sizes;

    Shape shape() const { return ShapeOf(layout, sizes); }
  };

  struct AxisOf {
    Value* value;
    int64_t axis;
  };

  // Remembers where each dynamic size can be read at run time.
  void NoteSizes(const Labelled& tensor) {
    for (int64_t axis = 0; axis < std::ssize(tensor.layout); ++axis) {
      if (tensor.layout[axis].size() == 1)
        sources_.try_emplace(tensor.sizes.at(tensor.layout[axis][0]), tensor.value, axis);
    }
  }

  // MatMul does not broadcast the axis that it sums.
  void ExpandSummedLabels(Labelled& x) {
    const LabelSet kept = SetOf(Flatten(problem_.output));
    for (const Labelled& other : tensors_) {
      Layout wanted(x.layout.size());
      for (auto& [label, size] : x.sizes) {
        const auto theirs = other.sizes.find(label);
        if (kept[label] || theirs == other.sizes.end() || Broadcast(size, theirs->second) == size) continue;
        if (theirs->second != problem_.sizes.at(label) && problem_.sizes.at(label).is_constant()) continue;
        size = Broadcast(size, theirs->second);
        for (size_t axis = 0; axis < wanted.size(); ++axis) {
          if (x.layout[axis] == Labels(1, label)) wanted[axis] = x.layout[axis];
        }
      }
      if (Flatten(wanted).empty()) continue;
      x.value = builder_.Op("Expand", {x.value, ShapeVector(wanted, other.sizes)});
      NoteSizes(x);
    }
  }

  Value* SizeOf(const Labels& axis, const Sizes& sizes) {
    int64_t factor = 1;
    Value* size = nullptr;
    for (Label label : axis) {
      if (const std::optional<int64_t> constant = sizes.at(label).constant()) {
        factor *= *constant;
        continue;
      }
      const AxisOf source = sources_.at(sizes.at(label));
      Value* next = builder_.Sizes(source.value, source.axis, source.axis + 1);
      size = size ? builder_.Op("Mul", {size, next}) : next;
    }
    if (!size) return builder_.Vector({factor});
    return factor == 1 ? size : builder_.Op("Mul", {size, builder_.Vector({factor})});
  }

  // Computes the layout's shape, taking neighbouring static sizes, and neighbours from one tensor, together.
  Value* ShapeVector(const Layout& layout, const Sizes& sizes) {
    const Shape shape = ShapeOf(layout, sizes);
    std::vector<Value*> parts;
    for (size_t first = 0, last; first < shape.size(); first = last) {
      const auto source = sources_.find(shape[first]);
      last = first + 1;
      if (shape[first].is_constant()) {
        while (last < shape.size() && shape[last].is_constant()) ++last;
        parts.push_back(builder_.Vector(*ConstantsOf(std::span(shape).subspan(first, last - first))));
      } else if (source != sources_.end()) {
        const auto [value, start] = source->second;
        int64_t end = start + 1;
        for (; last < shape.size() && end < value->rank() && (*value->type.shape)[end] == shape[last]; ++last)
          ++end;
        parts.push_back(builder_.Sizes(value, start, end));
      } else {
        parts.push_back(SizeOf(layout[first], sizes));
      }
    }
    return parts.empty() ? builder_.Vector({}) : builder_.Concat(parts);
  }

  Value* Reshape(const Labelled& x, const Layout& layout) {
    const Shape from = x.shape(), to = ShapeOf(layout, x.sizes);
    if (const auto target = ConstantReshapeTarget(from, to))
      return builder_.Op("Reshape", {x.value, builder_.Vector(*target)});
    if (const auto axes = ExtraUnitAxes(to, from)) return builder_.Unsqueeze(x.value, *axes);
    if (const auto axes = ExtraUnitAxes(from, to)) return builder_.Squeeze(x.value, *axes);
    for (int64_t axis = 0; to.size() == 2 && axis <= std::ssize(from); ++axis) {
      if (Flatten({x.layout.begin(), x.layout.begin() + axis}) == layout[0])
        return builder_.Op("Flatten", {x.value}, {{"axis", axis}});
    }
    Shape bare = from;
    std::erase(bare, Dim(1));
    if (const auto axes = ExtraUnitAxes(to, bare)) {
      return builder_.Unsqueeze(builder_.Squeeze(x.value, *ExtraUnitAxes(from, bare)), *axes);
    }
    return builder_.ReshapeExactly(x.value, ShapeVector(layout, x.sizes));
  }

  // It selects, so that a NaN off the diagonal stays out.
  Value* Diagonal(const Labelled& x, int64_t axis) {
    const Labels label = x.layout[axis].substr(1);
    constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();
    if (const auto size = x.sizes.at(label[0]).constant())
      return builder_.Slice(x.value, {0}, {kEnd}, {axis}, {*size + 1});
    Value* step = builder_.Op("Add", {SizeOf(label, x.sizes), builder_.Vector({1})});
    return builder_.Op(
        "Slice", {x.value, builder_.Vector({0}), builder_.Vector({kEnd}), builder_.Vector({axis}), step});
  }

  Value* Widened(Value* x) { return IsInteger(arithmetic_type_) ? builder_.Cast(x, arithmetic_type_) : x; }

  // Broadcasts the batch first, where a size of 1 in it may meet an empty tensor.
  Value* WithBatchOf(const Labelled& x, const Labelled& other) {
    const Shape own = x.shape(), theirs = other.shape();
    if (!plan_.expands_empty_batches || own.size() != theirs.size()) return x.value;
    bool may_grow = false, may_be_empty = own.back().lower_bound() <= 0;
    for (size_t axis = 0; axis + 2 < own.size(); ++axis) {
      may_grow |= Broadcast(own[axis], theirs[axis]) != own[axis];
      may_be_empty |= theirs[axis].lower_bound() <= 0;
    }
    if (!may_grow || !may_be_empty) return x.value;
    Layout batch(other.layout.begin(), other.layout.end() - 2);
    batch.resize(other.layout.size());
    return builder_.Op("Expand", {x.value, ShapeVector(batch, other.sizes)});
  }

  Value* MatMul(const Labelled& left, const Labelled& right) {
    return builder_.Op("MatMul", {Widened(WithBatchOf(left, right)), Widened(right.value)});
  }

  Value* Repeat(Value* x, int64_t count) {
    Value* ones = builder_.Constant(*FromInts(arithmetic_type_, {1, count}, Ints(count, 1)));
    return builder_.Op("MatMul", {Widened(x), ones});
  }

  // Each operand's share of the output's shape is broadcast in, since a kept label may be 1 in some.
  Value* Zeros(const Layout& layout) {
    Value* zeros = builder_.Constant(Tensor::Scalar(0.0F));
    Sizes covered;
    for (const Labelled& operand : tensors_) {
      Layout share;
      bool adds = zeros->rank() < std::ssize(layout);
      for (const Labels& axis : layout) {
        const bool held = !axis.empty() && operand.sizes.contains(axis[0]);
        share.push_back(held ? axis : "");
        if (held)
          adds |= std::exchange(covered.emplace(axis[0], 1).first->second, operand.sizes.at(axis[0])) !=
                  operand.sizes.at(axis[0]);
      }
      if (adds) zeros = builder_.Op("Expand", {zeros, ShapeVector(share, operand.sizes)});
    }
    return zeros;
  }

  Value* Compute(const Step& step) {
    if (step.kind == Step::Kind::kZeros) return Zeros(step.result);
    const Labelled& x = tensors_[step.left];
    switch (step.kind) {
      case Step::Kind::kReshape:
        return Reshape(x, step.result);
      case Step::Kind::kTranspose:
        return builder_.Transpose(x.value, step.axes);
      case Step::Kind::kDiagonal:
        return Diagonal(x, step.axes[0]);
      case Step::Kind::kRepeat:
        return Repeat(x.value, *ShapeOf({step.result.back()}, problem_.sizes)[0].constant());
      case Step::Kind::kSum:
        return builder_.ReduceSum(Widened(x.value), step.axes, step.result.size() == x.layout.size());
      case Step::Kind::kMatMul:
        return MatMul(x, tensors_[step.right]);
      default:
        return builder_.Op("Mul", {Widened(x.value), Widened(tensors_[step.right].value)});
    }
  }

  const Plan& plan_;
  const Problem& problem_;
  Builder& builder_;
  DataType arithmetic_type_ = DataType::kUndefined;
  // The operands, and then the steps' results.
  std::vector<Labelled> tensors_;
  std::map<Dim, AxisOf> sources_;
};

}  // namespace

Value* Emit(const Plan& plan, const Problem& problem, std::span<Value* const> operands, DataType element,
            Builder& builder) {
  Emitter emitter(plan, problem, builder);
  emitter.AddOperands(operands);
  return emitter.Run(element);
}

}  // namespace onnxopt::einsum
