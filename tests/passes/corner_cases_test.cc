// Small forms of random graphs that a pass is tempted to get wrong. Rewrite also runs and compares them.
#include "passes/pipeline/verified_pipeline.h"
#include "tests/passes/rewrite.h"

namespace onnxopt {
namespace {

TEST(FuseAttention, LeavesOperandsThatAreAlwaysEmpty) {
  EXPECT_EQ(Rewrite("fuse-attention", R"(g (float[b,6,0] q, float[b,0,n] k, float[b,n,0] v) => (y) {
                      s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, v) })",
                    23)
                .Count("Attention"),
            0);
}

TEST(CornerCases, AnEinsumKeepsLabelsOfItsThirdOperandOutOfAProduct) {
  EXPECT_EQ(Rewrite("decompose-einsum", R"(g (float[b,3,2,1,c] u, float[3,c,c,b] v, float[c,1,c] w) => (y) {
                      y = Einsum<equation="abcde,bfea,fde->acedb">(u, v, w) })")
                .Count("Einsum"),
            0);
}

TEST(CornerCases, AFoldedOutputOfASplitLeavesItsNameToTheConstant) {
  const Rewritten result = Rewrite("fold-constants", R"(g (float[2,n] x) => (int64[1] y, int64[1] z) {
                                      s = Shape(x)  y, z = Split<num_outputs=2>(s) })");
  int count = 0;
  ForEachValue(*result.model.graph, [&](const Value& value) { count += value.name == "y"; });
  EXPECT_EQ(count, 1);
  EXPECT_TRUE(ValueNamed(result.model, "y").constant());
}

TEST(CornerCases, APadStaysBeforeAPoolWhoseImageMayBeEmpty) {
  EXPECT_THAT(Rewrite("fold-pads", R"(g (float[1,2,n] x) => (y) <int64[6] pads = {0,0,1,0,0,2}> {
                        p = Pad(x, pads)  y = AveragePool<kernel_shape=[3]>(p) })"),
              IsUnchanged());
}

TEST(CornerCases, AnAttentionOfRankThreeNeedsAStaticDepth) {
  EXPECT_THAT(Rewrite("fuse-attention", R"(g (float[2,3,4] q, float[2,4,3] k, float[2,3,d] v) => (y) {
                        s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, v) })",
                      23),
              IsUnchanged());
}

TEST(CornerCases, AnAttentionIsNotVerifiedOnAnEmptyBatch) {
  EXPECT_EQ(
      Rewrite("fuse-attention", R"(trusting (float[b,3,1,4] q, float[b,3,4,1] k, float[b,3,1,4] v) => (y)
                      <int64[2] axes = {0,3}> {
                      s = MatMul(q, k)  p = Softmax(s)  o = MatMul(p, v)  y = ReduceMean(o, axes) })",
              23)
          .Count("Attention"),
      1);
}

TEST(CornerCases, ARewriteIsCheckedNearANodeThatCannotRun) {
  const Model model = Must(ModelOf(R"(g (float[n,2] x) => (y) <int64[1] far = {7}> {
      a = Gather<axis=1>(x, far)  b = Tanh(a)  c = Exp(b)  d = Neg(c)
      s = Shape(x)  zeros = ConstantOfShape(s)  e = Add(x, d)  y = Add(e, zeros) })"));
  const VerifiedResult result = Must(
      RunVerifiedPipeline(model, {.passes = Must(SelectPasses({"remove-no-ops"}, {}))}, Checking::kWhole));
  EXPECT_EQ(result.pipeline.total_rewrites, 1);
  EXPECT_EQ(result.verdict->status, Verdict::Status::kPartial) << result.verdict->reason;
}

TEST(CornerCases, ATransposeThatLeadsBackIntoItsRegionIsNoGain) {
  EXPECT_THAT(Rewrite("move-transposes", R"(g (float[3,3] x) => (y) {
                        a = Tanh(x)  t = Transpose<perm=[1,0]>(a)  b = Sub(a, t)  c = Exp(b)
                        y = Transpose<perm=[1,0]>(c) })"),
              IsUnchanged());
}

TEST(CornerCases, TheSignOfASumOfZerosIsRounding) {
  EXPECT_EQ(Rewrite("decompose-einsum", R"(g (float[8] x) => (y) <float minus = {-2}> {
                      r = Relu(x)  e = Einsum<equation="a,->a">(r, minus)  y = Reciprocal(e) })")
                .Count("Einsum"),
            0);
}

TEST(CornerCases, AGemmWhoseSumMayBeEmptyGetsNoBeta) {
  EXPECT_THAT(Rewrite("fuse-gemm", R"(g (float[4,k] a, float[k,2] b, float[2] c) => (y) <float two = {2}> {
                        t = Gemm(a, b, c)  y = Mul(t, two) })"),
              IsUnchanged());
}

TEST(CornerCases, AnEmptySumMayComeBeforeAnInfiniteFactor) {
  EXPECT_EQ(Rewrite("decompose-einsum", R"(g (float[6,c] x, float[c,b] w) => (y) {
                      z = Sub(x, x)  r = Reciprocal(z)  y = Einsum<equation="ab,bc->a">(r, w) })")
                .Count("Einsum"),
            0);
}

TEST(CornerCases, ARotaryEmbeddingRunsOnAnEmptyBatch) {
  const Model model = Must(ModelOf(R"(g (float[0,4,8] x, float[0,4,1] table) => (y) {
                                        y = RotaryEmbedding<num_heads=4>(x, table, table) })",
                                   23));
  const Feed feed = {{"x", Tensor::Of<float>({0, 4, 8}, {})}, {"table", Tensor::Of<float>({0, 4, 1}, {})}};
  EXPECT_EQ(Describe(*Must(onnxopt::Run(model, feed))[0].tensor()), "float[0,4,8]");
}

}  // namespace
}  // namespace onnxopt
