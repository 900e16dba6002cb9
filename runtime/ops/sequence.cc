// Sequences and optionals.
#include "runtime/ops/operators.h"

namespace onnxopt::runtime {
namespace {

// About what listing a tensor in a sequence takes: 8-byte words, and nanoseconds for each of them.
constexpr int64_t kWordsPerEntry = 32;
constexpr double kWorkPerWord = 24;
// An edit copies a path through a balanced tree.
constexpr double kEditWork = 1500;

absl::StatusOr<Sequence> SequenceInput(const Call& call) {
  if (call.has_input(0) && call.inputs()[0].sequence()) return *call.inputs()[0].sequence();
  return Invalid("input 0 must be a sequence");
}

absl::StatusOr<Sequence> Insert(Engine& engine, const Sequence& sequence, int64_t position,
                                const Datum& element) {
  const Tensor* tensor = element.tensor();
  if (!tensor || (!sequence.empty() && sequence[0].type() != tensor->type())) {
    return Invalid("a sequence holds tensors of one type");
  }
  engine.Charge(kEditWork);
  ABSL_RETURN_IF_ERROR(engine.Reserve({std::ssize(sequence), kWordsPerEntry}, 0));
  return sequence.Inserted(position, *tensor);
}

absl::Status SequenceEmpty(Call& call) { return call.Return(Datum(Sequence())); }

absl::Status SequenceConstruct(Call& call) {
  Sequence sequence;
  for (const Datum& input : call.inputs()) {
    ABSL_ASSIGN_OR_RETURN(sequence, Insert(call.engine(), sequence, std::ssize(sequence), input));
  }
  return call.Return(Datum(std::move(sequence)));
}

absl::Status SequenceLength(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Sequence sequence, SequenceInput(call));
  return call.Return(Tensor::Scalar<int64_t>(std::ssize(sequence)));
}

absl::Status SequenceAt(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Sequence sequence, SequenceInput(call));
  ABSL_ASSIGN_OR_RETURN(int64_t position, ReadInt(call.input(1)));
  ABSL_ASSIGN_OR_RETURN(position, ResolveIndex(position, std::ssize(sequence)));
  return call.Return(sequence[position]);
}

absl::Status SequenceInsert(Call& call) {
  ABSL_ASSIGN_OR_RETURN(Sequence sequence, SequenceInput(call));
  ABSL_ASSIGN_OR_RETURN(int64_t position, call.IntInput(2, std::ssize(sequence)));
  if (position != std::ssize(sequence)) {
    ABSL_ASSIGN_OR_RETURN(position, ResolveIndex(position, std::ssize(sequence)));
  }
  ABSL_ASSIGN_OR_RETURN(
      sequence, Insert(call.engine(), sequence, position, call.has_input(1) ? call.inputs()[1] : Datum()));
  return call.Return(Datum(std::move(sequence)));
}

absl::Status SequenceErase(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Sequence sequence, SequenceInput(call));
  ABSL_ASSIGN_OR_RETURN(int64_t position, call.IntInput(1, -1));
  ABSL_ASSIGN_OR_RETURN(position, ResolveIndex(position, std::ssize(sequence)));
  call.engine().Charge(kEditWork);
  return call.Return(Datum(sequence.Erased(position)));
}

absl::Status SplitToSequence(Call& call) {
  const Array x = call.input(0), split = call.InputOr(1, DataType::kInt64, 1);
  ABSL_ASSIGN_OR_RETURN(const int axis, call.Axis(x.rank(), 0));
  ABSL_ASSIGN_OR_RETURN(Ints sizes, ReadInts(split));
  if (split.rank() == 0) {
    const int64_t part = sizes[0];
    if (part < 1) return Invalid("cannot split into parts of ", part);
    const int64_t count = CeilDiv(x.dim(axis), part);
    ABSL_RETURN_IF_ERROR(call.engine().Reserve({count, kWordsPerEntry}, kWorkPerWord));
    sizes.assign(count, part);
    if (x.dim(axis) % part != 0) sizes.back() = x.dim(axis) % part;
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<Array> parts, SplitArray(x, axis, sizes));
  const bool drops_axis = !call.has_input(1) && !call.Int("keepdims", 1);
  std::vector<Tensor> sequence;
  sequence.reserve(parts.size());
  for (const Array& part : parts) sequence.push_back((drops_axis ? part.At(axis, 0) : part).ToTensor());
  return call.Return(Datum(sequence));
}

absl::Status ConcatFromSequence(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Sequence sequence, SequenceInput(call));
  if (sequence.empty()) return Invalid("the sequence is empty");
  ABSL_RETURN_IF_ERROR(call.engine().Reserve({std::ssize(sequence), kWordsPerEntry}, kWorkPerWord));
  std::vector<Array> parts;
  for (const Tensor& tensor : sequence.ToVector()) parts.emplace_back(call.engine(), tensor);
  const bool stacks = call.Int("new_axis", 0);
  ABSL_ASSIGN_OR_RETURN(const int axis, call.Axis(parts[0].rank() + stacks, std::nullopt));
  return call.Return(stacks ? Stack(parts, axis) : Concat(parts, axis));
}

absl::Status Optional(Call& call) { return call.Return(call.has_input(0) ? call.inputs()[0] : Datum()); }
absl::Status OptionalHasElement(Call& call) { return call.Return(Tensor::Scalar(call.has_input(0))); }

absl::Status OptionalGetElement(Call& call) {
  return call.has_input(0) ? call.Return(call.inputs()[0]) : Invalid("the optional is empty");
}

}  // namespace

constexpr Kernels kSequenceKernels = {
    {"ConcatFromSequence", ConcatFromSequence, "axis new_axis"},
    {"Optional", Optional, "type"},
    {"OptionalGetElement", OptionalGetElement},
    {"OptionalHasElement", OptionalHasElement},
    {"SequenceAt", SequenceAt},
    {"SequenceConstruct", SequenceConstruct},
    {"SequenceEmpty", SequenceEmpty, "dtype"},
    {"SequenceErase", SequenceErase},
    {"SequenceInsert", SequenceInsert},
    {"SequenceLength", SequenceLength},
    {"SplitToSequence", SplitToSequence, "axis keepdims"},
};

}  // namespace onnxopt::runtime
