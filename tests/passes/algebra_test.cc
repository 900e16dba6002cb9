#include "tests/passes/rewrite.h"
#include "tests/passes/small_constants.h"

namespace onnxopt {
namespace {

// The nodes before and after; nothing after means that the pass holds back.
struct Case {
  std::string_view before, after;
};

void Check(std::string_view pass, std::string_view signature, std::initializer_list<Case> cases,
           int opset = 18) {
  for (const auto& [before, after] : cases) {
    const Rewritten result = Rewrite(pass, With(signature, before), opset);
    if (after.empty()) {
      EXPECT_THAT(result, IsUnchanged()) << before;
    } else {
      EXPECT_THAT(result, IsGraph(after)) << before;
    }
  }
}

TEST(Canonicalize, KeepsOneOfTwoSpellings) {
  Check("canonicalize", "(int64[n] k, float[n] x) => (y)",
        {{"y = Less(v1, k)", "y = Greater(k, {1})"},
         {"y = GreaterOrEqual(v1, k)", "y = LessOrEqual(k, {1})"},
         {"y = Sum(x, x)", "y = Add(x, x)"},
         {"y = Less(k, v1)"},
         {"y = Equal(v1, k)"},
         {"y = Sum(x, x, x)"}});
}

TEST(FuseCasts, SkipsOnlyCastsThatLoseNothing) {
  Check("fuse-casts", "(float[n] x, int32[n] k, bool[n] c) => (y)",
        {{"t = Cast<to=11>(x)  y = Cast<to=10>(t)", "y = Cast<to=10>(x)"},
         {"t = Cast<to=7>(c)  y = Cast<to=1>(t)", "y = Cast<to=1>(c)"},
         {"t = Cast<to=7>(k)  u = Cast<to=6>(t)  y = Neg(u)", "y = Neg(k)"},
         {"y = CastLike(k, x)", "y = Cast<to=1>(k)"},
         {"t = Cast<to=10>(x)  y = Cast<to=1>(t)"},
         {"t = Cast<to=6>(x)  y = Cast<to=9>(t)"},
         {"t = Cast<to=1>(k)  y = Cast<to=7>(t)"},
         {"t = Cast<to=13>(k)  y = Cast<to=1>(t)"}});
}

TEST(FuseSlices, ComposesConstantBounds) {
  Check(
      "fuse-slices", "(float[n,10] x) => (y)",
      {{"t = Slice(x, v1, last, v0)  y = Slice(t, v0, v4, v1)",
        "y = Slice(x, {1,0}, {9.22337e+18,4}, {0,1})"},
       {"t = Slice(x, v1, last, v1, v2)  y = Slice(t, v1, minus, minus)", "y = Slice(x, {3}, {8}, {1}, {2})"},
       {"t = Slice(x, v1, minus, v0)  y = Slice(t, v1, minus, v0)", "y = Slice(x, {2}, {-2}, {0})"},
       {"t = Slice(x, v1, v4, v0)  y = Slice(t, v1, minus, v0)"},
       {"t = Slice(x, v1, last, v0)  y = Slice(t, minus, last, v0)"}});
}

TEST(FuseSlices, TakesThePartsOfAConcat) {
  Check("fuse-slices", "(float[n,1] a, float[n,1] b, float[n,4] c) => (y)",
        {{"t = Concat<axis=1>(a, b, c)  y = Slice(t, v0, v2, v1)", "y = Concat<axis=1>(a, b)"},
         {"t = Concat<axis=1>(a, b, c)  y = Slice(t, v2, v4, v1)", "y = Slice(c, {0}, {2}, {1})"},
         {"t = Concat<axis=1>(a, b, c)  y = Gather<axis=1>(t, i1)", "y = Squeeze(b, {1})"},
         {"t = Concat<axis=1>(a, b)  p, q = Split<axis=1, num_outputs=2>(t)  y = Sub(p, q)", "y = Sub(a, b)"},
         {"t = Concat<axis=1>(a, b, c)  y = Slice(t, v1, v4, v1)"},
         {"t = Concat<axis=1>(a, b, c)  p, y = Split<axis=1, num_outputs=2>(t)"}});
}

TEST(FuseConcats, FlattensAndRejoins) {
  Check("fuse-concats", "(float[n,4] x, float[n,0] none) => (y)",
        {{"t = Concat<axis=1>(x, none, x)  y = Concat<axis=-1>(t, x)", "y = Concat<axis=1>(x, x, x)"},
         {"a, b = Split<axis=1, num_outputs=2>(x)  y = Concat<axis=1>(a, b, x)", "y = Concat<axis=1>(x, x)"},
         {"a = Slice(x, v0, v1, v1)  b = Slice(x, v1, last, v1)  t = Concat<axis=1>(a, b)  y = Neg(t)",
          "y = Neg(x)"},
         {"t = Concat<axis=0>(x, x)  y = Concat<axis=1>(t, t)"},
         {"a, b = Split<axis=1, num_outputs=2>(x)  y = Concat<axis=1>(b, a)"},
         {"a = Slice(x, v0, v1, v1)  b = Slice(x, v2, last, v1)  y = Concat<axis=1>(a, b)"}});
}

TEST(FusePads, AddsPadsOfTheSameConstant) {
  Check(
      "fuse-pads", "(float[5] x) => (y)",
      {{"p = Constant<value_ints=[1,2]>()  t = Pad(x, p)  y = Pad(t, p, zero)", "y = Pad(x, {2,4}, 0)"},
       {"p = Constant<value_ints=[1,2]>()  t = Pad(x, p)  y = Pad(t, p, one)"},
       {"p = Constant<value_ints=[1,-1]>()  t = Pad(x, p)  y = Pad(t, p)"},
       {R"(p = Constant<value_ints=[1,2]>()  t = Pad<mode="reflect">(x, p)  y = Pad<mode="reflect">(t, p))"}});
  Check("fuse-pads", "(float[5] x) => (y)",
        {{"t = Pad<pads=[1,0]>(x)  y = Pad<pads=[1,2]>(t)", "y = Pad<pads=[2,2]>(x)"}}, 10);
}

TEST(FuseReductions, TakesOverReshapesAndTransposes) {
  Check("fuse-reductions", "(float[n,3,4] x) => (y)",
        {{"t = ReduceSum<keepdims=0>(x, v1)  y = Unsqueeze(t, v1)", "y = ReduceSum<keepdims=1>(x, {1})"},
         {"t = ReduceMax(x, minus)  y = Squeeze(t, v2)", "y = ReduceMax<keepdims=0>(x, {2})"},
         {"t = Transpose<perm=[0,2,1]>(x)  y = ReduceSum<keepdims=0>(t, v1)",
          "y = ReduceSum<keepdims=0>(x, {2})"},
         {"t = ReduceSum<keepdims=0>(x, v1)  y = Unsqueeze(t, v2)"},
         {"t = Transpose<perm=[0,2,1]>(x)  y = ReduceSum<keepdims=0>(t, v0)"}});
}

TEST(SimplifyGathers, ChoosesTheSimplestOperator) {
  Check("simplify-gathers", "(float[2,1,4] x, float[n] z) => (y)",
        {{"i = Constant<value_ints=[1,2]>()  y = Gather<axis=2>(x, i)", "y = Slice(x, {1}, {3}, {2})"},
         {"n = Size(z)  i = Range(i0, n, i1)  y = Gather<axis=2>(x, i)",
          "t1 = Size(z)  t2 = Unsqueeze(t1, {0})  y = Slice(x, {0}, t2, {2})"},
         {"y = Gather<axis=1>(x, i0)", "y = Squeeze(x, {1})"},
         {"t = Gather(x, i1)  y = Unsqueeze(t, v0)", "y = Gather<axis=0>(x, {1})"},
         {"t = Slice(x, minus, last, v2)  y = Squeeze(t, v2)", "y = Gather<axis=2>(x, -1)"},
         {"a, b = Split<num_outputs=2>(x)  c = Squeeze(a, v0)  d = Squeeze(b, v0)  y = Sub(c, d)",
          "t1 = Gather<axis=0>(x, 0)  t2 = Gather<axis=0>(x, 1)  y = Sub(t1, t2)"},
         {"t = Transpose<perm=[2,0,1]>(x)  y = Gather(t, i1)", "y = Gather<axis=2>(x, 1)"},
         {"i = Constant<value=int64[2,1]{1,0}>()  y = GatherND(x, i)", "y = Gather<axis=0>(x, {1,0})"}});
}

TEST(SimplifyGathers, HoldsBackOnOtherPositionsAndAxes) {
  Check("simplify-gathers", "(float[2,1,4] x) => (y)",
        {{"i = Constant<value_ints=[-1,0]>()  y = Gather<axis=2>(x, i)"},
         {"i = Constant<value_ints=[0,2]>()  y = Gather<axis=2>(x, i)"},
         {"t = Gather(x, i1)  y = Unsqueeze(t, v2)"},
         {"t = Slice(x, v0, v1, v2)  y = Squeeze(t, v1)"},
         {"a, b = Split<num_outputs=2>(x)  c = Squeeze(a, v0)  y = Sub(c, b)"},
         {"t = Transpose<perm=[2,1,0]>(x)  y = Gather<axis=1>(t, v0)"},
         {"i = Constant<value=int64[1,2]{1,0}>()  y = GatherND(x, i)"}});
}

TEST(MakeSplits, NeedsAnExactCoverOfAStaticAxis) {
  Check("make-splits", "(float[n,2] x) => (y)",
        {{"b = Slice(x, v1, last, v1)  a = Gather<axis=1>(x, v0)  y = Sub(a, b)",
          "t1, t2 = Split<axis=1>(x, {1,1})  y = Sub(t1, t2)"},
         {"a = Slice(x, v0, v2, v1)  b = Slice(x, v1, v2, v1)  y = Sub(a, b)"},
         {"a = Slice(x, v0, v1, v0)  b = Slice(x, v1, last, v0)  y = Concat<axis=0>(b, a)"}});
  Check("make-splits", "(float[2] x) => (y)",
        {{"a = Slice(x, v0, v1)  b = Slice(x, v1, v2)  y = Sub(a, b)",
          "t1, t2 = Split<axis=0,split=[1,1]>(x)  y = Sub(t1, t2)"}},
        11);
}

// x[:, columns] = u, as PyTorch exports it.
std::string Assignment(std::string_view columns, std::string_view attributes = "") {
  return With("(float[n,5] x) => (y)", absl::StrCat("columns = Constant<value_ints=", columns, R"(>()
      u = Slice(x, v0, v2, v1)  s = Shape(u)  n = Gather(s, i0)  all = Range(i0, n, i1)  rows = Unsqueeze(all, v1)
      r = Expand(rows, s)  c = Expand(columns, s)  p = Unsqueeze(r, minus)  q = Unsqueeze(c, minus)
      grid = Concat<axis=-1>(p, q)  y = ScatterND)",
                                                    attributes, "(x, grid, u)"));
}

TEST(ConcatScatters, ReplacesAnAssignmentToASlice) {
  EXPECT_THAT(Rewrite("concat-scatters", Assignment("[1,2]")),
              IsGraph(R"(t1 = Slice(x, {0}, {2}, {1})  t2 = Slice(x, {0}, {1}, {1})
                         t3 = Slice(x, {3}, {9.22337e+18}, {1})  y = Concat<axis=1>(t2, t1, t3))"));
  EXPECT_THAT(
      Rewrite("concat-scatters", Assignment("[-2,-1]")),
      IsGraph("t1 = Slice(x, {0}, {2}, {1})  t2 = Slice(x, {0}, {-2}, {1})  y = Concat<axis=1>(t2, t1)"));
}

TEST(ConcatScatters, ReplacesAnAssignmentToAllRows) {
  Check("concat-scatters", "(float[2,3] x, float[2,3] u) => (y)",
        {{"i = Constant<value=int64[2,1]{0,1}>()  t = ScatterND(x, i, u)  y = Neg(t)", "y = Neg(u)"},
         {"i = Constant<value=int64[2,1]{1,0}>()  t = ScatterND(x, i, u)  y = Neg(t)"}});
}

TEST(ConcatScatters, KeepsGapsWrapsAndReductions) {
  EXPECT_THAT(Rewrite("concat-scatters", Assignment("[1,3]")), IsUnchanged());
  EXPECT_THAT(Rewrite("concat-scatters", Assignment("[-1,0]")), IsUnchanged());
  EXPECT_THAT(Rewrite("concat-scatters", Assignment("[1,2]", R"(<reduction="add">)")), IsUnchanged());
}

TEST(SimplifyElementwise, DividesByARootUnlessAStepFollowsOrTheLastAxisIsOpen) {
  constexpr std::string_view kQuotient = "a = Exp(z)  r = Sqrt(a)  b = Reciprocal(r)  y = Mul(x, b)";
  Check("simplify-elementwise", "(float[n,3] x, float[n,1] z) => (y)",
        {{kQuotient, "t1 = Exp(z)  t2 = Sqrt(t1)  y = Div(x, t2)"},
         {"r = Sqrt(z)  b = Reciprocal(r)  q = Mul(x, b)  y = Floor(q)", ""}});
  Check("simplify-elementwise", "(float[n] x, float[n] z) => (y)", {{kQuotient, ""}});
}

TEST(SimplifyElementwise, AppliesIdentities) {
  Check("simplify-elementwise", "(float[n] x, float[n] z, bool[n] c, int64[n] k) => (y)",
        {{"a = Neg(x)  b = Neg(a)  y = Tanh(b)", "y = Tanh(x)"},
         {"a = Relu(x)  y = Relu(a)", "y = Relu(x)"},
         {"a = And(c, c)  y = Not(a)", "y = Not(c)"},
         {"a = Less(k, i1)  y = Not(a)", "y = GreaterOrEqual(k, 1)"},
         {"a = Cast<to=1>(c)  y = Equal(a, zero)", "y = Not(c)"},
         {"a = Not(c)  y = Where(a, x, z)", "y = Where(c, z, x)"},
         {"a = Where(c, one, z)  y = Where(c, x, a)", "y = Where(c, x, z)"},
         {"a = Where(c, yes, no)  y = Not(a)", "y = Not(c)"},
         {"a = Neg(x)  y = Add(a, z)", "y = Sub(z, x)"},
         {"m = Cast<to=1>(c)  a = Mul(x, m)  y = Mul(m, a)", "t1 = Cast<to=1>(c)  y = Mul(x, t1)"},
         {"a = Add(k, i1)  y = Add(i2, a)", "y = Add(k, 3)"},
         {"a = Min(x, one)  y = Min(a, zero)", "y = Min(x, 0)"},
         {"a = Min(x, one)  y = Max(a, zero)", "y = Clip(x, 0, 1)"},
         {"a = Max(zero, x)  y = Min(one, a)", "y = Clip(x, 0, 1)"},
         {"a = Min(one, x)  y = Relu(a)", "y = Clip(x, 0, 1)"},
         {"a = Clip(x, zero)  y = Clip(a, , one)", "y = Clip(x, 0, 1)"},
         {"a = Clip(x, one)  y = Clip(a, , zero)", "y = Clip(x, 0, 0)"},
         {"a = Relu(x)  y = Clip(a, zero, one)", "y = Clip(x, 0, 1)"}});
}

TEST(SimplifyElementwise, HoldsBackWhereAValueWouldChange) {
  Check("simplify-elementwise", "(float[n] x, float[n] z, bool[n] c, bool[n] d) => (y)",
        {{"a = Less(x, z)  y = Not(a)"},
         {"a = Neg(x)  y = Sub(a, z)"},
         {"a = Reciprocal(z)  y = Mul(x, a)"},
         {"a = Min(x, zero)  y = Max(a, one)"},
         {"a = Mul(x, z)  y = Mul(a, z)"},
         {"a = Cast<to=1>(c)  y = Greater(a, one)"},
         {"a = Where(d, one, z)  y = Where(c, x, a)"},
         {"a = Add(x, one)  y = Add(a, one)"},
         {"m = ReduceMax<keepdims=0>(z)  a = Clip(x, m)  y = Clip(a, , one)"},
         {"a = Relu(x)  y = Clip(a, , one)"}});
}

TEST(FuseTransposes, CrossesAReshapeOnlyToMoveOneAxis) {
  Check("fuse-transposes", "(float[n,2,3,4] x) => (y)",
        {{R"(s = Constant<value_ints=[-1,3,4]>()  t = Reshape(x, s)  u = Transpose<perm=[0,2,1]>(t)
             e = Constant<value_ints=[-1,2,4,3]>()  y = Reshape(u, e))",
          "y = Transpose<perm=[0,1,3,2]>(x)"},
         {R"(t = Transpose<perm=[0,2,1,3]>(x)  s = Constant<value_ints=[0,3,8]>()  u = Reshape(t, s)
             y = Transpose<perm=[1,0,2]>(u))",
          "t1 = Transpose<perm=[2,0,1,3]>(x)  y = Reshape(t1, {3,0,8})"},
         {R"(t = Transpose<perm=[0,1,3,2]>(x)  s = Constant<value_ints=[0,2,12]>()  u = Reshape(t, s)
             y = Transpose<perm=[1,0,2]>(u))"},
         {R"(s = Constant<value_ints=[0,4,6]>()  t = Reshape(x, s)  u = Transpose<perm=[0,2,1]>(t)
             e = Constant<value_ints=[0,24]>()  y = Reshape(u, e))"}});
}

TEST(ReshapeTransposes, ReplacesOnlyMovesOfUnitAxes) {
  Check("reshape-transposes", "(float[1,n,8] x) => (y)",
        {{"y = Transpose<perm=[1,0,2]>(x)", "y = Reshape(x, {-1,1,8})"}, {"y = Transpose<perm=[0,2,1]>(x)"}});
}

TEST(MoveTransposes, CancelsAcrossARegion) {
  Check("move-transposes", "(float[n,3,4] x, float[n,3,4] z) => (y)",
        {{R"(a = Transpose<perm=[2,0,1]>(x)  b = Transpose<perm=[2,0,1]>(z)  s = Sigmoid(a)  m = Mul(a, s)
             w = Constant<value_floats=[1.0,2.0,3.0]>()  p = Add(m, w)  c = Concat<axis=0>(p, b)
             y = Transpose<perm=[1,2,0]>(c))",
          "t1 = Sigmoid(x)  t2 = Mul(x, t1)  t3 = Add(t2, float[3,1])  y = Concat<axis=2>(t3, z)"},
         {R"(t = Transpose<perm=[2,0,1]>(x)  pads = Constant<value_ints=[1,0,0,0,0,2]>()  p = Pad(t, pads)
             s = Slice(p, v1, v4, v2)  r = ReduceSum(s, v0)  f = Softmax(r)  y = Transpose<perm=[1,2,0]>(f))",
          R"(t1 = Pad(x, {0,0,1,0,2,0})  t2 = Slice(t1, {1}, {4}, {1})  t3 = ReduceSum<keepdims=1>(t2, {2})
             y = Softmax<axis=1>(t3))"},
         {"a = Transpose<perm=[0,2,1]>(x)  b = Transpose<perm=[0,2,1]>(z)  y = Add(a, b)",
          "t1 = Add(x, z)  y = Transpose<perm=[0,2,1]>(t1)"}});
}

TEST(MoveTransposes, HoldsBackUnlessItPays) {
  Check("move-transposes", "(float[4,4] x, float[4,4] z, float[1,99] row, float[99,1] column) => (y)",
        {{"a = Transpose(x)  y = Relu(a)"},
         {"a = Transpose(x)  y = Add(a, z)"},
         {"a = Transpose(row)  b = Transpose(column)  y = Add(a, b)"},
         {"a = Transpose(x)  m = ReduceMean(a, v1)  d = Sub(a, m)  y = Transpose(d)"}});
}

TEST(MoveReshapes, CancelsAroundElementwiseNodes) {
  Check(
      "move-reshapes", "(float[6,4] x, float[2,3,4] z) => (y)",
      {{R"(s = Constant<value_ints=[2,3,4]>()  t = Reshape(x, s)  w = Constant<value=float[1,1,4]{1,2,3,4}>()
             a = Add(t, w)  b = Tanh(a)  c = Mul(b, t)  y = Flatten<axis=2>(c))",
        "t1 = Add(x, {1,2,3,4})  t2 = Tanh(t1)  y = Mul(t2, x)"},
       {"t = Unsqueeze(x, v0)  a = Tanh(t)  y = Flatten(a)", "t1 = Reshape(x, {1,24})  y = Tanh(t1)"},
       {"s = Constant<value_ints=[2,3,4]>()  t = Reshape(x, s)  a = Add(t, z)  y = Flatten<axis=2>(a)"},
       {"t = Unsqueeze(x, v0)  w = Constant<value=float[4]{1,2,3,4}>()  a = Add(t, w)  y = Flatten(a)"},
       {"t = Unsqueeze(x, v0)  a = Tanh(t)  b = Squeeze(a, v0)  y = Add(a, b)"}});
}

}  // namespace
}  // namespace onnxopt
