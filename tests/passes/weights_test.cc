#include "tests/passes/rewrite.h"

namespace onnxopt {
namespace {

using absl::StrCat;

Rewritten Fold(std::string_view graph) { return Rewrite("fold-into-weights", graph); }

constexpr std::string_view kStatistics =
    "float[4] s = {}, float[4] t = {}, float[4] mean = {}, float[4] var = {1,2,3,4}";

TEST(FoldIntoWeights, FoldsBeforeAStepOnlyIntoASecondProduct) {
  const auto scales = [](std::string_view source) {
    return Rewrite("fold-into-weights",
                   absl::StrCat("g (float[n,3] x) => (y) <float[3,3] v = {}, float[3,3] w = {},",
                                "float s = {0.3}> { h = ", source,
                                "  r = Relu(h)  p = MatMul(r, w)  q = Mul(p, s)  y = Floor(q) }"))
        .Count("Mul");
  };
  EXPECT_EQ(scales("Neg(x)"), 1);
  EXPECT_EQ(scales("MatMul(x, v)"), 0);
}

TEST(FoldIntoWeights, FoldsBatchNormalizationIntoConv) {
  EXPECT_THAT(Fold(StrCat("g (float[n,2,5] x) => (float[n,4,3] y) <float[4,2,3] w = {}, ", kStatistics,
                          "> { c = Conv(x, w)  y = BatchNormalization(c, s, t, mean, var) }")),
              HasOps("Conv"));
}

TEST(FoldIntoWeights, FoldsIntoAConvTransposeWithGroups) {
  EXPECT_THAT(
      Fold(StrCat("g (float[n,6,5] x) => (float[n,4,7] y) <float[6,2,3] w = {}, float[4] b = {}, ",
                  kStatistics,
                  "> { c = ConvTranspose<group=2>(x, w, b)  y = BatchNormalization(c, s, t, mean, var) }")),
      HasOps("ConvTranspose"));
}

TEST(FoldIntoWeights, KeepsBatchNormalizationInTraining) {
  EXPECT_THAT(
      Fold(StrCat("g (float[3,2,5] x) => (float[3,4,3] y) <float[4,2,3] w = {}, ", kStatistics,
                  "> { c = Conv(x, w)  y, m, v = BatchNormalization<training_mode=1>(c, s, t, mean, var) }")),
      IsUnchanged());
}

TEST(FoldIntoWeights, HonoursTheAttributesOfGemm) {
  EXPECT_THAT(
      Fold(R"(g (float[n,3] x) => (float[n,4] y) <float[4,3] w = {}, float[1] b = {}, float[4] s = {}> {
                        g = Gemm<alpha=0.5, beta=-2.0, transB=1>(x, w, b)  m = Mul(s, g)  y = Sub(s, m) })"),
      HasOps("Gemm"));
}

TEST(FoldIntoWeights, ReachesAMatMulThroughItsBiasAndLayouts) {
  EXPECT_THAT(Fold(R"(g (float[n,t,3] x) => (float[n,2,t,3] y)
                      <float[3,6] w = {}, float[6] b = {}, int64[4] to = {0,0,2,3}, float[2,1,1] s = {}> {
                        m = MatMul(x, w)  a = Add(b, m)  r = Reshape(a, to)  p = Transpose<perm=[0,2,1,3]>(r)
                        y = Mul(p, s) })"),
              HasOps("MatMul Add Reshape Transpose"));
}

TEST(FoldIntoWeights, MovesABiasBeforeAReshape) {
  EXPECT_THAT(
      Fold(
          R"(g (float[n,3] x) => (float[n,2,3] y) <float[3,6] w = {}, float[2,3] b = {}, int64[3] to = {0,2,3}> {
                        m = MatMul(x, w)  r = Reshape(m, to)  y = Add(r, b) })"),
      HasOps("MatMul Add Reshape"));
}

TEST(FoldIntoWeights, ScalesTheRowsOfALeftWeight) {
  EXPECT_THAT(Fold(R"(g (float[n,3,3] x) => (float[n,3,3] y) <float[3,3] w = {}, float[3,1] s = {}> {
                        m = MatMul(w, x)  y = Mul(m, s) })"),
              HasOps("MatMul"));
}

TEST(FoldIntoWeights, FoldsAScaleBeforeTheLayer) {
  EXPECT_THAT(Fold(R"(g (float[n,3,5] x) => (float[n,3,5] y) <float[3,3,3] w = {}, float[3,1] s = {1,2,4}> {
                        d = Div(x, s)  y = Conv<pads=[1,1]>(d, w) })"),
              HasOps("Conv"));
  EXPECT_THAT(Fold(R"(g (float[n,3] x) => (float[n,3] y) <float[3,3] w = {}, float[3] s = {}> {
                        d = Mul(x, s)  y = MatMul(d, w) })"),
              HasOps("MatMul"));
}

TEST(FoldIntoWeights, FoldsAShiftBeforeTheLayerUnlessItPads) {
  const auto normalized = [](std::string_view shape, std::string_view weight, std::string_view layer) {
    return Fold(StrCat("g (float[", shape, "] x) => (y) <float[", weight, "] w = {}, float[2] b = {}, ",
                       kStatistics, "> { n = BatchNormalization(x, s, t, mean, var)  y = ", layer,
                       "(n, w, b) }"));
  };
  EXPECT_THAT(normalized("n,4,9", "2,4,3", "Conv<dilations=[2], strides=[2]>"), HasOps("Conv"));
  EXPECT_THAT(normalized("n,4", "2,4", "Gemm<alpha=2.0, beta=3.0, transB=1>"), HasOps("Gemm"));
  EXPECT_THAT(normalized("n,4,9", "2,4,3", "Conv<pads=[1,0]>"), IsUnchanged());
}

TEST(FoldIntoWeights, LeavesAGeluItsLastFactor) {
  EXPECT_THAT(
      Fold(R"(g (float[n,3] x, float[n,3] gate) => (float[n,3] y) <float[3,3] w = {}, float h = {0.5}> {
                        p = Mul(x, gate)  d = Mul(p, h)  y = MatMul(d, w) })"),
      IsUnchanged());
}

TEST(FoldIntoWeights, KeepsAScaleAlongAnotherAxis) {
  EXPECT_THAT(Fold(R"(g (float[n,2,4] x) => (float[n,4,4] y) <float[4,2,1] w = {}, float[4] s = {}> {
                        c = Conv(x, w)  y = Mul(c, s) })"),
              IsUnchanged());
}

TEST(FoldIntoWeights, KeepsAResultThatOthersRead) {
  EXPECT_THAT(Fold(R"(g (float[n,3] x) => (float[n,3] m, float[n,3] y) <float[3,3] w = {}, float s = {2}> {
                        m = MatMul(x, w)  y = Mul(m, s) })"),
              IsUnchanged());
}

TEST(FoldIntoWeights, DoesNotCopyALargeSharedWeight) {
  EXPECT_THAT(Fold(R"(g (float[n,40] x) => (float[n,40] y) <float[40,40] w = {}, float s = {2}> {
                        a = MatMul(x, w)  r = Relu(a)  m = MatMul(r, w)  y = Mul(m, s) })"),
              IsUnchanged());
}

TEST(FoldIntoWeights, DoesNotOverflowHalfPrecision) {
  // The bits are those of 1024 and 2, and of 128.
  EXPECT_THAT(
      Fold(R"(g (float16[n,1] x) => (float16[n,2] y) <float16[1,2] w = {25600,16384}, float16 s = {22528}> {
                        m = MatMul(x, w)  y = Mul(m, s) })"),
      IsUnchanged());
}

TEST(FoldIntoWeights, KeepsADivisionByZero) {
  EXPECT_THAT(Fold(R"(g (float[n,3] x) => (float[n,2] y) <float[3,2] w = {}, float[2] s = {1,0}> {
                        m = MatMul(x, w)  y = Div(m, s) })"),
              IsUnchanged());
}

Rewritten MergeScales(std::string_view constants, std::string_view nodes) {
  return Rewrite("merge-scales",
                 StrCat("g (float[n,2] x) => (float[n,2] y) <", constants, "> {", nodes, "}"));
}

TEST(MergeScales, MergesLikeSteps) {
  EXPECT_THAT(MergeScales("float[2] a = {2,4}, float b = {8}", "t = Mul(a, x)  y = Div(t, b)"),
              IsGraph("y = Mul(x, {0.25,0.5})"));
  EXPECT_THAT(MergeScales("float a = {2}, float[2] b = {1,5}", "t = Add(x, a)  y = Sub(t, b)"),
              IsGraph("y = Add(x, {1,-3})"));
}

TEST(MergeScales, MakesTwoStepsOfThree) {
  EXPECT_THAT(MergeScales("float a = {2}, float b = {3}", "t = Mul(x, a)  u = Add(t, b)  y = Mul(u, a)"),
              IsGraph("t1 = Mul(x, 4)  y = Add(t1, 6)"));
}

TEST(MergeScales, KeepsARoundingTrickAndAGuard) {
  EXPECT_THAT(MergeScales("float a = {12582912}", "t = Add(x, a)  y = Sub(t, a)"), IsUnchanged());
  EXPECT_THAT(MergeScales("float a = {1}, float b = {1e-9}", "t = Add(x, a)  y = Add(t, b)"), IsUnchanged());
}

Rewritten FoldPad(std::string_view pads, std::string_view nodes) {
  return Rewrite("fold-pads",
                 StrCat("g (float[n,2,6] x) => (float[n,c,l] y) <float[2,2,3] w = {}, float one = {1}, ",
                        "int64[6] pads = {", pads, "}> {", nodes, "}"));
}

TEST(FoldPads, AddsToThePaddingOfConv) {
  EXPECT_THAT(FoldPad("0,0,2,0,0,1", "p = Pad(x, pads)  y = Conv<pads=[1,0]>(p, w)"),
              IsGraph("y = Conv<pads=[3,1]>(x, float[2,2,3])"));
}

TEST(FoldPads, FoldsIntoPoolsWhereThatIsExact) {
  EXPECT_THAT(FoldPad("0,0,2,0,0,1", "p = Pad(x, pads)  y = AveragePool<kernel_shape=[3]>(p)"),
              HasOps("AveragePool"));
  EXPECT_THAT(FoldPad("0,0,2,0,0,1", "r = Relu(x)  p = Pad(r, pads)  y = MaxPool<kernel_shape=[3]>(p)"),
              HasOps("Relu MaxPool"));
}

TEST(FoldPads, KeepsWhatTheOperatorCannotDo) {
  EXPECT_THAT(FoldPad("0,0,1,0,0,1", "p = Pad(x, pads, one)  y = Conv(p, w)"), IsUnchanged());
  EXPECT_THAT(FoldPad("0,0,1,0,0,1", R"(p = Pad<mode="edge">(x, pads)  y = Conv(p, w))"), IsUnchanged());
  EXPECT_THAT(FoldPad("0,0,-1,0,0,1", "p = Pad(x, pads)  y = Conv(p, w)"), IsUnchanged());
  EXPECT_THAT(FoldPad("0,1,0,0,0,0", "p = Pad(x, pads)  y = AveragePool<kernel_shape=[3]>(p)"),
              IsUnchanged());
  EXPECT_THAT(FoldPad("0,0,1,0,0,1", "p = Pad(x, pads)  y = MaxPool<kernel_shape=[3]>(p)"), IsUnchanged());
  EXPECT_THAT(FoldPad("0,0,1,0,0,1", "p = Pad(x, pads)  y = AveragePool<kernel_shape=[3], pads=[1,0]>(p)"),
              IsUnchanged());
}

Rewritten MergeSiblings(int rows, int depth) {
  return Rewrite("merge-sibling-products",
                 StrCat("g (float[", rows, ",", depth, "] x) => (y, z) <float[", depth, ",90] v = {}, float[",
                        depth, ",91] w = {}, float[90] a = {}, float[91] b = {}>",
                        "{ p = MatMul(x, v)  s = Add(p, a)  y = Relu(s)  q = MatMul(x, w)  z = Add(b, q) }"));
}

TEST(MergeSiblingProducts, MergesSmallProducts) {
  EXPECT_THAT(MergeSiblings(4, 8), HasOps("MatMul Add Split Relu"));
}
TEST(MergeSiblingProducts, KeepsLargeWeights) { EXPECT_THAT(MergeSiblings(4, 100), IsUnchanged()); }
TEST(MergeSiblingProducts, KeepsProductsWhoseSplitCostsMore) {
  EXPECT_THAT(MergeSiblings(500, 8), IsUnchanged());
}

}  // namespace
}  // namespace onnxopt
