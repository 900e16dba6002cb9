#include "target/onnxruntime/keep_loadable.h"

#include "graph/clone.h"
#include "graph/disputes/disputes.h"
#include "graph/inference/inference.h"
#include "graph/io/schema.h"
#include "patterns/reapply.h"

namespace onnxopt {
namespace {

// The first output's shape by ONNX's inference, where ONNX Runtime will compute another.
std::optional<Shape> WrongShapeAtLoad(const Node& node, SizeFacts& facts) {
  const std::map<int, int64_t> sizes = SizesOnOnnxRuntime(node);
  const std::optional<std::vector<Type>> types = sizes.empty() ? std::nullopt : InferBySchema(node, facts);
  if (!types || types->empty() || !types->front().shape) return std::nullopt;
  const Shape& shape = *types->front().shape;
  const bool is_wrong = std::ranges::any_of(sizes, [&](const auto& size) {
    return size.first >= std::ssize(shape) ||
           (shape[size.first].is_constant() && shape[size.first] != size.second);
  });
  return is_wrong ? std::optional(shape) : std::nullopt;
}

bool ContradictsItselfAtLoad(const Model& model) {
  Model copy = Clone(model);
  for (Node& node : copy.graph->nodes()) {
    if (!InferNode(node, copy).ok()) return true;
    // Unlike runtimes, ONNX's inference also checks the sizes of an empty part.
    if (node.Is("Concat") && node.output() && node.output()->type.shape && !InferBySchema(node, copy.sizes))
      return true;
    const std::optional<Shape> shape = WrongShapeAtLoad(node, copy.sizes);
    for (Value* output : node.outputs()) {
      if (output && shape) output->type.shape = shape;
    }
  }
  return false;
}

void StateSizes(Node& node, Model& model, const ApplyPatch& apply) {
  Ints target(node.input(0)->rank());
  for (const auto& [axis, size] : SizesOnOnnxRuntime(node)) {
    // In a target, 0 copies a size.
    if (size < 1) return;
    target[axis] = size;
  }
  Patch patch(model, node);
  const Node* again = Reapply(patch, node, InputsOf(node));
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (node.output(i))
      patch.Replace(node.output(i), patch.Op("Reshape", {again->output(i), patch.Vector(target)}));
  }
  if (patch.status().ok()) apply(patch);
}

}  // namespace

absl::Status KeepLoadable(Model& model, const ApplyPatch& apply) {
  std::list<Node>& nodes = model.graph->nodes();
  const auto is_wrong = [&](const Node& node) { return WrongShapeAtLoad(node, model.sizes).has_value(); };
  if (std::ranges::none_of(nodes, is_wrong) || !ContradictsItselfAtLoad(model)) return absl::OkStatus();
  for (auto next = nodes.begin(); next != nodes.end();) {
    Node& node = *next++;
    // One size that is stated makes the later ones static.
    ABSL_RETURN_IF_ERROR(InferNode(node, model));
    if (is_wrong(node)) StateSizes(node, model, apply);
  }
  return absl::OkStatus();
}

}  // namespace onnxopt
