// For pass tests: EXPECT_THAT(Rewrite("pass", "g (...) => (...) { ... }"), IsGraph("y = Op(x)")).
#pragma once

#include <string>
#include <vector>

#include "passes/pipeline/pipeline.h"
#include "tests/support/testing.h"

namespace onnxopt {

struct Rewritten {
  Model model;
  PipelineResult result;
  // The nodes, a line each. Inputs and outputs keep their names, and other values are t1, t2 and so on. A
  // constant shows as its elements where they are few ("{0,-1}", "0.5"), and otherwise as its type.
  std::string text;

  // Of this operator, in subgraphs too.
  int Count(std::string_view op) const;
};
std::ostream& operator<<(std::ostream& out, const Rewritten& rewritten);

// Runs the passes, which commas separate, or all of them for "". It also runs both graphs and compares them,
// whole and rewrite by rewrite, and checks that the result can be saved and read again.
Rewritten Rewrite(std::string_view passes, std::string_view graph, int opset = 18,
                  PipelineOptions options = {});

std::string WithoutSpaces(std::string_view text);

MATCHER_P(IsGraph, text, absl::StrCat("is\n", text)) {
  return WithoutSpaces(arg.text) == WithoutSpaces(text);
}
// The main graph's operators, in order: "MatMul Add".
MATCHER_P(HasOps, ops, "") {
  std::string found;
  for (const Node& node : arg.model.graph->nodes()) found += node.op;
  return found == WithoutSpaces(ops);
}
MATCHER(IsUnchanged, "") { return arg.result.total_rewrites == 0; }

}  // namespace onnxopt
