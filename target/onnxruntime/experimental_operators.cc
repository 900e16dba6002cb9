#include "target/onnxruntime/experimental_operators.h"

#include "graph/op_traits.h"

namespace onnxopt {
namespace {

constexpr int kOpsetOfRemoval = 10;

// `border` is left, top, right and bottom. `scale` is the height and the width, and overrides the last two.
absl::StatusOr<Value*> Crop(const Node& node, Patch& patch) {
  const Ints border = node.attributes.IntList("border"), scale = node.attributes.IntList("scale");
  const auto is_size = [](int64_t size) { return size >= 0 && size <= kMaxSize; };
  if (border.size() != 4 || (!scale.empty() && scale.size() != 2) || !std::ranges::all_of(border, is_size) ||
      !std::ranges::all_of(scale, is_size)) {
    return Invalid("it needs four borders, and two sizes or none");
  }
  const Ints starts = {border[1], border[0]};
  Ints ends;
  for (int i = 0; i < 2; ++i) {
    const int64_t trimmed = border[3 - i];
    const int64_t before_border = trimmed > 0 ? -trimmed : INT64_MAX;
    ends.push_back(scale.empty() ? before_border : starts[i] + scale[i]);
  }
  return patch.Slice(node.input(0), starts, ends, {2, 3});
}

Value* Arithmetic(const Node& node, Patch& patch) {
  Value* x = node.input(0);
  // ONNX Runtime has these for float alone, so that is the type where nothing says otherwise.
  const DataType type = x->type.element == DataType::kUndefined ? DataType::kFloat : x->type.element;
  const auto constant = [&](const Tensor& floats) { return patch.Cast(patch.Constant(floats), type); };
  const auto times = [&](Value* value, std::string_view name) {
    return patch.Op("Mul", {value, constant(Tensor::Scalar(node.attributes.Float(name, 1)))});
  };
  if (node.Is("Affine"))
    return patch.Op("Add", {times(x, "alpha"), constant(Tensor::Scalar(node.attributes.Float("beta")))});
  if (node.Is("ParametricSoftplus")) return times(patch.Op("Softplus", {times(x, "beta")}), "alpha");
  if (node.Is("ScaledTanh")) return times(patch.Op("Tanh", {times(x, "beta")}), "alpha");
  Value* scaled = times(x, "scale");
  const auto* bias = node.attributes.Get<std::vector<float>>("bias");
  if (!bias || bias->empty()) return scaled;
  return patch.Op("Add", {scaled, constant(Tensor::Of({std::ssize(*bias), 1, 1}, *bias))});
}

}  // namespace

bool IsRemovedBy(const Node& node, int opset) {
  return node.opset < kOpsetOfRemoval && opset >= kOpsetOfRemoval &&
         IsOneOf(node, {"Affine", "Crop", "DynamicSlice", "ImageScaler", "ParametricSoftplus", "Scale",
                        "ScaledTanh"});
}

absl::Status ReplaceRemovedOperator(const Node& node, Patch& patch) {
  // No schema has checked these.
  const size_t required = node.Is("DynamicSlice") ? 3 : 1;
  if (!node.output() || node.inputs().size() < required ||
      std::ranges::count(node.inputs().first(required), nullptr) > 0)
    return Invalid("it lacks an input or its output");
  Value* result = nullptr;
  if (node.Is("DynamicSlice")) {
    result = patch.Op("Slice", {node.inputs().begin(), node.inputs().end()});
  } else {
    ABSL_ASSIGN_OR_RETURN(result, node.Is("Crop") ? Crop(node, patch) : Arithmetic(node, patch));
  }
  patch.ReplaceRoot(result);
  return patch.status();
}

}  // namespace onnxopt
