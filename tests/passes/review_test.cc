// What the commit refuses for every rule, and what the passes ask the target.
#include "tests/passes/rewrite.h"

namespace onnxopt {
namespace {

using testing::Contains;
using testing::HasSubstr;

// The reasons for which a rule on Neg was held back. Nothing may be rewritten.
std::vector<std::string> Refusals(Rule rule, std::string_view graph) {
  Model model = Must(ModelOf(graph));
  std::vector<std::string> reasons;
  PipelineOptions options{.passes = {{.name = "trial", .ops = {"Neg"}, .rule = rule}}};
  options.on_decline = [&](const Node&, std::string_view, std::string_view why) {
    reasons.emplace_back(why);
  };
  EXPECT_EQ(Must(RunPipeline(model, options)).total_rewrites, 0);
  return reasons;
}

constexpr char kNegation[] = "g (float[2,3] x) => (y) { y = Neg(x) }";

TEST(Review, RefusesAnotherTypeOrShape) {
  const Rule casts = [](Node& node, Patch& patch, Session&) {
    patch.ReplaceRoot(patch.Cast(node.input(0), DataType::kDouble));
    return RewrittenOn(Terms::kRequired);
  };
  const Rule turns = [](Node& node, Patch& patch, Session&) {
    patch.ReplaceRoot(patch.Transpose(node.input(0), {1, 0}));
    return RewrittenOn(Terms::kRequired);
  };
  for (const Rule rule : {casts, turns})
    EXPECT_THAT(Refusals(rule, kNegation), Contains(HasSubstr("type or shape")));
}

TEST(Review, RefusesWhatDoesNotPay) {
  const Rule longer = [](Node& node, Patch& patch, Session&) {
    Value* x = node.input(0);
    patch.ReplaceRoot(patch.Op("Sub", {x, patch.Op("Add", {x, x})}));
    return kRewritten;
  };
  const Rule same = [](Node& node, Patch& patch, Session&) {
    patch.ReplaceRoot(patch.Op("Neg", {node.input(0)}));
    return RewrittenOn(Terms::kIfFaster);
  };
  EXPECT_THAT(Refusals(longer, kNegation), Contains(HasSubstr("slower")));
  EXPECT_THAT(Refusals(same, kNegation), Contains(HasSubstr("no faster")));
}

TEST(Review, CountsOnlyTheNodesThatDie) {
  constexpr char kNodes[] = "{ s = Softplus(x)  t = Tanh(s)  y = Mul(x, t) }";
  EXPECT_THAT(Rewrite("fuse-activations", absl::StrCat("g (float[99,99] x) => (y)", kNodes)), HasOps("Mish"));
  EXPECT_THAT(Rewrite("fuse-activations", absl::StrCat("g (float[99,99] x) => (y, t)", kNodes)),
              IsUnchanged());
}

TEST(Review, KeepsAnOperatorBetweenQuantizers) {
  constexpr char kSlices[] = R"(g (int8[2,4] q) => (y, z)
      <float s = {0.5}, int64[1] v0 = {0}, int64[1] v1 = {1}, int64[1] v2 = {2}> {
      x = DequantizeLinear(q, s)  a = Slice(x, v0, v1, v0)  b = Slice(x, v1, v2, v0))";
  EXPECT_THAT(
      Rewrite("make-splits", absl::StrCat(kSlices, "y = QuantizeLinear(a, s)  z = QuantizeLinear(b, s) }")),
      IsUnchanged());
  EXPECT_THAT(Rewrite("make-splits", absl::StrCat(kSlices, "y = Neg(a)  z = Neg(b) }")),
              HasOps("DequantizeLinear Split Neg Neg"));
}

// A target with none of the default one's faults.
PipelineOptions Faultless() {
  PipelineOptions options;
  options.target.objection = [](const Node&) { return std::string_view(); };
  options.target.is_inexact = [](const Node&) { return false; };
  options.target.multiplies_empty_batches = true;
  return options;
}

TEST(Target, DecidesWhichKernelsAreAvoided) {
  for (const auto& [pass, graph] : std::initializer_list<std::pair<const char*, const char*>>{
           {"remove-no-ops", "g (float[1,2,3] x) => (y) { t = MaxPool<kernel_shape=[1]>(x)  y = Neg(t) }"},
           {"omit-optionals", "g (float[1,2,4] x) => (y) { y, i = MaxPool<kernel_shape=[2]>(x) }"},
           {"fuse-gemm", R"(g (float[2,k] a, float[k,3] b, float[3] c) => (y) <float s = {2}> {
                              t = Gemm(a, b, c)  y = Mul(t, s) })"},
           {"simplify-elementwise",
            "g (float[n] x) => (y) { e = Exp(x)  r = Sqrt(e)  i = Reciprocal(r)  y = Mul(x, i) }"}}) {
    EXPECT_THAT(Rewrite(pass, graph), IsUnchanged()) << pass;
    EXPECT_THAT(Rewrite(pass, graph, 18, Faultless()), testing::Not(IsUnchanged())) << pass;
  }
}

TEST(Target, DecidesWhetherAnEmptyBatchIsExpanded) {
  constexpr char kGraph[] =
      R"(g (float[a,8,8] x, float[b,8,8] z) => (y) { y = Einsum<equation="...ij,...jk">(x, z) })";
  EXPECT_GT(Rewrite("decompose-einsum", kGraph).Count("Expand"), 0);
  EXPECT_THAT(Rewrite("decompose-einsum", kGraph, 18, Faultless()), HasOps("MatMul"));
}

TEST(Sweeps, SayWhyTheyHoldBack) {
  for (const auto& [pass, nodes] : std::initializer_list<std::pair<const char*, const char*>>{
           {"remove-dead-code", "t = vendor.Log(x)  y = Neg(x)"},
           {"merge-duplicates", "a = RandomNormalLike(x)  b = RandomNormalLike(x)  y = Sub(a, b)"},
           {"move-transposes", "t = Transpose(x)  y = Relu(t)"},
           {"make-splits", "a = Slice(x, v0, v1)  b = Slice(x, v1, v2)  y = Add(a, b)"},
           {"merge-sibling-products", "y = MatMul(x, w)"},
           {"choose-einsum-layouts", "y = Einsum<equation=\"ij,jk\">(x, w)"}}) {
    Model model =
        Must(ModelOf(absl::StrCat("g (float[4,4] x) => (y) <float[4,4] w = {}, int64[1] v0 = {0}, int64[1] "
                                  "v1 = {1}, int64[1] v2 = {2}> {",
                                  nodes, "}")));
    std::vector<std::string> declining;
    PipelineOptions options{.passes = Must(SelectPasses({pass, "decompose-einsum"}, {}))};
    options.on_decline = [&](const Node&, std::string_view name, std::string_view) {
      declining.emplace_back(name);
    };
    EXPECT_THAT(RunPipeline(model, options), Succeeds());
    EXPECT_THAT(declining, Contains(pass));
  }
}

}  // namespace
}  // namespace onnxopt
