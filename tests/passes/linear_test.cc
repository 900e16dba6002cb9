#include "tests/passes/rewrite.h"

namespace onnxopt {
namespace {

using absl::StrCat;

Rewritten Branches(std::string_view nodes) {
  return Rewrite("merge-branches", StrCat(R"(g (float[n,4,h,w] x, float[n,4,h,w] other) => (y)
      <float[4,4,3,3] wide = {}, float[4,4,1,1] point = {}, float[4,4,1,3] row = {}, float[4,4,3,1] column = {},
       float[4] b = {}, float[4] mean = {}, float[4] var = {1,2,3,4}> {)",
                                          nodes, "}"));
}

TEST(MergeBranches, MergesConvsANormalizationAndTheIdentity) {
  EXPECT_THAT(Branches(R"(p = Conv<pads=[1,1,1,1]>(x, wide, b)  q = Conv(x, point)
                          r = BatchNormalization(x, var, b, mean, var)  s = Sub(r, q)  y = Sum(s, x, p))"),
              HasOps("Conv"));
}

TEST(MergeBranches, LeavesATermOfAnotherValueOutside) {
  EXPECT_THAT(Branches("p = Conv(x, point)  s = Add(p, x)  t = Tanh(x)  y = Sub(s, t)"),
              HasOps("Conv Tanh Sub"));
}

TEST(MergeBranches, NeedsAKernelThatCoversTheOthers) {
  EXPECT_THAT(
      Branches("p = Conv<pads=[0,1,0,1]>(x, row)  q = Conv<pads=[1,0,1,0]>(x, column)  y = Add(p, q)"),
      IsUnchanged());
  EXPECT_THAT(Branches("p = Conv<pads=[0,2,0,0]>(x, row)  q = Conv<pads=[1,1,1,1]>(x, wide)  y = Add(p, q)"),
              IsUnchanged());
}

TEST(MergeBranches, PutsAnAdapterIntoItsWeight) {
  EXPECT_THAT(Rewrite("merge-branches", R"(g (float[b,s,8] x) => (y)
                  <float[8,6] w = {}, float[8,2] down = {}, float[2,6] up = {}, float[6] bias = {}> {
                  p = MatMul(x, w)  q = Add(p, bias)  d = MatMul(x, down)  u = MatMul(d, up)  y = Add(q, u) })"),
              HasOps("MatMul Add"));
}

TEST(MergeBranches, LeavesFloat16) {
  EXPECT_THAT(Rewrite("merge-branches", R"(g (float16[n,1] x) => (y) <float16[1,1] w = {15360}> {
                  p = MatMul(x, w)  y = Add(p, x) })"),
              IsUnchanged());
}

TEST(MergeLayers, MergesAMatMulAndAConvAcrossTheirLayouts) {
  EXPECT_THAT(Rewrite("merge-layers", R"(g (float[n,36,4] x) => (y)
                  <float[4,8] a = {}, float[8] b = {}, float[3,8,1,1] c = {}, int64[4] image = {0,8,6,6}> {
                  p = MatMul(x, a)  q = Add(p, b)  t = Transpose<perm=[0,2,1]>(q)  r = Reshape(t, image)
                  y = Conv(r, c) })"),
              HasOps("MatMul Add Transpose Reshape"));
}

TEST(MergeLayers, LeavesABottleneckAndABiasBeforePadding) {
  EXPECT_THAT(Rewrite("merge-layers", R"(g (float[n,16] x) => (y) <float[16,2] a = {}, float[2,16] b = {}> {
                  p = MatMul(x, a)  y = MatMul(p, b) })"),
              IsUnchanged());
  const auto padded = [](std::string_view first) {
    return Rewrite("merge-layers", StrCat(R"(g (float[n,2,9] x) => (y)
        <float[8,2,1] a = {}, float[8] b = {}, float[2,8,3] c = {}> { p = )",
                                          first, " y = Conv<pads=[1,1]>(p, c) }"));
  };
  EXPECT_THAT(padded("Conv(x, a)"), HasOps("Conv"));
  EXPECT_THAT(padded("Conv(x, a, b)"), IsUnchanged());
}

TEST(MovePointwiseLayers, PoolsFirstUnlessThePaddingWouldDiluteTheBias) {
  const auto pooled = [](int counts_padding) {
    return Rewrite("move-pointwise-layers",
                   StrCat(R"(g (float[n,8,16] x) => (y) <float[8,8,1] w = {}, float[8] b = {}> {
        p = Conv(x, w, b)  y = AveragePool<kernel_shape=[4], strides=[4], pads=[1,1], count_include_pad=)",
                          counts_padding, ">(p) }"));
  };
  EXPECT_THAT(pooled(0), HasOps("AveragePool Conv"));
  EXPECT_THAT(pooled(1), IsUnchanged());
}

TEST(MovePointwiseLayers, GivesEachPartOfAConcatItsOwnConv) {
  EXPECT_THAT(Rewrite("move-pointwise-layers", R"(g (float[1,32,4,4] x, float[1,8,16,16] skip) => (y)
                  <float[4,40,1,1] w = {}, float[4] b = {}, int64[4] sizes = {1,32,16,16}> {
                  u = Resize<mode="linear">(x, , , sizes)  c = Concat<axis=1>(u, skip)  y = Conv(c, w, b) })"),
              HasOps("Conv Resize Conv Add"));
}

Rewritten Upsampled(std::string_view attributes, PipelineOptions options = {}) {
  return Rewrite("merge-upsampling",
                 StrCat(R"(g (float[n,32,h,w] x) => (y)
      <float[4,32,3,3] k = {}, float[4] b = {}, float[4] scales = {1,1,2,3}> { u = Resize)",
                        attributes, "(x, , scales)  y = Conv<pads=[1,0,1,2]>(u, k, b) }"),
                 18, std::move(options));
}

TEST(MergeUpsampling, NeedsPixelsThatAreCopiedInBlocks) {
  EXPECT_THAT(Upsampled(""), HasOps("ConvTranspose"));
  EXPECT_THAT(Upsampled(R"(<nearest_mode="floor">)"), IsUnchanged());
  EXPECT_THAT(Upsampled(R"(<mode="linear">)"), IsUnchanged());
}

TEST(MergeUpsampling, LeavesAConvThatRunsOnAnEmptyImage) {
  EXPECT_THAT(Rewrite("merge-upsampling", R"(g (float[1,32,t] x) => (y)
                  <float[2,32,2] k = {}, float[3] scales = {1,1,2}> {
                  u = Resize(x, , scales)  y = Conv<pads=[1,1]>(u, k) })"),
              IsUnchanged());
}

TEST(MergeUpsampling, KeepsToTheLimitOnGrowth) {
  EXPECT_THAT(Upsampled("", {.max_growth = 1000}), IsUnchanged());
}

}  // namespace
}  // namespace onnxopt
