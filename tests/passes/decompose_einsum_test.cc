#include "absl/strings/str_join.h"
#include "tests/passes/rewrite.h"
#include "verify/random.h"

namespace onnxopt {
namespace {

using Status = EinsumRow::Status;
using testing::HasSubstr;

Rewritten Decompose(std::string_view graph, int opset = 18) {
  return Rewrite("decompose-einsum", graph, opset);
}

TEST(DecomposeEinsum, MakesAPlainProductOneMatMul) {
  for (const char* inputs :
       {"float[b,i,j] x, float[b,j,k] z", "float[b,?,9] x, float[b,9,?] z", "float[1,8,9] x, float[1,9,7] z",
        "float[p,8,9] x, float[4,9,7] z", "float[4,1,9] x, float[4,9,7] z"}) {
    EXPECT_THAT(Decompose(absl::StrCat(
                    "g (", inputs, R"() => (float[?,?,?] y) { y = Einsum<equation="bij,bjk->bik">(x, z) })")),
                IsGraph("y = MatMul(x, z)"))
        << inputs;
  }
}

TEST(DecomposeEinsum, LaysOutAConstantOnce) {
  EXPECT_THAT(Decompose(R"(g (float[a,b,32] x) => (float[a,b,4,8] y) <float[8,32,4] w = {}> {
                             y = Einsum<equation="abc,ecd->abde">(x, w) })"),
              IsGraph("t1 = MatMul(x, float[32,32])  y = Reshape(t1, {0,0,4,8})"));
}

TEST(DecomposeEinsum, ContractsConstantsWithEachOtherWhereTheResultIsSmall) {
  EXPECT_THAT(Decompose(R"(g (float[n,20] x) => (float[n,16] y) <float[20,64] a = {}, float[64,16] b = {}> {
                             y = Einsum<equation="ni,ir,ro->no">(x, a, b) })"),
              IsGraph("y = MatMul(x, float[20,16])"));
  EXPECT_THAT(Decompose(R"(g (float[n,200] x) => (float[n,200] y) <float[200,8] a = {}, float[8,200] b = {}> {
                             y = Einsum<equation="ir,ro,ni->no">(a, b, x) })"),
              IsGraph("t1 = MatMul(x, float[200,8])  y = MatMul(t1, float[8,200])"));
}

TEST(DecomposeEinsum, RepeatsAlongAShortAxisBeforeItMultiplies) {
  EXPECT_THAT(
      Decompose(
          R"(g (float[l,96] x) => (y) <float[96,8] w = {}> { y = Einsum<equation="ld,dn->ldn">(x, w) })"),
      IsGraph("t1 = Reshape(x, {0,96,1})  t2 = MatMul(t1, float[1,8])  y = Mul(t2, float[96,8])"));
}

TEST(DecomposeEinsum, SelectsADiagonal) {
  EXPECT_THAT(Decompose(R"(g (float[5,5] x) => (float[5] y) { y = Einsum<equation="ii->i">(x) })"),
              IsGraph("t1 = Reshape(x, {25})  y = Slice(t1, {0}, {9.22337e+18}, {0}, {6})"));
}

TEST(DecomposeEinsum, WritesAxesAsTheOpsetAsks) {
  constexpr char kGraph[] = R"(g (float[b,i,j] x) => (float[b] y) { y = Einsum<equation="bij->b">(x) })";
  EXPECT_THAT(Decompose(kGraph, 12), IsGraph("y = ReduceSum<keepdims=0, axes=[1,2]>(x)"));
  EXPECT_THAT(Decompose(kGraph, 13), IsGraph("y = ReduceSum<keepdims=0>(x, {1,2})"));
}

TEST(DecomposeEinsum, CastsAroundNarrowIntegersOnlyForArithmetic) {
  EXPECT_THAT(
      Decompose(R"(g (int8[2,3] x, int8[3,4] z) => (int8[2,4] y) { y = Einsum<equation="ij,jk">(x, z) })"),
      IsGraph("t1 = Cast<to=6>(x)  t2 = Cast<to=6>(z)  t3 = MatMul(t1, t2)  y = Cast<to=3>(t3)"));
  EXPECT_THAT(Decompose(R"(g (int8[2,3] x) => (int8[3,2] y) { y = Einsum<equation="ji">(x) })"),
              IsGraph("y = Transpose<perm=[1,0]>(x)"));
}

TEST(DecomposeEinsum, SumsHalfPrecisionInMatMul) {
  for (const char* type : {"float16", "bfloat16"}) {
    const Rewritten result = Decompose(absl::StrCat("g (", type, "[n,64] x, ", type, "[n,64] z) => (", type,
                                                    R"([n] y) { y = Einsum<equation="nc,nc->n">(x, z) })"));
    EXPECT_EQ(result.Count("MatMul"), 1);
    EXPECT_EQ(result.Count("Mul"), 0);
  }
}

TEST(DecomposeEinsum, TakesAnEllipsisOfUnknownRankAnywhere) {
  for (const int opset : {13, 18}) {
    for (const char* equation : {"...j,...j->...", "i...,...i->...", "i...j,j->...i", "...ii,i...->i..."}) {
      const Rewritten result =
          Decompose(absl::StrCat(R"(g (float[] x, float[] z) => (float[] y) { y = Einsum<equation=")",
                                 equation, R"(">(x, z) })"),
                    opset);
      EXPECT_EQ(result.Count("Einsum"), 0) << equation;
    }
  }
}

TEST(DecomposeEinsum, MakesAPlainMulOfUnknownRank) {
  EXPECT_THAT(
      Decompose(R"(g (float[] x, float[] z) => (y) { y = Einsum<equation="...i,...i->...i">(x, z) })"),
      IsGraph("y = Mul(x, z)"));
}

TEST(DecomposeEinsum, ExpandsASummedLabelThatMayBeOne) {
  EXPECT_THAT(
      Decompose(R"(g (float[4,j] x, float[5,3] z) => (y) { y = Einsum<equation="ij,jk->ik">(x, z) })"),
      IsGraph("t1 = Expand(x, {1,5})  y = MatMul(t1, z)"));
}

TEST(DecomposeEinsum, SumsProductsOfIntegersByMatMul) {
  const Rewritten result =
      Decompose(R"(g (int64[n,3] x, int64[n,3] z) => (y) { y = Einsum<equation="ni,ni->n">(x, z) })");
  EXPECT_EQ(result.Count("MatMul"), 1);
  EXPECT_EQ(result.Count("ReduceSum"), 0);
}

TEST(DecomposeEinsum, RaisesNoAlarmOverRandomNumbersInAFunction) {
  EXPECT_EQ(Decompose(R"(g (float[n,3] x) => (y) { a = local.F(x)  b = local.F(x)  y = Sub(a, b) }
      <domain: "local", opset_import: ["" : 18]> F (v) => (r) { z = RandomNormalLike(v)  r = Einsum<equation="ij,kj->ik">(v, z) })")
                .Count("RandomNormalLike"),
            2);
}

TEST(DecomposeEinsum, ReachesIntoScanAndFunctions) {
  const Rewritten result = Decompose(R"(g (float[3,3] h, float[t,3,3] x) => (float[3,3] y, float[t] traces) {
      y, traces = Scan(h, x) <num_scan_inputs = 1, body = b (float[3,3] s, float[3,3] m) => (float[3,3] next, float tr) {
        next = local.Outer<eq = "ij,kj->ik">(s, m)
        tr = local.Outer<eq = "ij,ji->">(s, m) }> }
      <domain: "local", opset_import: ["" : 18, "local" : 1]> Outer <eq> (a, b) => (r) {
        c = local.Plain(a)  r = local.Inner<eq: string = @eq>(c, b) }
      <domain: "local", opset_import: ["" : 18]> Inner <eq> (a, b) => (r) { r = Einsum<equation: string = @eq>(a, b) }
      <domain: "local", opset_import: ["" : 18]> Plain (a) => (r) { r = Tanh(a) })");
  ASSERT_EQ(result.result.einsums.size(), 2);
  EXPECT_EQ(result.result.einsums[1].equation, "ij,ji->");
  EXPECT_EQ(result.Count("Einsum"), 0);
  EXPECT_EQ(result.Count("Plain"), 2);
  EXPECT_EQ(result.model.functions.end() - result.model.functions.begin(), 1);
}

TEST(DecomposeEinsum, AccountsForEveryNode) {
  const Rewritten result = Rewrite(
      "", R"(g (float[n,p] x, float[q,3] z) => (float[n,3] y, float f, float[3] k) <float[2] w = {1,2}> {
                                            [product] y = Einsum<equation="ij,jk->ik">(x, z)
                                            [constant] f = Einsum<equation="i,i">(w, w)
                                            [dead] d = Einsum<equation="ij->j">(x)
                                            u = vendor.Mystery(x)
                                            [untyped] e = Einsum<equation="ij->j">(u)
                                            k = vendor.Mystery(e) })");
  const std::vector<EinsumRow>& rows = result.result.einsums;
  ASSERT_EQ(rows.size(), 4);
  EXPECT_EQ(rows[0].status, Status::kDecomposed);
  EXPECT_EQ(rows[0].exact_check, "passed");
  EXPECT_EQ(rows[0].reason, "");
  EXPECT_EQ(rows[1].status, Status::kFolded);
  EXPECT_EQ(rows[2].status, Status::kRemoved);
  EXPECT_EQ(rows[3].status, Status::kKept);
  EXPECT_THAT(rows[3].reason, HasSubstr("declare it"));
}

TEST(DecomposeEinsum, SaysSoWhenItIsNotSelected) {
  const Rewritten result =
      Rewrite("fold-constants", R"(g (float[2,2] x) => (float y) { y = Einsum<equation="ii">(x) })");
  ASSERT_EQ(result.result.einsums.size(), 1);
  EXPECT_THAT(result.result.einsums[0].reason, HasSubstr("not selected"));
}

// An Einsum on integers, so that Rewrite's comparison with the direct kernel is exact.
std::string RandomEinsum(Random& random, int operands) {
  const std::string letters = "abZdeF";
  const int64_t letter_count = random.Integer(1, 6), dots = std::max<int64_t>(random.Integer(-2, 2), 0);
  std::map<char, std::string> sizes;
  for (const char axis : letters + "01") {
    sizes[axis] = random.Integer(0, 2) == 0 ? absl::StrCat("n", int{axis})
                                            : absl::StrCat(random.Integer(0, 24) ? random.Integer(1, 4) : 0);
  }
  std::vector<std::string> terms, inputs, names;
  for (int i = 0; i < operands; ++i) {
    std::string axes;
    for (int64_t left = random.Integer(0, 4); left > 0; --left)
      axes += letters[random.Integer(0, letter_count - 1)];
    std::string term = axes;
    if (random.Integer(0, 2) > 0) {
      const int64_t at = random.Integer(0, std::ssize(axes));
      term.insert(at, "...");
      axes.insert(at, std::string("10").substr(2 - random.Integer(0, dots)));
    }
    const char broadcast = random.Integer(0, 5) == 0 && !axes.empty() ? axes[0] : ' ';
    const std::string shape = absl::StrJoin(
        axes, ",", [&](std::string* out, char axis) { *out += axis == broadcast ? "1" : sizes[axis]; });
    names.push_back(absl::StrCat("x", i));
    inputs.push_back(absl::StrCat("int64", axes.empty() ? "" : "[" + shape + "]", " ", names.back()));
    terms.push_back(term);
  }
  std::string equation = absl::StrJoin(terms, ","), output;
  for (const char letter : letters) {
    if (absl::StrContains(equation, letter) && random.Integer(0, 1))
      output.insert(random.Integer(0, std::ssize(output)), 1, letter);
  }
  if (random.Integer(0, 5) > 0)
    equation += "->" + output.insert(random.Integer(0, std::ssize(output)), "...");
  return absl::StrCat("g (", absl::StrJoin(inputs, ", "), ") => (int64[] y) { y = Einsum<equation=\"",
                      equation, "\">(", absl::StrJoin(names, ", "), ") }");
}

TEST(DecomposeEinsum, AgreesWithTheDirectKernelOnRandomEquations) {
  Random random(7);
  for (int i = 0; i < 1500 && !HasFailure(); ++i) {
    const std::string graph = RandomEinsum(random, i % 50 == 0 ? 14 : static_cast<int>(random.Integer(1, 5)));
    SCOPED_TRACE(graph);
    const Rewritten result =
        Rewrite(i % 2 ? "" : "decompose-einsum", graph, std::array{12, 13, 14, 18, 23}[i % 5]);
    EXPECT_EQ(result.Count("Einsum"), 0);
  }
}

}  // namespace
}  // namespace onnxopt
