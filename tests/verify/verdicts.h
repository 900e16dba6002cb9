// For tests that compare two models.
#pragma once

#include "absl/strings/str_replace.h"
#include "tests/support/testing.h"
#include "verify/verify.h"

namespace onnxopt {

MATCHER(Passes, "") {
  *result_listener << arg.reason;
  return arg.status == Verdict::Status::kPassed;
}
MATCHER_P(IsPartial, words, "") {
  *result_listener << arg.reason;
  return arg.status == Verdict::Status::kPartial && absl::StrContains(arg.reason, words);
}
MATCHER_P(DiffersFirstAt, value, "") {
  *result_listener << arg.reason;
  return arg.status == Verdict::Status::kFailed && arg.difference->value == value;
}

// Compares the graph with a copy in which one piece of text is replaced.
inline Verdict VerifyEdit(std::string_view graph, std::string_view from, std::string_view to) {
  EXPECT_THAT(std::string(graph), testing::HasSubstr(std::string(from)));
  return Must(Verify(Must(ModelOf(graph)), Must(ModelOf(absl::StrReplaceAll(graph, {{from, to}})))));
}
inline Verdict VerifyAlone(std::string_view graph) { return VerifyEdit(graph, "g", "g"); }

}  // namespace onnxopt
