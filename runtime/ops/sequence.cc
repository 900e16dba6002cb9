// Sequences and optionals.
#include "runtime/ops/operators.h"
#include "runtime/ops/slicing.h"

namespace onnxopt::runtime {
namespace {

using Tensors = std::vector<Tensor>;

// About what listing a tensor in a sequence costs, in 8-byte words.
constexpr int64_t kWordsPerEntry = 16;

absl::StatusOr<const Tensors*> SequenceInput(const Call& call) {
  if (call.has_input(0) && call.inputs()[0].sequence()) return call.inputs()[0].sequence();
  return Invalid("input 0 must be a sequence");
}

absl::StatusOr<Tensors> CopyOfSequenceInput(const Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Tensors* sequence, SequenceInput(call));
  ABSL_RETURN_IF_ERROR(call.engine().Reserve({std::ssize(*sequence), kWordsPerEntry}));
  return *sequence;
}

absl::Status Insert(const Datum& element, int64_t position, Tensors& sequence) {
  const Tensor* tensor = element.tensor();
  if (!tensor || (!sequence.empty() && sequence[0].type() != tensor->type())) {
    return Invalid("a sequence holds tensors of one type");
  }
  sequence.insert(sequence.begin() + position, *tensor);
  return absl::OkStatus();
}

absl::Status SequenceEmpty(Call& call) { return call.Return(Datum(Tensors())); }

absl::Status SequenceConstruct(Call& call) {
  Tensors sequence;
  for (const Datum& input : call.inputs())
    ABSL_RETURN_IF_ERROR(Insert(input, std::ssize(sequence), sequence));
  return call.Return(Datum(std::move(sequence)));
}

absl::Status SequenceLength(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Tensors* sequence, SequenceInput(call));
  return call.Return(Tensor::Scalar<int64_t>(std::ssize(*sequence)));
}

absl::Status SequenceAt(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Tensors* sequence, SequenceInput(call));
  ABSL_ASSIGN_OR_RETURN(int64_t position, ReadInt(call.input(1)));
  ABSL_ASSIGN_OR_RETURN(position, ResolveIndex(position, std::ssize(*sequence)));
  return call.Return((*sequence)[position]);
}

absl::Status SequenceInsert(Call& call) {
  ABSL_ASSIGN_OR_RETURN(Tensors sequence, CopyOfSequenceInput(call));
  ABSL_ASSIGN_OR_RETURN(int64_t position, call.IntInput(2, std::ssize(sequence)));
  if (position != std::ssize(sequence)) {
    ABSL_ASSIGN_OR_RETURN(position, ResolveIndex(position, std::ssize(sequence)));
  }
  ABSL_RETURN_IF_ERROR(Insert(call.has_input(1) ? call.inputs()[1] : Datum(), position, sequence));
  return call.Return(Datum(std::move(sequence)));
}

absl::Status SequenceErase(Call& call) {
  ABSL_ASSIGN_OR_RETURN(Tensors sequence, CopyOfSequenceInput(call));
  ABSL_ASSIGN_OR_RETURN(int64_t position, call.IntInput(1, -1));
  ABSL_ASSIGN_OR_RETURN(position, ResolveIndex(position, std::ssize(sequence)));
  sequence.erase(sequence.begin() + position);
  return call.Return(Datum(std::move(sequence)));
}

absl::Status SplitToSequence(Call& call) {
  const Array x = call.input(0), split = call.InputOr(1, DataType::kInt64, 1);
  ABSL_ASSIGN_OR_RETURN(const int axis, call.Axis(x.rank(), 0));
  ABSL_ASSIGN_OR_RETURN(Ints sizes, ReadInts(split));
  if (split.rank() == 0) {
    const int64_t part = sizes[0];
    if (part < 1) return Invalid("cannot split into parts of ", part);
    const int64_t count = CeilDiv(x.dim(axis), part);
    ABSL_RETURN_IF_ERROR(call.engine().Reserve({count, kWordsPerEntry}, 64));
    sizes.assign(count, part);
    if (x.dim(axis) % part != 0) sizes.back() = x.dim(axis) % part;
  }
  ABSL_ASSIGN_OR_RETURN(const std::vector<Array> parts, SplitArray(x, axis, sizes));
  const bool drops_axis = !call.has_input(1) && !call.Int("keepdims", 1);
  Tensors sequence;
  for (const Array& part : parts) sequence.push_back((drops_axis ? part.At(axis, 0) : part).ToTensor());
  return call.Return(Datum(std::move(sequence)));
}

absl::Status ConcatFromSequence(Call& call) {
  ABSL_ASSIGN_OR_RETURN(const Tensors* sequence, SequenceInput(call));
  if (sequence->empty()) return Invalid("the sequence is empty");
  ABSL_RETURN_IF_ERROR(call.engine().Reserve({std::ssize(*sequence), kWordsPerEntry}, 64));
  std::vector<Array> parts;
  for (const Tensor& tensor : *sequence) parts.emplace_back(call.engine(), tensor);
  const bool stacks = call.Int("new_axis", 0);
  ABSL_ASSIGN_OR_RETURN(const int axis, call.Axis(parts[0].rank() + stacks, std::nullopt));
  return call.Return(stacks ? Stack(parts, axis) : Concat(parts, axis));
}

absl::Status Optional(Call& call) { return call.Return(call.has_input(0) ? call.inputs()[0] : Datum()); }
absl::Status OptionalHasElement(Call& call) { return call.Return(Tensor::Scalar(call.has_input(0))); }

absl::Status OptionalGetElement(Call& call) {
  return call.has_input(0) ? call.Return(call.inputs()[0]) : Invalid("the optional is empty");
}

constexpr Operator kOperators[] = {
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

}  // namespace

std::span<const Operator> SequenceOperators() { return kOperators; }

}  // namespace onnxopt::runtime
