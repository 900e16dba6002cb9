// Compares the work that a budget charges with the time that one core takes:
//   work_estimates bench/work_cases.tsv [PART_OF_A_NAME]
// Each line of the file has a name, a tab, and a graph in ONNX's text form whose inputs have fixed sizes.
#include <ctime>
#include <fstream>
#include <iostream>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "graph/inference/inference.h"
#include "graph/io/model_io.h"
#include "runtime/runtime.h"

namespace onnxopt {
namespace {

// Floats lie between 0.1 and 0.9, and integers between 0 and 99.
absl::StatusOr<Feed> RandomFeed(const Model& model) {
  std::minstd_rand random;
  Feed feed;
  for (const Value* input : model.graph->inputs()) {
    const std::optional<Ints> shape = input->type.shape ? ConstantsOf(*input->type.shape) : std::nullopt;
    if (!shape) return Invalid("input '", input->name, "' has no fixed shape");
    const bool is_float = IsFloat(input->type.element);
    std::uniform_real_distribution<float> uniform(is_float ? 0.1f : 0, is_float ? 0.9f : 99.9f);
    std::vector<float> values(ElementCount(*shape));
    for (float& value : values) value = uniform(random);
    ABSL_ASSIGN_OR_RETURN(feed[input->name], CastTensor(Tensor::Of(*shape, values), input->type.element));
  }
  return feed;
}

absl::StatusOr<std::string> Measure(std::string_view graph) {
  ABSL_ASSIGN_OR_RETURN(Model model,
                        ParseModelText(absl::StrCat(R"(<ir_version: 10, opset_import: ["" : 23]> )", graph)));
  ABSL_RETURN_IF_ERROR(InferTypes(model));
  ABSL_ASSIGN_OR_RETURN(const Feed feed, RandomFeed(model));
  std::string row;
  for (const Precision precision : {Precision::kStrict, Precision::kFloat64}) {
    const Budget budget{.work = 1e11, .spent = std::make_shared<double>(0)};
    const std::clock_t start = std::clock();
    ABSL_RETURN_IF_ERROR(Run(model, feed, {.precision = precision, .budget = budget, .threads = 1}).status());
    const double taken = 1e3 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    absl::StrAppendFormat(&row, "%10.1f %6.2f", taken, taken / (*budget.spent / 1e6));
  }
  return row;
}

}  // namespace
}  // namespace onnxopt

int main(int argc, char** argv) {
  std::ifstream cases(argc > 1 ? argv[1] : "");
  if (!cases) {
    std::cerr << "usage: work_estimates CASES.tsv [PART_OF_A_NAME]\n";
    return 2;
  }
  std::cout << "Milliseconds taken, and their ratio to the estimate: as written, and in float64\n";
  bool failed = false;
  for (std::string name, graph; std::getline(cases, name, '\t') && std::getline(cases, graph);) {
    if (argc > 2 && !absl::StrContains(name, argv[2])) continue;
    const absl::StatusOr<std::string> row = onnxopt::Measure(graph);
    failed |= !row.ok();
    std::cout << absl::StrFormat("%-28s %s\n", name, row.ok() ? *row : row.status().message()) << std::flush;
  }
  return failed ? 1 : 0;
}
