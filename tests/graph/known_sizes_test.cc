// What inference draws from the operators' demands on the input sizes, and what it must not.
#include "tests/support/testing.h"

namespace onnxopt {
namespace {

Model Inferred(std::string_view inputs, std::string_view rest) {
  return Must(ModelOf(absl::StrCat("g (", inputs, ") => (y) ", rest)));
}

const Dim& SizeOf(const Model& model, std::string_view value, int axis) {
  return (*ValueNamed(model, value).type.shape)[axis];
}

TEST(KnownSizes, ANameProvesNothing) {
  const Model model = Inferred("float[n,n] a, float[n] b", "{ y = Add(a, b) }");
  EXPECT_NE(SizeOf(model, "a", 0), SizeOf(model, "a", 1));
  EXPECT_NE(SizeOf(model, "a", 1), SizeOf(model, "b", 0));
  EXPECT_EQ(SizeOf(model, "y", 1), Broadcast(SizeOf(model, "a", 1), SizeOf(model, "b", 0)));
}

TEST(KnownSizes, AForcedEqualityHoldsBeforeItsNode) {
  const Model model = Inferred("float[i,j] a, float[k,l] b", "{ t = Relu(b)  y = MatMul(a, t) }");
  EXPECT_EQ(ToString(ValueNamed(model, "b").type), "float[j,l]");
  EXPECT_EQ(ToString(ValueNamed(model, "t").type), "float[j,l]");
}

TEST(KnownSizes, AnInputSizeMayBeAConstantOrASum) {
  const Model model = Inferred("float[p,c] past, float[s,c] x, float[2,m] mask", R"(<float[4,3] w = {}> {
      a = MatMul(past, w)  b = MatMul(x, w)  all = Concat<axis=0>(a, b)  y = MatMul(mask, all) })");
  EXPECT_EQ(ToString(ValueNamed(model, "past").type), "float[p,4]");
  EXPECT_EQ(ToString(ValueNamed(model, "mask").type), "float[2,p+s]");
}

TEST(KnownSizes, AMaskMayOnlyBroadcastIntoTheScores) {
  const Model model = Inferred("float[s,4] x, float[m] mask", R"({
      t = Transpose(x)  scores = MatMul(x, t)  masked = Add(scores, mask)  y = MatMul(masked, x) })");
  EXPECT_EQ(ToString(ValueNamed(model, "masked").type), "float[s,s]");
  EXPECT_NE(SizeOf(model, "mask", 0), SizeOf(model, "x", 0));
}

TEST(KnownSizes, ADeadNodeForcesNothing) {
  const Model model = Inferred("float[i,j] a, float[k,l] b", "{ t = MatMul(a, b)  y = Relu(b) }");
  EXPECT_EQ(ToString(ValueNamed(model, "y").type), "float[k,l]");
}

TEST(KnownSizes, ABranchKnowsMoreThanItsGraph) {
  const Model model = Inferred("float[i,j] a, float[k,l] b, bool c", R"(<int64 first = {0}> {
      y = If(c) <then_branch = t () => (p) { row = Gather(a, first)  u = Relu(b)  v = MatMul(row, u)  p = Add(a, v) },
                 else_branch = e () => (q) { q = Relu(a) }> })");
  EXPECT_EQ(ToString(ValueNamed(model, "u").type), "float[j,l]");
  EXPECT_EQ(ToString(ValueNamed(model, "b").type), "float[k,l]");
  EXPECT_EQ(SizeOf(model, "p", 0).lower_bound(), 1);
  EXPECT_EQ(SizeOf(model, "y", 0).lower_bound(), 0);
}

TEST(KnownSizes, OnlyWithoutAllowZeroDoesMinusOneRuleOutZero) {
  const auto least_batch = [](std::string_view allow_zero) {
    const Model model = Inferred("float[b,6] x", absl::StrCat(R"(<int64[1] rest = {-1}> {
        n = Shape<end=1>(x)  t = Concat<axis=0>(n, rest)  y = Reshape<allowzero=)",
                                                              allow_zero, ">(x, t) }"));
    EXPECT_EQ(ToString(ValueNamed(model, "y").type), "float[b,6]");
    return SizeOf(model, "x", 0).lower_bound();
  };
  EXPECT_EQ(least_batch("0"), 1);
  EXPECT_EQ(least_batch("1"), 0);
}

TEST(KnownSizes, AComputedZeroCopiesUnlessTheRunWouldFail) {
  constexpr std::string_view kRoundTrip =
      "<int64[2] flat = {-1,8}> { s = Shape(x)  f = Reshape(x, flat)  r = Reshape(f, s) ";
  EXPECT_EQ(
      ToString(ValueNamed(Inferred("float[b,n,8] x", absl::StrCat(kRoundTrip, "y = Relu(r) }")), "y").type),
      "float[b,if_zero(n,8,n),8]");
  EXPECT_EQ(
      ToString(ValueNamed(Inferred("float[b,n,8] x", absl::StrCat(kRoundTrip, "y = Add(r, x) }")), "y").type),
      "float[b,n,8]");
}

TEST(KnownSizes, AnEinsumTakesOneNameAsOneSize) {
  const Model model = Inferred("float[n,j] a, float[n,k] b", R"({ y = Einsum<equation="nj,nj->n">(a, b) })");
  EXPECT_EQ(SizeOf(model, "a", 0), SizeOf(model, "b", 0));
  EXPECT_NE(SizeOf(model, "a", 1), SizeOf(model, "b", 1));
}

}  // namespace
}  // namespace onnxopt
