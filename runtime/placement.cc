#include "runtime/placement.h"

#include "graph/operator_table.h"
#include "runtime/cuda/memory.h"

namespace onnxopt::runtime {
namespace {

// Whether a tensor of `count` elements stays small when it is spread over this shape.
bool FillsLittle(const Tensor& shape, double count) {
  if (shape.type() != DataType::kInt64) return false;
  for (const int64_t size : shape.values<int64_t>()) count *= static_cast<double>(size);
  return count <= cuda::kSmallTensor;
}

}  // namespace

bool IsShapeArithmetic(const Node& node, std::span<const Datum> inputs, Device& device) {
  if (HasTrait(node, kReadsSizes)) return true;
  for (const Datum& input : inputs) {
    if (input.is_nothing()) continue;
    const Tensor* tensor = input.tensor();
    if (!tensor || tensor->size() > cuda::kSmallTensor || device.memory().Holds(tensor->storage().get()))
      return false;
    // These are never uploaded, so they may be data.
    if (BitsOf(tensor->type()) < 8) return false;
  }
  if (inputs.empty() || !inputs[0].tensor()) return false;
  if (node.Is("ConstantOfShape")) return FillsLittle(*inputs[0].tensor(), 1);
  if (node.Is("Expand") && inputs.size() == 2 && inputs[1].tensor())
    return FillsLittle(*inputs[1].tensor(), static_cast<double>(inputs[0].tensor()->size()));
  if (HasTrait(node, kRepeats)) return false;  // the result may be large
  return HasTrait(node, kElementwise | kCopies | kReduces | kCasts) || node.Is("Concat");
}

}  // namespace onnxopt::runtime
