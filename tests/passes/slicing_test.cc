#include "tests/passes/rewrite.h"
#include "tests/passes/small_constants.h"

namespace onnxopt {
namespace {

using absl::StrCat;

Rewritten Push(std::string_view signature, std::string_view nodes) {
  return Rewrite("push-slices", With(signature, nodes));
}

TEST(PushSlices, TakesTheLastTokenBeforeALayerAndItsResidual) {
  EXPECT_THAT(Push("(float[b,s,32] x, float[32,32] w) => (y)", R"(p = MatMul(x, w)  r = Add(p, x)
                    n = Softmax(r)  at = Neg(i1)  y = Gather<axis=1>(n, at))"),
              HasOps("Neg Unsqueeze Gather MatMul Add Softmax Squeeze"));
}

TEST(PushSlices, FollowsTheQueriesThroughHeadsAndLeavesTheKeysWhole) {
  const Rewritten result = Rewrite("push-slices", R"(g (float[3,s,32] q, float[3,2,16,s] k) => (y)
      <int64[4] heads = {0,0,2,16}, int64 first = {0}> {
      r = Reshape(q, heads)  t = Transpose<perm=[0,2,1,3]>(r)  m = MatMul(t, k)  y = Gather<axis=2>(m, first) })");
  EXPECT_THAT(result.text, testing::StartsWith("t1 = Gather<axis=1>(q, {0})"));
  EXPECT_EQ(result.Count("Gather"), 1);
}

TEST(PushSlices, StopsWhereTheAxisIsMixedOrAnotherReaderNeedsAll) {
  EXPECT_THAT(Push("(float[b,s,32] x) => (y)", "n = Softmax<axis=1>(x)  y = Gather<axis=1>(n, i0)"),
              IsUnchanged());
  EXPECT_THAT(Push("(float[b,s,32] x) => (y, n)", "n = Exp(x)  y = Gather<axis=1>(n, i0)"), IsUnchanged());
}

TEST(PushSlices, LeavesAStepAndTheProductBeforeItAtTheirSizes) {
  constexpr std::string_view kSignature = "(float[s,32] x, float[32,32] w) => (y)";
  EXPECT_THAT(Push(kSignature, "p = MatMul(x, w)  f = Floor(p)  y = Gather(f, i0)"), IsUnchanged());
  EXPECT_THAT(Push(kSignature, "p = MatMul(x, w)  g = Gather(p, i0)  y = Floor(g)"), IsUnchanged());
}

TEST(PushSlices, TakesOnlyAnEndFromAnOperandThatMayBroadcast) {
  constexpr std::string_view kSignature = "(float[s,32] x, float[t,32] z) => (y)";
  EXPECT_EQ(Push(kSignature, "a = Pow(x, z)  y = Gather(a, i0)").Count("Gather"), 2);
  EXPECT_THAT(Push(kSignature, "a = Pow(x, z)  y = Gather(a, i1)"), IsUnchanged());
}

TEST(PushSlices, MakesNoEmptyTensorWhereTheOriginalHasNone) {
  EXPECT_THAT(Push("(float[s,32] x) => (y)", "a = Exp(x)  y = Slice(a, v1, v2, v0)"), IsUnchanged());
  EXPECT_THAT(Push("(float[s,32] x) => (y)", "a = Exp(x)  y = Slice(a, minus, last, v0)"),
              HasOps("Slice Exp"));
}

TEST(PushSlices, ComputesTheRangeThatTwoReadersShare) {
  EXPECT_THAT(Push("(float[64,32] x) => (y, z)", "a = Exp(x)  y = Gather(a, i0)  z = Gather(a, i1)"),
              HasOps("Slice Exp Slice Squeeze Slice Squeeze"));
}

TEST(PushSlices, GivesEachPartOfASplitItsOwnWeights) {
  EXPECT_THAT(Rewrite("", R"(g (float[n,t,32] x) => (float[n,t,64] q, float[n,t,64] k)
                  <float[32,128] w = {}> { p = MatMul(x, w)  q, k = Split<axis=2, num_outputs=2>(p) })"),
              HasOps("MatMul MatMul"));
}

TEST(PushSlices, DoesNotStoreATiedWeightTwice) {
  const Rewritten result = Rewrite("push-slices", R"(g (float[n,32] x) => (y, z)
      <float[32,128] w = {}, int64[1] from = {0}, int64[1] to = {64}, int64[1] axis = {1}> {
      p = MatMul(x, w)  y = Slice(p, from, to, axis)  z = Relu(w) })");
  const auto is_large = [](const Value& weight) { return weight.constant()->size() > 1; };
  EXPECT_EQ(std::ranges::count_if(result.model.graph->initializers(), is_large), 1);
}

TEST(NarrowLookups, NarrowsOnlyForIndicesThatFollowFromSizes) {
  const auto lookup = [](std::string_view indices) {
    return Rewrite("narrow-lookups", StrCat(R"(g (float[n,32] x, int64[n,2] given) => (y)
        <float[32,512] table = {}, int64 i0 = {0}, int64 i1 = {1}, int64[1] v1 = {1}, int64[2] back = {0,3}> {
        sizes = Shape(x)  n = Gather(sizes, i0)  r = Range(i0, n, i1)  u = Unsqueeze(r, v1)  relative = Sub(u, back)
        p = MatMul(x, table)  y = GatherElements<axis=1>(p, )",
                                            indices, ") }"));
  };
  EXPECT_THAT(lookup("relative").text, testing::ContainsRegex("Slice.float.32,512.*\n.*MatMul"));
  EXPECT_THAT(lookup("given"), IsUnchanged());
}

}  // namespace
}  // namespace onnxopt
