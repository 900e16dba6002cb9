#include "tests/runtime/testing.h"

#include <random>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "graph/io/model_io.h"

namespace onnxopt {
namespace {

void AppendTensor(std::string* text, const Tensor& tensor) {
  *text += Describe(tensor);
  if (tensor.type() == DataType::kString) {
    for (const std::string& value : tensor.values<std::string>()) absl::StrAppend(text, " ", value);
  } else if (IsFloat(tensor.type())) {
    const Tensor doubles = *CastTensor(tensor, DataType::kDouble);
    for (double value : doubles.values<double>()) {
      absl::StrAppend(text, " ", std::isnan(value) ? "nan" : absl::StrFormat("%.8g", value));
    }
  } else {
    const Tensor integers = *CastTensor(tensor, DataType::kInt64);
    for (int64_t value : integers.values<int64_t>()) absl::StrAppend(text, " ", value);
  }
}

}  // namespace

absl::StatusOr<Model> ModelOf(std::string_view text, int opset) {
  return ParseModelText(
      absl::StrCat(R"(<ir_version: 10, opset_import: ["local": 1, "": )", opset, "]> ", text));
}

absl::StatusOr<std::vector<Datum>> RunText(std::string_view text, const Feed& feed, RunOptions options,
                                           int opset) {
  const absl::StatusOr<Model> model = ModelOf(text, opset);
  if (!model.ok()) return absl::InternalError(model.status().message());
  options.device = BackendTest::device();
  return Run(*model, feed, options);
}

std::string Show(const absl::StatusOr<std::vector<Datum>>& outputs) {
  if (!outputs.ok()) {
    return absl::StrCat(absl::StatusCodeToString(outputs.status().code()), ": ", outputs.status().message());
  }
  return absl::StrJoin(*outputs, "; ", [](std::string* text, const Datum& datum) {
    if (datum.tensor()) return AppendTensor(text, *datum.tensor());
    *text += datum.sequence() ? "(" + absl::StrJoin(datum.Tensors(), ", ", AppendTensor) + ")" : "nothing";
  });
}

Tensor Noise(const Ints& shape) {
  std::mt19937 generator(ElementCount(shape));
  std::normal_distribution<float> normal;
  std::vector<float> values(ElementCount(shape));
  for (float& value : values) value = normal(generator);
  return Tensor::Of(shape, values);
}

}  // namespace onnxopt
