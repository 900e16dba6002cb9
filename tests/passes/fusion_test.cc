#include "tests/passes/rewrite.h"

namespace onnxopt {
namespace {

using absl::StrCat;

// The nodes compute y from x, and may read the constants below.
Rewritten OnX(std::string_view pass, std::string_view nodes, int opset = 23) {
  return Rewrite(pass,
                 StrCat(R"(g (float[n,3,4] x) => (float[n,3,4] y) <
      float zero = {0}, float half = {0.5}, float one = {1}, float two = {2}, float three = {3}, float six = {6},
      float root2 = {1.4142135}, float slope = {0.7978846}, float cubic = {0.044715}, float eps = {1e-3},
      float[1,1,1,1] deep_half = {0.5}, float[4] gain = {}, float[4] bias = {}, int64[1] last = {-1},
      int64[1] middle = {1}> {)",
                        nodes, "}"),
                 opset);
}

Rewritten Activation(std::string_view nodes, int opset = 23) { return OnX("fuse-activations", nodes, opset); }

constexpr std::string_view kErfGate = "d = Div(x, root2)  e = Erf(d)  a = Add(e, one) ";

TEST(FuseActivations, FindsGeluWhereverTheHalfStands) {
  for (const char* rest : {"p = Mul(x, a)  y = Mul(p, half)", "p = Mul(half, a)  y = Mul(x, p)",
                           "p = Div(x, two)  y = Mul(a, p)"}) {
    EXPECT_THAT(Activation(StrCat(kErfGate, rest)), IsGraph("y = Gelu(x)")) << rest;
  }
}

TEST(FuseActivations, FindsBothSpellingsOfTheTanhForm) {
  for (const char* inner :
       {"c = Pow(x, three)  k = Mul(c, cubic)  s = Add(x, k)  u = Mul(s, slope)",
        "k = Mul(x, cubic)  q = Mul(k, x)  s = Add(q, one)  l = Mul(x, slope)  u = Mul(l, s)"}) {
    EXPECT_THAT(Activation(StrCat(inner, " t = Tanh(u)  a = Add(t, one)  h = Mul(x, half)  y = Mul(h, a)")),
                IsGraph("y = Gelu<approximate=tanh>(x)"));
  }
}

TEST(FuseActivations, KeepsWhatIsNotQuiteGelu) {
  EXPECT_THAT(Activation(StrCat(kErfGate, "p = Mul(x, a)  y = Mul(p, slope)")), IsUnchanged());
  EXPECT_THAT(Activation(StrCat(kErfGate, "p = Mul(x, a)  y = Mul(p, half)"), 19), IsUnchanged());
  EXPECT_THAT(Activation(StrCat(kErfGate,
                                "p = Mul(x, a)  q = Mul(p, deep_half)  y = ReduceMax<keepdims=0>(q, middle)"))
                  .Count("Gelu"),
              0);
}

TEST(FuseActivations, KeepsAGateThatDoesNotCloseExactly) {
  EXPECT_THAT(Rewrite("fuse-activations", R"(g (float[n] x) => (y) <
      float root2 = {1.4142135}, float nearly = {1.000001}, float half = {0.5}> {
      d = Div(x, root2)  e = Erf(d)  a = Add(e, nearly)  p = Mul(a, half)  y = Mul(x, p) })",
                      23),
              IsUnchanged());
}

TEST(FuseActivations, FindsHardSwishAndHardSigmoid) {
  constexpr std::string_view kGate = "a = Add(x, three)  c = Clip(a, zero, six) ";
  EXPECT_THAT(Activation(StrCat(kGate, "y = Div(c, six)")), HasOps("HardSigmoid"));
  EXPECT_THAT(Activation(StrCat(kGate, "g = Div(c, six)  y = Mul(x, g)")), IsGraph("y = HardSwish(x)"));
  EXPECT_THAT(Activation(StrCat(kGate, "p = Mul(x, c)  y = Div(p, six)")), IsGraph("y = HardSwish(x)"));
  EXPECT_THAT(Activation(StrCat(kGate, "p = Mul(x, c)  y = Div(p, six)"), 13), HasOps("HardSigmoid Mul"));
  EXPECT_THAT(Activation(StrCat(kGate, "y = Div(c, three)")), IsUnchanged());
  EXPECT_THAT(Activation("h = HardSigmoid(x)  y = Mul(x, h)"), IsUnchanged());
}

TEST(FuseActivations, FindsMishSigmoidAndLeakyRelu) {
  EXPECT_THAT(Activation("s = Softplus(x)  t = Tanh(s)  y = Mul(t, x)"), IsGraph("y = Mish(x)"));
  EXPECT_THAT(Activation("m = Neg(x)  e = Exp(m)  a = Add(one, e)  y = Div(one, a)"),
              IsGraph("y = Sigmoid(x)"));
  EXPECT_THAT(Activation("m = Mul(x, half)  y = Max(m, x)"), HasOps("LeakyRelu"));
  EXPECT_THAT(Activation("m = Mul(x, half)  c = Less(x, zero)  y = Where(c, m, x)"), HasOps("LeakyRelu"));
  EXPECT_THAT(Activation("y = PRelu(x, half)"), HasOps("LeakyRelu"));
  EXPECT_THAT(Activation("m = Mul(x, two)  y = Max(m, x)"), IsUnchanged());
}

TEST(FuseSoftmax, FindsBothOperators) {
  constexpr std::string_view kSum =
      "m = ReduceMax(x, middle)  d = Sub(x, m)  e = Exp(d)  s = ReduceSum(e, middle) ";
  EXPECT_THAT(OnX("fuse-softmax", StrCat(kSum, "y = Div(e, s)")), IsGraph("y = Softmax<axis=1>(x)"));
  EXPECT_THAT(OnX("fuse-softmax", StrCat(kSum, "l = Log(s)  y = Sub(d, l)")),
              IsGraph("y = LogSoftmax<axis=1>(x)"));
}

TEST(FuseSoftmax, KeepsAFormThatOverflows) {
  EXPECT_THAT(OnX("fuse-softmax", "e = Exp(x)  s = ReduceSum(e, last)  y = Div(e, s)"), IsUnchanged());
}

// r is the deviation of d.
std::string Deviation(std::string_view axis) {
  return StrCat(" q = Pow(d, two)  v = ReduceMean(q, ", axis, ")  w = Add(v, eps)  r = Sqrt(w) ");
}
std::string Centered(std::string_view axis) { return StrCat("m = ReduceMean(x, ", axis, ")  d = Sub(x, m)"); }

TEST(FuseLayerNorm, TakesInTheGainAndTheBias) {
  for (const char* rest : {"n = Div(d, r)  s = Mul(gain, n)  y = Add(s, bias)",
                           "i = Reciprocal(r)  f = Mul(i, gain)  s = Mul(d, f)  y = Add(bias, s)",
                           "i = Reciprocal(r)  f = Mul(i, gain)  s = Mul(x, f)  o = Mul(m, f)  b = Sub(bias, "
                           "o)  y = Add(s, b)"}) {
    EXPECT_THAT(OnX("fuse-layer-norm", StrCat(Centered("last"), Deviation("last"), rest)),
                HasOps("LayerNormalization"))
        << rest;
  }
}

TEST(FuseLayerNorm, KeepsOtherAxes) {
  EXPECT_THAT(OnX("fuse-layer-norm", StrCat(Centered("middle"), Deviation("middle"), "y = Div(d, r)")),
              IsUnchanged());
  EXPECT_THAT(OnX("fuse-layer-norm", StrCat(Centered("middle"), Deviation("last"), "y = Div(d, r)"), 18),
              IsUnchanged());
}

TEST(FuseLayerNorm, FindsInstanceNormalizationWhereTheChannelsAreKnown) {
  const auto normalized = [](std::string_view shape, int padding = 1) {
    return Rewrite(
        "fuse-layer-norm",
        StrCat("g (float[", shape, "] image) => (y) <int64[6] pads = {0,0,0,0,0,", padding,
               "}, float two = {2}, float eps = {1e-3}, int64[1] last = {-1}> { x = Pad(image, pads) ",
               Centered("last"), Deviation("last"), "y = Div(d, r) }"));
  };
  EXPECT_THAT(normalized("n,3,t"), HasOps("Pad InstanceNormalization"));
  EXPECT_THAT(normalized("n,3,t", /*padding=*/0), IsUnchanged());  // the image may be empty
  EXPECT_THAT(normalized("n,c,t"), IsUnchanged());
}

TEST(FuseLayerNorm, FindsRmsNormalizationWithItsCasts) {
  const std::string graph = StrCat(
      "g (float16[n,4] x, float16[4] gain) => (float16[n,4] y) <float two = {2}, float eps = {1e-6}, "
      "int64[1] last = {-1}> {",
      "d = Cast<to=1>(x)", Deviation("last"),
      "i = Reciprocal(r)  s = Mul(d, i)  h = Cast<to=10>(s)  y = Mul(gain, h) }");
  EXPECT_THAT(Rewrite("fuse-layer-norm", graph, 23), HasOps("RMSNormalization"));
  EXPECT_THAT(Rewrite("fuse-layer-norm", graph, 22), IsUnchanged());
}

std::string GroupNorm(int groups) {
  return StrCat("g (float[n,6,4] x) => (float[n,6,4] y) <int64[3] to = {0,", groups, ",-1}, float[", groups,
                "] a = {}, float[6,1] gain = {}> { t = Reshape(x, to)  i = InstanceNormalization(t, a, a)",
                "  s = Shape(x)  r = Reshape(i, s)  y = Mul(r, gain) }");
}

TEST(FuseGroupNorm, FusesOnRequest) {
  EXPECT_THAT(Rewrite("fuse-group-norm,fold-into-weights", GroupNorm(2), 21), HasOps("GroupNormalization"));
  EXPECT_EQ(Rewrite("", GroupNorm(2), 21).Count("GroupNormalization"), 0);
}

TEST(FuseGroupNorm, KeepsGroupsThatSplitAChannel) {
  EXPECT_THAT(Rewrite("fuse-group-norm", GroupNorm(4), 21), IsUnchanged());
}

TEST(FuseGemm, TakesInTransposesScaleAndBias) {
  EXPECT_THAT(
      Rewrite("fuse-gemm", R"(g (float[3,n] a, float[4,3] b, float[4] c) => (float[n,4] y) <float s = {2}> {
                        p = Transpose(a)  q = Transpose(b)  m = MatMul(p, q)  k = Mul(m, s)  y = Add(c, k) })"),
      IsGraph("y = Gemm<transA=1, transB=1, alpha=2.0>(a, b, c)"));
}

TEST(FuseActivations, ReadsAComparisonFromEitherSide) {
  const auto rewrite = [](std::string_view test, std::string_view branches) {
    return Rewrite("canonicalize,fuse-activations",
                   StrCat("g (float[n] x) => (y) <float zero = {0}, float a = {0.25}> { c = ", test,
                          "  t = Mul(a, x)  y = Where(c, ", branches, ") }"));
  };
  EXPECT_THAT(rewrite("Less(zero, x)", "x, t"), HasOps("LeakyRelu"));
  EXPECT_THAT(rewrite("GreaterOrEqual(zero, x)", "t, x"), HasOps("LeakyRelu"));
  EXPECT_THAT(rewrite("Less(zero, x)", "t, x"), HasOps("Greater Mul Where"));
}

TEST(FuseSoftmax, TakesAProductWithTheReciprocal) {
  const auto rewrite = [](std::string_view end) {
    return Rewrite("fuse-softmax", StrCat(R"(g (float[n,3] x) => (y) <int64[1] last = {1}, float two = {2}> {
        m = ReduceMax(x, last)  d = Sub(x, m)  e = Exp(d)  s = ReduceSum(e, last) )",
                                          end, "}"));
  };
  EXPECT_THAT(rewrite("r = Reciprocal(s)  y = Mul(r, e)"), IsGraph("y = Softmax<axis=1>(x)"));
  EXPECT_THAT(rewrite("r = Div(two, s)  y = Mul(r, e)"), IsUnchanged());
}

TEST(FuseGemm, KeepsABiasThatMayWidenAndIntegers) {
  EXPECT_THAT(Rewrite("fuse-gemm", R"(g (float[n,3] a, float[3,4] b, float[2,4] c) => (float[2,4] y) {
                        m = MatMul(a, b)  y = Add(m, c) })"),
              IsUnchanged());
  EXPECT_THAT(Rewrite("fuse-gemm", R"(g (int32[2,3] a, int32[3,4] b, int32[4] c) => (int32[2,4] y) {
                        m = MatMul(a, b)  y = Add(m, c) })"),
              IsUnchanged());
}

TEST(FuseGemm, DoesNotMoveAProductIntoASubgraph) {
  EXPECT_THAT(Rewrite("fuse-gemm", R"(g (float[2,3] a, float[3,4] b, float[4] c, bool go) => (float[2,4] y) {
                        m = MatMul(a, b)
                        y = If(go) <then_branch = t () => (float[2,4] p) { p = Add(m, c) },
                                    else_branch = e () => (float[2,4] q) { q = MatMul(a, b) }> })"),
              IsUnchanged());
}

TEST(FuseGemm, KeepsAQuantizedProduct) {
  EXPECT_THAT(
      Rewrite("fuse-gemm", R"(g (float[2,3] a, int8[3,4] q, float[4] c) => (float[2,4] y) <float s = {0.5}> {
                        b = DequantizeLinear(q, s)  m = MatMul(a, b)  y = Add(m, c) })"),
      IsUnchanged());
}

Rewritten Unflatten(std::string_view shape) {
  return Rewrite("unflatten-products",
                 StrCat("g (float[2,3,4] x) => (float[", shape, "] y) <int64[2] flat = {-1,4}, ",
                        "float[5,4] w = {}, float[5] b = {}, int64[3] to = {", shape, "}> {",
                        "t = Reshape(x, flat)  g = Gemm<transB=1>(t, w, b)  y = Reshape(g, to) }"));
}

TEST(UnflattenProducts, RestoresBatchAxesOnlyWhereBothOperandsHadThem) {
  const auto rewrite = [](std::string_view second) {
    return Rewrite("unflatten-products", absl::StrCat("g (float[2,3,4,5] x, float", second, R"( z) => (y)
                     <int64[3] a = {6,4,5}, int64[3] b = {6,5,7}, int64[4] c = {2,3,4,7}> {
                     p = Reshape(x, a)  q = Reshape(z, b)  m = MatMul(p, q)  y = Reshape(m, c) })"));
  };
  EXPECT_THAT(rewrite("[2,3,5,7]"), IsGraph("y = MatMul(x, z)"));
  EXPECT_THAT(rewrite("[3,2,5,7]"), IsUnchanged());
}

TEST(UnflattenProducts, DropsBothReshapes) { EXPECT_THAT(Unflatten("2,3,5"), HasOps("MatMul Add")); }
TEST(UnflattenProducts, KeepsOtherLeadingAxes) { EXPECT_THAT(Unflatten("3,2,5"), IsUnchanged()); }

// The nodes compute y, or else the weights p, from the scores s.
Rewritten Attend(std::string_view nodes, std::string_view mask = "float[b,1,s,5] m", int opset = 23) {
  return Rewrite(
      "fuse-attention",
      StrCat("trusting (float[b,2,s,4] q, float[b,2,5,4] k, float[b,2,5,3] v, bool[s,5] keep, ", mask,
             ") => (float[b,2,s,3] y) <float two = {2}, float low = {-1e9}, float minus = {-2}> {",
             "kt = Transpose<perm=[0,1,3,2]>(k)  s = MatMul(q, kt) ", nodes,
             absl::StrContains(nodes, "y =") ? "}" : " y = MatMul(p, v) }"),
      opset);
}

TEST(FuseAttention, TakesScalesAndMasksInAnyOrder) {
  EXPECT_THAT(Attend("d = Div(s, two)  a = Add(m, d)  p = Softmax(a)"),
              IsGraph(R"(t1 = Mul(m, 1)  t2 = ReduceMax(m, {3})  t3 = Sub(t2, t2)  t4 = Add(t1, t3)
                         y = Attention<scale=0.5>(q, k, v, t4))"));
  EXPECT_THAT(Attend("a = Sub(s, m)  d = Mul(a, two)  p = Softmax(d)"),
              HasOps("Neg Mul Mul ReduceMax Sub Add Attention"));
}

TEST(FuseAttention, SumsMasksOnlyWhereAllAreModerate) {
  EXPECT_EQ(Attend("a = Add(s, two)  c = Add(a, minus)  p = Softmax(c)").Count("Attention"), 1);
  EXPECT_THAT(Attend("a = Add(s, two)  c = Add(a, low)  p = Softmax(c)"), IsUnchanged());
  EXPECT_THAT(Attend("a = Add(s, m)  c = Add(a, two)  p = Softmax(c)"), IsUnchanged());
}

TEST(FuseAttention, GivesTheMaskItsQueryAxis) {
  EXPECT_THAT(Attend("a = Add(s, m)  p = Softmax(a)", "float[b,1,1,5] m"),
              HasOps("Mul ReduceMax Sub Add Shape Concat Expand Attention"));
}

TEST(FuseAttention, FindsATransposedSecondProduct) {
  EXPECT_EQ(Attend(R"(p = Softmax(s)  pt = Transpose<perm=[0,1,3,2]>(p)  vt = Transpose<perm=[0,1,3,2]>(v)
                      o = MatMul(vt, pt)  y = Transpose<perm=[0,1,3,2]>(o))")
                .Count("Attention"),
            1);
}

TEST(FuseAttention, FindsKeysOnTheLeftAndMergedHeads) {
  EXPECT_THAT(
      Rewrite(
          "",
          R"(trusting (float[b,3,4] q, float[b,5,4] k, float[b,5,2] v, float[b,5,3] m) => (float[b,3,2] y) {
                        qt = Transpose<perm=[0,2,1]>(q)  s = MatMul(k, qt)  a = Add(s, m)  p = Softmax<axis=1>(a)
                        pt = Transpose<perm=[0,2,1]>(p)  y = MatMul(pt, v) })",
          23)
          .Count("Attention"),
      1);
  EXPECT_THAT(
      Rewrite(
          "",
          R"(trusting (float[b,2,3,4] q, float[b,2,3,4] k, float[b,2,3,4] v, float[b,1,3,3] m) => (float[b,2,3,4] y)
                      <int64[3] flat = {-1,3,4}, int64[4] heads = {-1,2,3,3}, int64[3] rows = {-1,3,3}, int64[4] out = {-1,2,3,4}> {
                        a = Reshape(q, flat)  c = Reshape(k, flat)  d = Reshape(v, flat)  t = Transpose<perm=[0,2,1]>(c)
                        s = MatMul(a, t)  h = Reshape(s, heads)  e = Add(h, m)  r = Reshape(e, rows)  p = Softmax(r)
                        o = MatMul(p, d)  y = Reshape(o, out) })",
          23),
      HasOps("Mul ReduceMax Sub Add Attention"));
}

TEST(FuseAttention, TakesAMaskWhoseBatchALaterReshapeBounds) {
  const auto attentions = [](std::string_view end) {
    return Rewrite("fuse-attention",
                   StrCat(R"(g (float[b,2,3,4] x, float[b,1,3,3] m) => (y)
                     <int64[1] rest = {-1}, float[24,2] w = {}> {
                     t = Transpose<perm=[0,1,3,2]>(x)  s = MatMul(x, t)  a = Add(s, m)  p = Softmax(a)  o = MatMul(p, x)
                     b = Shape<end=1>(x)  rows = Concat<axis=0>(b, rest) )",
                          end, "}"),
                   23)
        .Count("Attention");
  };
  EXPECT_EQ(attentions("r = Reshape(o, rows)  y = MatMul(r, w)"), 1);
  EXPECT_EQ(attentions("y = Reshape(o, rows)"), 0);
}

TEST(FuseAttention, HoldsBack) {
  EXPECT_THAT(Attend("p = Softmax(s)", "float m", 22), IsUnchanged());
  EXPECT_THAT(Attend("a = Add(s, m)  p = Softmax(a)", "float[b,1,s,5] m", 25), IsUnchanged());
  EXPECT_THAT(Attend("p = Softmax<axis=2>(s)"), IsUnchanged());
  EXPECT_THAT(Attend("d = Mul(s, minus)  p = Softmax(d)"), IsUnchanged());
  EXPECT_THAT(Attend("a = Where(keep, s, low)  p = Softmax(a)"), IsUnchanged());
  EXPECT_THAT(Attend("a = Add(s, m)  p = Softmax(a)", "float[other,1,s,5] m"), IsUnchanged());
}

// A decoder's layer with grouped heads and a cache. `repeat` is the axis that the heads are repeated on.
Rewritten Decode(int repeat) {
  std::string nodes;
  for (const std::string x : {"q", "k", "v"}) {
    absl::StrAppend(&nodes, x, "1 = Reshape(", x, x == "q" ? ", four) " : ", two) ", x,
                    "2 = Transpose<perm=[0,2,1,3]>(", x, "1) ");
    if (x == "q") continue;
    absl::StrAppend(&nodes, x, "_all = Concat<axis=2>(", x, "_past, ", x, "2) ", x, "3 = Unsqueeze(", x,
                    "_all, axis) ", x, "4 = Expand(", x, "3, times) ", x, "5 = Reshape(", x, "4, heads) ");
  }
  return Rewrite(
      "",
      StrCat(
          R"(trusting (float[2,s,12] q, float[2,s,6] k, float[2,s,6] v, float[2,2,p,3] k_past, float[2,2,p,3] v_past)
                      => (float[2,s,12] y, float[2,2,t,3] k_all, float[2,2,t,3] v_all)
                      <int64[4] four = {0,0,4,3}, int64[4] two = {0,0,2,3}, int64[4] heads = {2,4,-1,3},
                       int64[3] merged = {0,0,12}, int64[5] times = {1,2,2,1,1}, int64[1] axis = {)",
          repeat, "}> {", nodes,
          "o = Attention(q2, k5, v5)  t = Transpose<perm=[0,2,1,3]>(o)  y = Reshape(t, merged) }"),
      23);
}

TEST(WidenAttention, TakesInGroupsCacheAndHeads) { EXPECT_THAT(Decode(2), HasOps("Attention")); }
TEST(WidenAttention, KeepsHeadsThatRepeatInAnotherOrder) { EXPECT_EQ(Decode(1).Count("Concat"), 2); }

Rewritten Rotary(std::string_view nodes, std::string_view tables = "float[b,1,t,2] c, float[b,1,t,2] s") {
  return Rewrite("fuse-rotary",
                 StrCat("trusting (float[b,3,t,4] x, ", tables, R"() => (float[b,3,t,4] y)
                        <int64[1] zero = {0}, int64[1] two = {2}, int64[1] end = {99}, int64[1] last = {-1}> {
                        front = Slice(x, zero, two, last)  back = Slice(x, two, end, last) )",
                        nodes, "}"),
                 23);
}

constexpr std::string_view kRotation =
    " n = Neg(back)  r = Concat<axis=3>(n, front)  p = Mul(cc, x)  q = Mul(r, ss)  y = Add(q, p)";

TEST(FuseRotary, FindsTablesThatRepeat) {
  const std::string nodes =
      StrCat("cc = Concat<axis=-1>(c, c)  a = Concat<axis=-1>(s, s)  ss = Sin(a)", kRotation);
  EXPECT_EQ(Rotary(nodes).Count("RotaryEmbedding"), 1);
  EXPECT_EQ(Rotary(nodes, "float[t,2] c, float[t,2] s").Count("RotaryEmbedding"), 1);
}

TEST(FuseRotary, ExpandsTablesThatOnlyBroadcastIntoTheTokens) {
  const Rewritten result = Rewrite("fuse-rotary", R"(g (float[1,3,t,4] x, float[t,2] c, float[t,2] s) => (y)
      <int64[1] zero = {0}, int64[1] two = {2}, int64[1] end = {99}, int64[1] last = {-1}> {
      front = Slice(x, zero, two, last)  back = Slice(x, two, end, last)
      a = Mul(front, c)  d = Mul(s, back)  e = Mul(back, c)  f = Mul(front, s)  l = Sub(a, d)  h = Add(f, e)
      r = Concat<axis=3>(l, h)  y = Concat<axis=3>(r, x) })",
                                   23);
  EXPECT_EQ(result.Count("RotaryEmbedding"), 1);
  EXPECT_EQ(result.Count("Expand"), 2);
}

TEST(FuseRotary, FindsTheFormWithHalves) {
  EXPECT_EQ(Rotary(R"(a = Mul(front, c)  d = Mul(s, back)  e = Mul(back, c)  f = Mul(front, s)  l = Sub(a, d)
                      h = Add(f, e)  y = Concat<axis=3>(l, h))")
                .Count("RotaryEmbedding"),
            1);
}

TEST(FuseRotary, TakesInTheAxesThatDoNotRotate) {
  EXPECT_THAT(Rotary("r = RotaryEmbedding(front, c, s)  y = Concat<axis=3>(r, back)",
                     "float[b,t,1] c, float[b,t,1] s"),
              IsGraph("y = RotaryEmbedding<rotary_embedding_dim=2>(x, c, s)"));
}

TEST(FuseRotary, KeepsTablesThatMayDifferByHalfOrByHead) {
  EXPECT_THAT(Rotary(kRotation, "float[b,1,t,4] cc, float[b,1,t,4] ss"), IsUnchanged());
  EXPECT_THAT(Rotary(StrCat("cc = Concat<axis=3>(c, c)  ss = Concat<axis=3>(s, s)", kRotation),
                     "float[b,3,t,2] c, float[b,3,t,2] s"),
              IsUnchanged());
}

}  // namespace
}  // namespace onnxopt
