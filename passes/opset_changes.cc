#include "passes/opset_changes.h"

#include <algorithm>
#include <limits>

#include "graph/node_arguments.h"
#include "graph/numbers.h"

namespace onnxopt {
namespace {

// A node on its way through the changes.
struct Draft {
  const Node& original;
  Patch& patch;
  Operation operation;
  std::vector<Value*> inputs;
  size_t output_count;
  // Where a change needs nodes after the operator: makes the final output from the operator's first.
  std::function<Value*(Value*)> finish;

  Attributes& attributes() { return operation.attributes; }

  void SetInput(size_t index, Value* value) {
    if (value && inputs.size() <= index) inputs.resize(index + 1);
    if (index < inputs.size()) inputs[index] = value;
  }

  void MoveListToInput(std::string_view name, size_t index) {
    if (const Ints list = attributes().IntList(name); !list.empty()) SetInput(index, patch.Vector(list));
    attributes().Remove(name);
  }

  // As a scalar of the first input's type.
  absl::Status MoveFloatToInput(std::string_view name, size_t index, std::optional<float> fallback) {
    const DataType type = inputs[0]->type.element;
    if (attributes().Has(name) || fallback) {
      if (type == DataType::kUndefined)
        return Invalid("its element type is unknown; declare it in the graph's value_info");
      const double value = attributes().Float(name, fallback.value_or(0));
      ABSL_ASSIGN_OR_RETURN(const Tensor scalar, FromDoubles(type, {}, {&value, 1}));
      SetInput(index, patch.Constant(scalar));
    }
    attributes().Remove(name);
    return absl::OkStatus();
  }
};

absl::Status AxesToInput(Draft& d) {
  d.MoveListToInput(d.original.Is("Split") ? "split" : "axes", 1);
  return absl::OkStatus();
}

absl::Status Split18(Draft& d) {
  if (d.inputs.size() < 2 || !d.inputs[1])
    d.attributes().Set("num_outputs", static_cast<int64_t>(d.output_count));
  return absl::OkStatus();
}

absl::Status Slice10(Draft& d) {
  size_t index = 1;
  for (const char* name : {"starts", "ends", "axes"}) d.MoveListToInput(name, index++);
  return absl::OkStatus();
}

absl::Status TopK10(Draft& d) {
  d.SetInput(1, d.patch.Vector({d.attributes().Int("k")}));
  d.attributes().Remove("k");
  return absl::OkStatus();
}

absl::Status Clip11(Draft& d) {
  ABSL_RETURN_IF_ERROR(d.MoveFloatToInput("min", 1, std::numeric_limits<float>::lowest()));
  return d.MoveFloatToInput("max", 2, std::numeric_limits<float>::max());
}

absl::Status Pad11(Draft& d) {
  d.MoveListToInput("pads", 1);
  return d.MoveFloatToInput("value", 2, std::nullopt);
}

absl::Status Scatter11(Draft& d) {
  d.operation.op = "ScatterElements";
  return absl::OkStatus();
}

bool ReadsLaterOutputs(const Node& node) {
  return std::ranges::any_of(node.outputs().subspan(1),
                             [](const Value* output) { return output && !output->uses().empty(); });
}

// The mask's type changes at opset 10. Outside training the ratio has no effect.
absl::Status Dropout(Draft& d) {
  if (d.original.opset < 10 && ReadsLaterOutputs(d.original))
    return Invalid("its mask would change its type");
  if (d.patch.opset() >= 12) d.attributes().Remove("ratio");
  return absl::OkStatus();
}

absl::Status BatchNormalization(Draft& d) {
  if (d.attributes().Int("spatial", 1) == 0) return Invalid("later opsets have no 'spatial'");
  d.attributes().Remove("spatial");
  return d.output_count > 1 && d.patch.opset() >= 14 ? Invalid("it has the outputs of training")
                                                     : absl::OkStatus();
}

absl::Status Upsample9(Draft& d) {
  const auto* scales = d.attributes().Get<std::vector<float>>("scales");
  if (!scales) return Invalid("it has no scales");
  d.SetInput(1, d.patch.Constant(Tensor::Of({std::ssize(*scales)}, *scales)));
  d.attributes().Remove("scales");
  return absl::OkStatus();
}

absl::Status Upsample10(Draft& d) {
  d.operation.op = "Resize";
  return absl::OkStatus();
}

// Opset 10 rounds a position down when it enlarges, and up when it shrinks.
absl::Status Resize11(Draft& d) {
  Value* scales = d.inputs[1];
  const absl::StatusOr<std::vector<double>> known =
      ToDoubles(scales->constant() ? scales->constant()->Load().value_or(Tensor()) : Tensor());
  const bool shrinks = known.ok() && std::ranges::any_of(*known, [](double scale) { return scale < 1; });
  if (d.attributes().String("mode", "nearest") == "nearest") {
    if (shrinks && std::ranges::max(*known) > 1)
      return Invalid("it both shrinks and enlarges, which round differently");
    d.attributes().Set("nearest_mode", std::string(shrinks ? "ceil" : "floor"));
  }
  d.attributes().Set("coordinate_transformation_mode", std::string("asymmetric"));
  d.inputs = {d.inputs[0], d.patch.Constant(Tensor::Of<float>({0}, {})), scales};
  return absl::OkStatus();
}

absl::Status Resize13(Draft& d) {
  if (d.attributes().String("coordinate_transformation_mode") == "tf_half_pixel_for_nn")
    return Invalid("opset 13 has no 'tf_half_pixel_for_nn'");
  for (Value*& input : std::span(d.inputs).subspan(1)) {
    if (input && input->type.shape == Shape{0}) input = nullptr;
  }
  return absl::OkStatus();
}

// Before opset 13 these work on all axes from `axis` on, taken as one.
absl::Status Softmax13(Draft& d) {
  Value* x = d.inputs[0];
  const int64_t given = d.attributes().Int("axis", 1);
  const absl::StatusOr<int> axis = NormalizeAxis(given, std::max(x->rank(), 0));
  d.attributes().Set("axis", given);
  if (given == -1 || (axis.ok() && Product(std::span(*x->type.shape).subspan(*axis + 1)) == 1))
    return absl::OkStatus();
  d.inputs[0] = d.patch.Op("Flatten", {x}, {{"axis", given}});
  d.attributes().Set("axis", int64_t{1});
  d.finish = [x, &patch = d.patch](Value* flat) {
    return patch.ReshapeExactly(flat, patch.Op("Shape", {x}));
  };
  return absl::OkStatus();
}

absl::Status RoiAlign16(Draft& d) {
  d.attributes().Set("coordinate_transformation_mode", std::string("output_half_pixel"));
  return absl::OkStatus();
}

absl::Status Dft20(Draft& d) {
  d.SetInput(2, d.patch.Constant(Tensor::Scalar(d.attributes().Int("axis", 1))));
  d.attributes().Remove("axis");
  return absl::OkStatus();
}

// "bilinear" and "bicubic" lose their prefix.
absl::Status GridSample20(Draft& d) {
  if (const std::string mode = d.attributes().String("mode"); mode.starts_with("bi"))
    d.attributes().Set("mode", mode.substr(2));
  return absl::OkStatus();
}

// The scale and the bias were per group, and are per channel.
absl::Status GroupNormalization21(Draft& d) {
  Patch& patch = d.patch;
  Value* per_group =
      patch.Op("Div", {patch.Sizes(d.inputs[0], 1, 2), patch.Vector({d.attributes().Int("num_groups")})});
  for (Value*& input : std::span(d.inputs).subspan(1)) {
    Value* repeated = patch.Op("Expand", {patch.Unsqueeze(input, {1}), per_group});
    input = patch.Op("Reshape", {repeated, patch.Vector({-1})});
  }
  return absl::OkStatus();
}

absl::Status Scan9(Draft&) { return Invalid("the batch axis of opset 8's Scan has no later form"); }

struct Change {
  int opset;
  std::vector<std::string_view> ops;
  absl::Status (*apply)(Draft&);
};

// In the order of their opsets.
const std::vector<Change>& Changes() {
  static const auto* const kChanges = new std::vector<Change>{
      {9, {"BatchNormalization"}, BatchNormalization},
      {9, {"Scan"}, Scan9},
      {9, {"Upsample"}, Upsample9},
      {10, {"Dropout"}, Dropout},
      {10, {"Slice"}, Slice10},
      {10, {"TopK"}, TopK10},
      {10, {"Upsample"}, Upsample10},
      {11, {"Clip"}, Clip11},
      {11, {"Pad"}, Pad11},
      {11, {"Resize"}, Resize11},
      {11, {"Scatter"}, Scatter11},
      {12, {"Dropout"}, Dropout},
      {13, {"ReduceSum", "Split", "Squeeze", "Unsqueeze"}, AxesToInput},
      {13, {"Resize"}, Resize13},
      {13, {"Hardmax", "LogSoftmax", "Softmax"}, Softmax13},
      {14, {"BatchNormalization"}, BatchNormalization},
      {16, {"RoiAlign"}, RoiAlign16},
      {18,
       {"ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin",
        "ReduceProd", "ReduceSumSquare"},
       AxesToInput},
      {18, {"Split"}, Split18},
      {20, {"DFT"}, Dft20},
      {20, {"GridSample"}, GridSample20},
      {21, {"GroupNormalization"}, GroupNormalization21},
  };
  return *kChanges;
}

bool Concerns(const Change& change, const Operation& operation, int opset) {
  return operation.domain.empty() && operation.opset < change.opset && change.opset <= opset &&
         std::ranges::count(change.ops, operation.op) > 0;
}

}  // namespace

bool ChangesForm(const Node& node, int opset) {
  return std::ranges::any_of(Changes(), [&](const Change& change) { return Concerns(change, node, opset); });
}

absl::Status Restate(const Node& node, Patch& patch) {
  Draft draft{node, patch, node, {node.inputs().begin(), node.inputs().end()}, node.outputs().size()};
  for (const Change& change : Changes()) {
    if (Concerns(change, draft.operation, patch.opset())) {
      ABSL_RETURN_IF_ERROR(change.apply(draft));
    }
  }
  draft.operation.opset = patch.opset();
  draft.operation.name.clear();
  const Node* restated = patch.AddNode(draft.operation, draft.inputs, draft.output_count);
  for (size_t i = 0; i < draft.output_count; ++i) {
    Value* output = restated->output(i);
    if (i > 0 && node.Is("Dropout") && !ReadsLaterOutputs(node)) break;
    if (node.output(i)) patch.Replace(node.output(i), i == 0 && draft.finish ? draft.finish(output) : output);
  }
  return patch.status();
}

}  // namespace onnxopt
