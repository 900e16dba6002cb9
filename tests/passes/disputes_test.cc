// What stays as written because runtimes disagree on it, beside its nearest neighbour that they agree on.
#include "tests/passes/rewrite.h"

namespace onnxopt {
namespace {

bool Folds(std::string_view constants, std::string_view node, int opset = 18) {
  const std::string graph = absl::StrCat("g () => (y) <", constants, "> { y = ", node, " }");
  return Rewrite("fold-constants", graph, opset).Count("Constant") == 1;
}

// Which of the result's sizes are known: "1,1,?".
std::string SizesOf(std::string_view inputs, std::string_view node, int opset = 18) {
  const Model model = Must(ModelOf(absl::StrCat("g (float", inputs, " { y = ", node, " }"), opset));
  std::string sizes;
  for (const Dim& size : ValueNamed(model, "y").type.shape.value_or(Shape()))
    absl::StrAppend(&sizes, sizes.empty() ? "" : ",", size.is_constant() ? size.ToString() : "?");
  return sizes;
}

TEST(Disputes, ACastFoldsOnlyWithinTheRangeOfItsType) {
  EXPECT_TRUE(Folds("float[2] x = {-128.5, 127.5}", "Cast<to=3>(x)"));
  for (const char* outside : {"128", "-129", "inf", "nan"})
    EXPECT_FALSE(Folds(absl::StrCat("float x = {", outside, "}"), "Cast<to=3>(x)")) << outside;
}

TEST(Disputes, ALargeCastIsCheckedBeforeItBecomesARecipe) {
  for (const char* fill : {"1", "inf"}) {
    const std::string graph =
        absl::StrCat("g () => (y) <int64[1] n = {20000}> { x = ConstantOfShape<value=float[1] {", fill,
                     "}>(n)  y = Cast<to=6>(x) }");
    EXPECT_EQ(Rewrite("fold-constants", graph).Count("Cast"), fill == std::string_view("inf"));
  }
}

TEST(Disputes, ARangeOfFloatsFoldsOnlyWhereRoundingPlaysNoPart) {
  EXPECT_TRUE(Folds("float a = {0}, float b = {2}, float c = {0.25}", "Range(a, b, c)"));
  EXPECT_FALSE(Folds("float a = {0}, float b = {0.3}, float c = {0.1}", "Range(a, b, c)"));
}

TEST(Disputes, InfinitiesFoldWhereTheirArithmeticIsSettled) {
  EXPECT_TRUE(Folds("float[2] x = {-inf, 1}", "Max(x, x)"));
  EXPECT_FALSE(Folds("float[2] x = {nan, 1}", "Max(x, x)"));
  EXPECT_FALSE(Folds("float[2] x = {inf, 1}", "Softmax(x)"));
}

TEST(Disputes, IntegerSumsFoldUnlessTheyMayOverflow) {
  EXPECT_TRUE(Folds("int32[2] x = {2147483646, 1}", "ReduceSum(x)"));
  EXPECT_FALSE(Folds("int32[2] x = {2147483647, 1}", "ReduceSum(x)"));
}

TEST(Disputes, AResizeFoldsWhereItsLengthIsWhole) {
  const char* resize = R"(Resize<mode="linear", coordinate_transformation_mode="align_corners">(x, , s))";
  EXPECT_TRUE(Folds("float[1,2] x = {1, 2}, float[2] s = {1, 1.5}", resize));
  EXPECT_FALSE(Folds("float[1,3] x = {1, 2, 4}, float[2] s = {1, 1.5}", resize));
}

TEST(Disputes, WhatRuntimesRoundDifferentlyStaysBeforeAStep) {
  const auto stays = [](const char* constants, const char* op, const char* reader) {
    const std::string graph =
        absl::StrCat("g () => (y) <float[3] c = ", constants, "> { t = ", op, "(c)  y = ", reader, "(t) }");
    return Rewrite("fold-constants", graph).Count(op) == 1;
  };
  EXPECT_TRUE(stays("{0.1, 0.2, 0.7}", "ReduceSum", "Floor"));
  EXPECT_FALSE(stays("{0.1, 0.2, 0.7}", "ReduceSum", "Neg"));
  EXPECT_FALSE(stays("{1, 2, 7}", "ReduceSum", "Floor"));
  EXPECT_TRUE(stays("{1, 2, 6}", "ReduceMean", "Floor"));
}

TEST(Disputes, APoolingOfADynamicImageHasOnnxRuntimesSizeEvenWhereItDoesNotFit) {
  for (const auto& [kernel, stride] : {std::pair(2, 2), {3, 2}, {3, 3}, {5, 3}, {2, 1}}) {
    const Model model = Must(ModelOf(absl::StrCat("g (float[1,1,h] x) => (y) { y = MaxPool<kernel_shape=[",
                                                  kernel, "], strides=[", stride, "]>(x) }")));
    const Dim& size = ValueNamed(model, "y").type.shape->back();
    for (int64_t h = 1; h < 9; ++h)
      EXPECT_EQ(size.Evaluate([h](const Symbol&) { return h; }), (h - kernel) / stride + 1)
          << size.ToString();
  }
}

TEST(Disputes, OnlyTheDisputedAxisOfAPoolingIsUnknown) {
  const char* pool = "MaxPool<kernel_shape=[2,2], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(x)";
  EXPECT_EQ(SizesOf("[1,3,5,4] x) => (y)", pool, 17), "1,3,?,3");
  EXPECT_EQ(SizesOf("[1,3,5,4] x) => (y)", pool, 22), "1,3,3,3");
  EXPECT_EQ(SizesOf("[1,3,6,6] x) => (y)",
                    R"(MaxPool<kernel_shape=[2,2], dilations=[1,2], auto_pad="SAME_UPPER">(x))"),
            "1,3,6,?");
}

TEST(Disputes, ASizeIsStatedOnlyWhereTheLoaderWouldFindAContradiction) {
  const auto pooled = [](const char* reader) {
    return Rewrite(
        "",
        absl::StrCat("g (float[1,1,5] x, float[1,1,3] z) => (y) {",
                     "p = MaxPool<kernel_shape=[2], strides=[2], pads=[1,1], ceil_mode=1>(x)  y = ", reader,
                     "}"),
        17);
  };
  EXPECT_THAT(pooled("Add(p, z)"), HasOps("MaxPool Reshape Add"));
  EXPECT_THAT(pooled("Concat<axis=2>(p, z)"), HasOps("MaxPool Concat"));
}

TEST(Disputes, AScaledSizeIsKnownUnlessRoundingDecidesIt) {
  EXPECT_EQ(SizesOf("[10,9] x) => (y) <float[2] s = {0.7, 0.7}>", "Resize<axes=[0,1]>(x, , s)"), "?,6");
  EXPECT_EQ(SizesOf("[5,4] x) => (y) <float[2] s = {1.4, 1.4}>", "Upsample(x, s)", 9), "?,5");
}

TEST(Disputes, SizesThatLibonnxGetsWrongByDefaultAreRight) {
  EXPECT_EQ(SizesOf("[1,20,1] x) => (y) <int64 hop = {4}, int64 n = {8}>", "STFT(x, hop, , n)"), "1,4,5,2");
}

}  // namespace
}  // namespace onnxopt
