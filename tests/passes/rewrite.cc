#include "tests/passes/rewrite.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "graph/clone.h"
#include "graph/io/model_io.h"
#include "graph/numbers.h"
#include "passes/pipeline/verified_pipeline.h"

namespace onnxopt {
namespace {

std::string Show(const Weight& weight) {
  const absl::StatusOr<std::vector<double>> elements = ToDoubles(Must(weight.Load()));
  if (weight.shape().size() > 1 || weight.size() > 8 || !elements.ok())
    return Describe(weight.type(), weight.shape());
  const std::string list = absl::StrJoin(*elements, ",");
  return weight.shape().empty() ? list : "{" + list + "}";
}

std::string TextOf(const Model& model) {
  const Model copy = Clone(model);
  int count = 0;
  ForEachValue(*copy.graph, [&](Value& value) {
    if (value.is_input() || (value.is_output() && !value.graph()->owner())) return;
    value.name = value.constant() && !value.producer() ? Show(*value.constant()) : absl::StrCat("t", ++count);
  });
  std::string text;
  for (const Node& node : copy.graph->nodes()) absl::StrAppend(&text, PrintNode(node), "\n");
  std::erase(text, '"');
  return text;
}

}  // namespace

int Rewritten::Count(std::string_view op) const {
  int count = 0;
  ForEachNode(*model.graph, [&](const Node& node) { count += node.op == op; });
  return count;
}

std::ostream& operator<<(std::ostream& out, const Rewritten& rewritten) {
  return out << "\n" << rewritten.text;
}

Rewritten Rewrite(std::string_view passes, std::string_view graph, int opset, PipelineOptions options) {
  const Model original = Must(ModelOf(graph, opset));
  options.passes = Must(SelectPasses(absl::StrSplit(passes, ',', absl::SkipEmpty()), {}));
  VerifiedResult result = Must(RunVerifiedPipeline(original, options, Checking::kEach));
  const bool has_unknown_operator = absl::StrContains(graph, "vendor.");
  EXPECT_EQ(result.verdict->status,
            has_unknown_operator ? Verdict::Status::kPartial : Verdict::Status::kPassed)
      << result.verdict->reason;
  EXPECT_THAT(result.pipeline.notes, testing::Not(testing::Contains(testing::HasSubstr("were stopped"))));
  EXPECT_THAT(ParseModelBytes(Must(SerializeModel(result.model))), Succeeds());
  std::string text = TextOf(result.model);
  return {std::move(result.model), std::move(result.pipeline), std::move(text)};
}

std::string WithoutSpaces(std::string_view text) {
  std::string bare(text);
  std::erase_if(bare, [](char c) { return c == ' ' || c == '\n' || c == '"'; });
  return bare;
}

}  // namespace onnxopt
