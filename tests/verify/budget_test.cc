#include "verify/budget.h"

#include "graph/inference/inference.h"
#include "graph/io/model_io.h"
#include "tests/support/testing.h"
#include "verify/verify.h"

namespace onnxopt {
namespace {

Model Inferred(std::string_view graph) {
  Model model = Must(ParseModelText(absl::StrCat(R"(<ir_version: 10, opset_import: ["" : 18]> )", graph)));
  EXPECT_THAT(InferTypes(model), Succeeds());
  return model;
}

TEST(Budget, CoversAllVerificationsThatShareIt) {
  const Model model = Inferred("g (float[100,100] x) => (y) { y = Sin(x) }");
  const Budget whole{.work = 2e7, .bytes = 1 << 24, .spent = std::make_shared<double>(0)};
  const auto passes = [&](const Budget& budget) {
    return Must(Verify(model, model, {.budget = budget})).status == Verdict::Status::kPassed;
  };
  int passed = 0;
  while (passed < 1000 && passes(whole)) ++passed;
  EXPECT_THAT(passed, testing::AllOf(testing::Gt(0), testing::Lt(1000)));
  EXPECT_LE(*whole.spent, whole.work);
  EXPECT_TRUE(passes(Renewed(whole)));
}

TEST(Budget, LetsARunInFloat64FinishAfterASmallShare) {
  Model model = Inferred("g (int64 i) => (y) <float[1] w = {1}> { y = Gather(w, i) }");
  model.graph->initializers().front().weight = Tensor::Of({1'000'000}, std::vector<float>(1'000'000));
  const Budget trial{.work = 2e4, .bytes = 1 << 24, .spent = std::make_shared<double>(0)};
  const Feed feed = {{"i", Tensor::Scalar<int64_t>(0)}};
  EXPECT_THAT(onnxopt::Run(model, feed, {.budget = trial}), Succeeds());
  EXPECT_THAT(onnxopt::Run(model, feed, {.precision = Precision::kFloat64, .budget = Scaled(trial, 8, 4)}),
              Succeeds());
}

TEST(Budget, GrowsWithTheWeights) {
  Model model = Inferred("g (float[1] x) => (y) <float[1] w = {1}> { y = Mul(x, w) }");
  EXPECT_LT(BudgetFor(model, false).work, 1e10);
  model.graph->initializers().front().weight = Tensor::Of({100'000}, std::vector<float>(100'000));
  EXPECT_GT(ShareOf(BudgetFor(model, false)).work, 6e10);
}

TEST(Budget, GrowsWithAGivenFeed) {
  Budget budget = BudgetFor(Inferred("g (float[n] x) => (y) { y = Neg(x) }"), true);
  AllowFor({{"x", Tensor::Scalar(1.0f)}}, budget);
  EXPECT_LT(budget.work, 1e10);
  AllowFor({{"x", Tensor::Of({100'000}, std::vector<float>(100'000))}}, budget);
  EXPECT_GT(ShareOf(budget).work, 6e10);
}

TEST(Budget, CountsMakingTheInputsAndComparingTheOutputs) {
  const Model model = Inferred("g (float[100000] x) => (y) { y = Identity(x) }");
  const Budget budget = BudgetFor(model, false);
  const Verdict verdict = Must(Verify(model, model, {.budget = budget}));
  EXPECT_GT(*budget.spent, 50 * 100'000.0 * static_cast<double>(verdict.runs.size()));
}

}  // namespace
}  // namespace onnxopt
