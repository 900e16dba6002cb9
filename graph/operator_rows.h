// A row of the operator table, and the rules that it can name. Only the code that applies them needs this.
#pragma once

#include "graph/axis_map.h"
#include "graph/operator_table.h"
#include "graph/status.h"

namespace onnxopt {

// The shape rules of graph/inference/. Unimplemented hands the node to libonnx's rule; any other error is a
// contradiction.
namespace inference {
class Context;
using Rule = absl::Status(Context&);
Rule Cast, Elementwise, Identity, Predicate, SameShape, SameShapeIfAlone, Where;
Rule Concat, Gather, GatherNd, Pad, Slice, Split;
Rule ConstantOfShape, Expand, Flatten, Range, Reshape, ShapeOf, Size, Squeeze, Tile, Transpose, Unsqueeze;
Rule Attention, Einsum, Gemm, MatMul, Reduce, RmsNormalization;
Rule ConvTranspose, Resize, Sliding, SpaceToDepth;
}  // namespace inference

// The maps of axis_map.cc. They may rely on the ranks of the first input and the first output.
namespace mapping {
using Result = std::optional<AxisMap>;
using Rule = Result(const Node&);
Rule Broadcasting, Unary;
// It works along the attribute `axis`, whose default the name gives.
Rule FirstAxis, LastAxis;
Rule Concat, CumSum, Gather, Pad, Slice, Softmax, Squeeze, Tile, Transpose, Trilu, Unsqueeze;
Rule ArgReduction, Convolution, Einsum, Gemm, GlobalPooling, MatMul, Pooling, Reduction;
Rule BatchNormalization, GroupNormalization, InstanceNormalization, LayerNormalization;
}  // namespace mapping

// The counts of operator_work.cc.
namespace counting {
struct Tally;
using Rule = void(Tally&);
Rule Attention, Convolution, Einsum, MatrixProduct, Nothing, Picking, Pooling, Recurrence, Resizing;
void ForEachElement(Tally& t, int operations);
template <int kOperations>
void Each(Tally& t) {
  ForEachElement(t, kOperations);
}
inline constexpr int kSoftmaxOperations = 12;
}  // namespace counting

struct OperatorRow {
  std::string_view name;
  uint64_t traits = 0;
  inference::Rule* shape = nullptr;  // null for libonnx's rule
  mapping::Rule* axes = nullptr;     // null where nothing is known
  counting::Rule* work = nullptr;    // null for one operation an element, or none with kMoves
  std::string_view domain;           // empty for ONNX's own
};

std::span<const OperatorRow> AllOperatorRows();
// An empty row where the table has none.
const OperatorRow& RowFor(const Operation& operation);
// The shape rules and the axis maps start at opset 7, since earlier ones broadcast by other rules.
inline bool PredatesRules(const Operation& operation) {
  return operation.domain.empty() && operation.opset < 7;
}

}  // namespace onnxopt
