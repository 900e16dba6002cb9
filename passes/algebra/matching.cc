#include "passes/algebra/matching.h"

#include "graph/node_arguments.h"
#include "graph/numbers.h"

namespace onnxopt::algebra {
namespace {

// Rules ask at every visit, so larger weights are not read.
constexpr int64_t kMaxUniformElements = 1 << 14;
constexpr int kMaxRearrangements = 8;

std::optional<double> UniformElement(const Weight& weight) {
  if (weight.size() == 0 || weight.size() > kMaxUniformElements || !IsPlainNumber(weight.type()))
    return std::nullopt;
  const absl::StatusOr<Tensor> tensor = weight.Load();
  if (!tensor.ok()) return std::nullopt;
  const std::span<const std::byte> bytes = tensor->bytes();
  const size_t width = bytes.size() / weight.size();
  if (!std::ranges::equal(bytes.subspan(width), bytes.first(bytes.size() - width))) return std::nullopt;
  const absl::StatusOr<std::vector<double>> first = ToDoubles(Tensor(weight.type(), {}, tensor->storage()));
  return first.ok() ? std::optional((*first)[0]) : std::nullopt;
}

}  // namespace

bool HaveSameShape(const Value& a, const Value& b) { return a.type.shape && a.type.shape == b.type.shape; }

bool HasOneElement(const Value& value) {
  return value.type.shape && std::ranges::count(*value.type.shape, Dim(1)) == value.rank();
}

std::optional<double> UniformElement(const Value* value) {
  for (int step = 0; value && step < kMaxRearrangements; ++step) {
    if (value->constant()) return UniformElement(*value->constant());
    const Node* node = value->producer();
    if (!node) break;
    if (node->Is("ConstantOfShape")) {
      const Weight* fill = node->attributes.Get<Weight>("value");
      return fill ? UniformElement(*fill) : 0;
    }
    if (!OnlyReshapes(*node) && !IsOneOf(*node, {"Expand", "Tile", "Slice", "Split", "Gather", "Transpose"}))
      break;
    value = node->input(0);
  }
  return std::nullopt;
}

std::optional<int> AxisOf(const Node& node, int64_t fallback) {
  if (!node.input(0) || node.input(0)->rank() < 0) return std::nullopt;
  const absl::StatusOr<int> axis =
      NormalizeAxis(node.attributes.Int("axis", fallback), node.input(0)->rank());
  return axis.ok() ? std::optional(*axis) : std::nullopt;
}

Node* Reapply(Patch& patch, const Node& node, const std::vector<Value*>& inputs, const Attributes& changes) {
  Operation operation = node;
  operation.name.clear();
  for (const Attribute& change : changes) operation.attributes.Set(change);
  return patch.AddNode(std::move(operation), inputs, node.outputs().size());
}

}  // namespace onnxopt::algebra
