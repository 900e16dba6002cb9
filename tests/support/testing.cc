#include "tests/support/testing.h"

#include <random>
#include <stdexcept>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "graph/inference/inference.h"
#include "graph/io/model_io.h"

namespace onnxopt {
namespace {

std::string FillWeights(std::string text) {
  std::mt19937 engine(1);
  for (size_t at = 0; (at = text.find("= {}", at)) != std::string::npos; ++at) {
    const size_t open = text.rfind('[', at), close = text.rfind(']', at);
    if (!std::string_view(text).substr(0, open).ends_with("float")) continue;
    int64_t count = 1;
    for (std::string_view word :
         absl::StrSplit(std::string_view(text).substr(open + 1, close - open - 1), ',')) {
      int64_t size = 0;
      count *= absl::SimpleAtoi(word, &size) ? size : 0;
    }
    std::string elements;
    for (int64_t i = 0; i < count; ++i)
      absl::StrAppend(&elements, i > 0 ? "," : "", (engine() % 2001) / 1000.0 - 1);
    text.insert(at + 3, elements);
  }
  return text;
}

}  // namespace

absl::StatusOr<Model> ModelOf(std::string_view graph, int opset) {
  const std::string header =
      absl::StrCat(R"(<ir_version: 10, opset_import: ["" : )", opset, R"(, "local" : 1, "vendor" : 1]> )");
  ABSL_ASSIGN_OR_RETURN(Model model, ParseModelText(header + FillWeights(std::string(graph))));
  model.sizes.trust_names = model.graph->name == "trusting";
  ABSL_RETURN_IF_ERROR(InferTypes(model));
  return model;
}

const Value& ValueNamed(const Model& model, std::string_view name) {
  const Value* found = nullptr;
  ForEachValue(*model.graph, [&](const Value& value) { found = value.name == name ? &value : found; });
  if (!found) throw std::invalid_argument(absl::StrCat("no value is named ", name));
  return *found;
}

}  // namespace onnxopt
