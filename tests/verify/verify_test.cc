#include "verify/verify.h"

#include "absl/strings/str_replace.h"
#include "graph/numbers.h"
#include "tests/verify/verdicts.h"
#include "verify/exact_einsum.h"
#include "verify/expected.h"
#include "verify/inputs.h"

namespace onnxopt {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Sizes, DifferFromEachOtherAndThenAreLeast) {
  EXPECT_THAT(VerifyAlone("g (float[b,s,t] x) => (y) { y = Relu(x) }").runs,
              ElementsAre("b=2, s=5, t=6", "b=3, s=8, t=9", "b=1, s=1, t=1"));
}

TEST(Sizes, OfOneNameNeedNotBroadcastInAnEinsum) {
  constexpr std::string_view kEinsum = R"(Einsum<equation="ab,b->a">(m, v))";
  constexpr std::string_view kGraph =
      R"(g (float[3,n] m, float[NAME] v) => (y) { y = Einsum<equation="ab,b->a">(m, v) })";
  const auto verify = [&](std::string_view name) {
    return VerifyEdit(absl::StrReplaceAll(kGraph, {{"NAME", name}}), kEinsum, "MatMul(m, v)").status;
  };
  EXPECT_EQ(verify("n"), Verdict::Status::kPassed);
  EXPECT_EQ(verify("k"), Verdict::Status::kFailed);
}

// The outputs have elements without a query, so a run at q=0 is generated.
TEST(Sizes, ThatLeaveAnAttentionEmptyAreNotOwed) {
  const auto model = [](std::string_view nodes) {
    return Must(ModelOf(absl::StrCat("g (float[1,2,q,4] x, float[1,2,3,4] k) => (y) <int64[4] same = {0, -1, "
                                     "0, 0}, float half = {0.5}> {",
                                     nodes, " y = Concat<axis=2>(a, k) }"),
                        23));
  };
  const std::string spelled =
      "t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(x, t) h = Mul(s, half) p = Softmax(h) ";
  const Model original = model(spelled + "a = MatMul(p, k)");
  // Neither of these runs at q=0, where the -1 is not settled.
  const Model fused = model("f = Attention(x, k, k) a = Reshape(f, same)");
  const Model broken = model(spelled + "f = MatMul(p, k) a = Reshape(f, same)");

  const Verdict verdict = Must(Verify(original, fused));
  EXPECT_THAT(verdict, Passes());
  EXPECT_THAT(verdict.runs, testing::Not(Contains("q=0")));
  EXPECT_THAT(Must(Verify(original, broken)).reason, HasSubstr("at q=0, the second model fails"));

  const Feed given =
      Must(MakeFeed(original, {.sizes = LeastSizesWithZeros(original, Aim::kNearest)}, 1 << 20));
  EXPECT_THAT(Must(Verify(original, fused, {.feeds = {given}})).reason,
              HasSubstr("at q=0, the second model fails"));
}

TEST(Sizes, MeetEqualitiesAmongUnnamedSizes) {
  EXPECT_THAT(
      VerifyAlone("g (float[?,?] a, float[?,7] b, float[?] c) => (y) { p = MatMul(a, b)  y = Add(p, c) }")
          .runs,
      Contains("?=2, ?=3, ?=7"));
}

TEST(Sizes, FitACacheAndItsMaskAndAlsoLeaveItEmpty) {
  const Verdict verdict = VerifyAlone(R"(g (float[1,total] keep, float[1,past] cache, float[1,seq] x) => (y) {
                                           all = Concat<axis=1>(cache, x)  y = Mul(all, keep) })");
  EXPECT_THAT(verdict, Passes());
  EXPECT_THAT(verdict.runs, Contains("total=1, past=0, seq=1"));
}

TEST(Sizes, FitReshapesWindowsAndPositionTables) {
  EXPECT_THAT(VerifyAlone("g (float[n] x) => (y) <int64[2] s = {-1,7}> { y = Reshape(x, s) }").runs,
              ElementsAre("n=7", "n=14"));
  EXPECT_THAT(
      VerifyAlone("g (float[1,1,w] x) => (y) { y = MaxPool<kernel_shape=[30], strides=[10]>(x) }").runs,
      testing::IsSupersetOf({"w=40", "w=30"}));
  EXPECT_THAT(
      VerifyAlone(R"(g (float[n,2] x) => (y) <float[3,2] table = {}, int64 zero = {0}, int64 one = {1}> {
                s = Shape(x)  n = Gather(s, zero)  at = Range(zero, n, one)  p = Gather(table, at)  y = Add(x, p) })")
          .runs,
      ElementsAre("n=2", "n=3", "n=1"));
}

TEST(Sizes, GiveWindowsRoomAlsoWhereABroadcastCannotBeEqual) {
  EXPECT_THAT(
      VerifyAlone(
          R"(g (float[1,1,w] x) => (y) <int64[1] zero = {0}, int64[1] one = {1}, int64[1] last = {2}> {
                first = Slice(x, zero, one, last)  a = Add(x, first)  y = MaxPool<kernel_shape=[1], strides=[30]>(a) })")
          .runs,
      ElementsAre("w=31", "w=34", "w=1"));
}

TEST(Inputs, AreTokensOfTheWholeTableAndMasksWithOnes) {
  const Model model =
      Must(ModelOf(R"(g (int64[50,4] ids, int64[50,4] attention_mask) => (y) <float[30,2] table = {}> {
                                        flat = Flatten<axis=0>(ids)  y = Gather(table, flat) })"));
  const Feed feed = Must(MakeFeed(model, {}, 1 << 20));
  const Ints ids = Must(ToInts(*feed.at("ids").tensor())),
             mask = Must(ToInts(*feed.at("attention_mask").tensor()));
  EXPECT_EQ(std::ranges::min(ids), 0);
  EXPECT_EQ(std::ranges::max(ids), 29);
  EXPECT_THAT(mask, Contains(0));
  for (size_t row = 0; row < 50; ++row) EXPECT_EQ(mask[4 * row], 1);
}

constexpr char kBranches[] =
    R"(g (float[8] x) => (y) <float limit = {30}> { s = ReduceSum<keepdims=0>(x)  c = Greater(s, limit)
    y = If(c) <then_branch = t () => (p) { p = Sin(x) }, else_branch = e () => (q) { q = Cos(x) }> })";

TEST(Branches, AreBothReachedWhereAnInputDecides) {
  EXPECT_THAT(VerifyEdit(kBranches, "Sin", "Tanh"), DiffersFirstAt("p"));
  EXPECT_THAT(VerifyEdit(kBranches, "Cos", "Tanh"), DiffersFirstAt("q"));
}

std::string DeepModel(int layers) {
  std::string weights, nodes;
  for (int i = 0; i < layers; ++i) {
    absl::StrAppend(&weights, "float[48,48] w", i, " = {}, ");
    absl::StrAppend(&nodes, "p", i, " = MatMul(h", i, ", w", i, ")  q", i, " = Mul(p", i, ", gain)  s", i,
                    " = Add(q", i, ", h", i, ")  h", i + 1, " = LayerNormalization(s", i, ", one) ");
  }
  return absl::StrCat("g (float[n,48] h0) => (h", layers, ") <", weights,
                      "float gain = {0.1}, float off = {0.102}, float[48] one = {}> {", nodes, "}");
}

TEST(Tolerance, PassesReorderedSumsInADeepModel) {
  const Verdict verdict = VerifyEdit(DeepModel(24), "MatMul", R"(Einsum<equation="ij,jk">)");
  EXPECT_THAT(verdict, Passes());
  EXPECT_GT(verdict.error, 0);
}

TEST(Tolerance, FailsAWeightThatIsTwoPercentOff) {
  EXPECT_THAT(VerifyEdit(DeepModel(24), "p20, gain", "p20, off"), DiffersFirstAt("q20"));
}

TEST(Tolerance, FollowsTheTermsOfASumThatCancels) {
  // The original is exactly 0, in float64 too. The other order rounds.
  EXPECT_THAT(
      VerifyEdit(
          R"(g (float[1,64] x) => (y) <float[2] signs = {1,-1}, int64[2] twice = {2,1}> { pair = Tile(x, twice)
                              y = Einsum<equation="s,sk->">(signs, pair) })",
          R"(y = Einsum<equation="s,sk->">(signs, pair))",
          R"(n = Neg(x)  all = Concat<axis=1>(x, n)  y = Einsum<equation="sk->">(all))"),
      Passes());
}

TEST(Tolerance, FollowsTheNarrowestTypeOnThePath) {
  EXPECT_THAT(VerifyEdit(R"(g (float16[8,32] x, float16[32,32] a, float16[32,8] b) => (y) {
                              p = MatMul(x, a)  q = MatMul(p, b)  y = Cast<to=1>(q) })",
                         "p = MatMul(x, a)  q = MatMul(p, b)", "r = MatMul(a, b)  q = MatMul(x, r)"),
              Passes());
}

TEST(Tolerance, IsNotBlindedByAMaskValue) {
  EXPECT_THAT(
      VerifyEdit(
          R"(g (float[2] x) => (y) <float[2] m = {0,-3e38}, float k = {1.1}> { a = Mul(x, k)  y = Add(a, m) })",
          "1.1", "1.11"),
      DiffersFirstAt("a"));
}

TEST(Tolerance, NeedsNanToMatchNan) {
  EXPECT_THAT(VerifyEdit("g (float[16] x) => (y) { a = Identity(x)  y = Sqrt(a) }",
                         "a = Identity(x)  y = Sqrt(a)", "b = Abs(x)  y = Sqrt(b)"),
              DiffersFirstAt("y"));
}

TEST(Tolerance, TakesANearTieForNoFailure) {
  constexpr char kTie[] = R"(g (float[200,1] x) => (y) <float three = {3}, float third = {0.33333334}> {
                               a = Div(x, three)  b = Div(x, three)  both = Concat<axis=1>(a, b)  y = ArgMax<axis=1>(both) })";
  EXPECT_THAT(VerifyEdit(kTie, "b = Div(x, three)", "b = Mul(x, third)"), Passes());
  const std::string renamed = absl::StrReplaceAll(
      kTie, {{"y = ArgMax<axis=1>(both)", "best = ArgMax<axis=1>(both)  y = Identity(best)"}});
  EXPECT_THAT(
      Must(Verify(Must(ModelOf(renamed)),
                  Must(ModelOf(absl::StrReplaceAll(kTie, {{"b = Div(x, three)", "b = Mul(x, third)"}}))))),
      Passes());
  EXPECT_THAT(VerifyEdit(kTie, "b = Div(x, three)", "b = Mul(x, three)"), DiffersFirstAt("b"));
}

TEST(Outputs, ThatAreAllNanGetOtherInputs) {
  constexpr char kGraph[] = "g (float[64] x) => (y) { l = Log(x)  y = ReduceSum(l) }";
  EXPECT_THAT(VerifyEdit(kGraph, "ReduceSum", "ReduceMean"), DiffersFirstAt("y"));
}

TEST(Outputs, ThatAreAlwaysZeroPassWithANote) {
  const Verdict verdict = VerifyAlone("g (float[4] x) => (y) { y = Sub(x, x) }");
  EXPECT_THAT(verdict, Passes());
  EXPECT_THAT(verdict.notes, ElementsAre(HasSubstr("only zeros")));
}

TEST(Outputs, ThatDrownInRoundingNoiseGetANote) {
  const Verdict verdict = VerifyEdit(
      R"(g (float[99] x) => (y) <float k = {3e-8}, float inverse = {33333334}> { a = Div(x, k)  y = Sin(a) })",
      "Div(x, k)", "Mul(x, inverse)");
  EXPECT_TRUE(verdict.drowned_in_noise);
  EXPECT_THAT(verdict.notes, ElementsAre(HasSubstr("says little")));
}

TEST(RandomOperators, DrawTheSameOnBothSides) {
  EXPECT_THAT(VerifyEdit("g (float[9] x) => (y) { r = RandomNormalLike(x)  y = Add(x, r) }", "x, r", "r, x"),
              Passes());
}

TEST(UnknownOperators, GetAStandInAndBothSidesOfThemAreCompared) {
  constexpr char kGraph[] = "g (float[n,3] x) => (y) { a = Sin(x)  m = vendor.Mystery(a)  y = Cos(m) }";
  EXPECT_THAT(VerifyAlone(kGraph), IsPartial("Mystery"));
  EXPECT_THAT(VerifyEdit(kGraph, "Sin", "Tanh"), DiffersFirstAt("a"));
  EXPECT_THAT(VerifyEdit(kGraph, "Cos", "Tanh"), DiffersFirstAt("y"));
}

TEST(UnknownOperators, RaiseNoAlarmWhereTheSecondModelSpellsThemOut) {
  EXPECT_THAT(VerifyEdit("g (float[n,3] x) => (y) { y = vendor.Square(x) }", "vendor.Square(x)", "Mul(x, x)"),
              IsPartial("in another way"));
}

TEST(SecondModel, ThatFailsToRunIsADifference) {
  const Verdict verdict =
      VerifyEdit("g (float[n,2] x) => (y) <int64[1] s = {-1}> { y = Reshape(x, s) }", "-1", "4");
  EXPECT_EQ(verdict.status, Verdict::Status::kFailed);
  EXPECT_THAT(verdict.reason, HasSubstr("fails where the first runs"));
}

TEST(Budget, MakesItPartialWithTheRemedy) {
  const Model model = Must(ModelOf("g (float[300,300] x) => (y) { y = MatMul(x, x) }"));
  EXPECT_THAT(Must(Verify(model, model, {.budget = {.work = 1e5, .bytes = 1 << 30}})),
              IsPartial("compare the models on another runtime"));
}

TEST(ExpectedOutputs, TellRoundingFromAWrongResult) {
  const Model model = Must(ModelOf(DeepModel(3)));
  const Feed feed = Must(MakeFeed(model, {}, 1 << 20));
  const auto judge = [&](const Model& runner, Precision precision) {
    return Must(
        VerifyExpected(model, feed, {{"h3", Must(onnxopt::Run(runner, feed, {.precision = precision}))[0]}}));
  };
  EXPECT_THAT(judge(model, Precision::kStrict).verdict, Passes());
  EXPECT_EQ(judge(model, Precision::kTf32).explained_by, Precision::kTf32);
  EXPECT_EQ(judge(model, Precision::kFloat16).explained_by, Precision::kFloat16);
  const ExpectedVerdict wrong =
      judge(Must(ModelOf(absl::StrReplaceAll(DeepModel(3), {{"p1, gain", "p1, off"}}))), Precision::kStrict);
  EXPECT_THAT(wrong.verdict, DiffersFirstAt("h3"));
  EXPECT_EQ(wrong.explained_by, std::nullopt);
}

TEST(ExactEinsumCheck, CatchesAWrongPlanThatSquareSizesHide) {
  Model model = Must(ModelOf(R"(g (float[9,9,9] x) => (y) { y = Einsum<equation="abc->bca">(x) })"));
  Node& node = model.graph->nodes().front();
  Graph scratch;
  Builder builder(model, scratch);
  einsum::PlanCache plans;
  einsum::Lowering lowering = Must(einsum::Lower(node, {}, plans, builder));
  EXPECT_THAT(ExactEinsumChecker().Check(node, lowering), Succeeds());

  einsum::Plan wrong = *lowering.plan;
  wrong.steps[0].axes = {2, 0, 1};
  lowering.plan = &wrong;
  EXPECT_TRUE(absl::IsInternal(ExactEinsumChecker().Check(node, lowering)));
}

}  // namespace
}  // namespace onnxopt
