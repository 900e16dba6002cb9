// The run as a whole: feeds, functions, control flow, precisions, budgets, observers and threads.
#include <gmock/gmock.h>

#include <cmath>
#include <thread>

#include "graph/io/schema.h"
#include "tests/runtime/testing.h"

namespace onnxopt {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

ONNXOPT_SUITE_ON_EACH_BACKEND(Runs);

Feed X(const std::vector<float>& values) { return {{"x", Tensor::Of({std::ssize(values)}, values)}}; }

constexpr std::string_view kLoop = R"(g (float[n] x, int64 trips) => (y, all) <float w = {2}> {
  y, all = Loop(trips, , x) <body = b (int64 i, bool c, float[n] v) => (bool d, float[n] u, float[1] s) {
    d = Identity(c)
    u = Mul(v, w)
    s = Add(u, x) }> })";

Feed Trips(int64_t trips) {
  Feed feed = X({1});
  feed["trips"] = Tensor::Scalar(trips);
  return feed;
}

TEST_P(Runs, ChecksTheFeed) {
  const auto run = [](const Feed& feed) {
    return Show(RunText("g (float[2] x, float[1] w) => (y) <float[1] w = {10}> { y = Add(x, w) }", feed));
  };
  Feed feed = X({1, 2});
  EXPECT_EQ(run(feed), "float[2] 11 12");
  feed["w"] = Tensor::Of<float>({1}, {20});
  EXPECT_EQ(run(feed), "float[2] 21 22");
  feed["z"] = feed["w"];
  EXPECT_THAT(run(feed), HasSubstr("'z', which is no input"));
  EXPECT_THAT(run({}), HasSubstr("lacks input 'x'"));
  EXPECT_THAT(run(X({1})), HasSubstr("input 'x': the model takes float[2], but the feed has float[1]"));
  EXPECT_THAT(run({{"x", Tensor::Vector({1, 2})}}), HasSubstr("the feed has int64[2]"));
}

TEST_P(Runs, LoopsOverCapturedValues) {
  EXPECT_EQ(Show(RunText(kLoop, Trips(3))), "float[1] 8; float[3,1] 3 5 9");
  EXPECT_EQ(Show(RunText(kLoop, Trips(0))), "float[1] 1; float[0,1]");
}

TEST_P(Runs, BindsEachCallOfAFunction) {
  EXPECT_EQ(Show(RunText(R"(g (float[2] x) => (y) { t = local.Leak<slope=0.5>(x) y = local.Leak(t) }
      <domain: "local", opset_import: ["": 24]>
      Leak <slope: float = 0.25> (a) => (b) { b = LeakyRelu<alpha: float = @slope>(a) })",
                         X({-8, 8}))),
            "float[2] -1 8");
}

TEST_P(Runs, ReturnsTheBitsOfAnIdentityProductUnlessTf32IsAskedFor) {
  constexpr std::string_view kProduct = "g (float[n,n] x) => (y) { eye = EyeLike(x) y = MatMul(eye, x) }";
  const Tensor x = Noise({300, 300});
  EXPECT_TRUE(Identical(*RunText(kProduct, {{"x", x}})->front().tensor(), x));
  const Feed feed = {{"x", Tensor::Of<float>({1, 1}, {8.6392f})}};
  EXPECT_EQ(Show(RunText(kProduct, feed, {.precision = Precision::kTf32})), "float[1,1] 8.640625");
}

TEST_P(Runs, AppliesThePrecisionToCastsConstantsAndOperatorBodies) {
  constexpr std::string_view kGraph = R"(g (float[1] x) => (y, z) {
    tiny = Constant<value_float=1e-9>()
    sum = Add(x, tiny)
    half = Cast<to=10>(sum)
    back = Cast<to=1>(half)
    y = Sub(back, x)
    z = Swish(x) })";
  EXPECT_THAT(Show(RunText(kGraph, X({1}))), StartsWith("float[1] 0; float[1] 0.731058"));
  EXPECT_THAT(Show(RunText(kGraph, X({1}), {.precision = Precision::kFloat64})),
              AllOf(StartsWith("double[1] 1.0000001e-09"), HasSubstr("double[1] 0.73105858")));
  EXPECT_EQ(Show(RunText("g (float[2] x) => (y) { y = Add(x, x) }", X({0.1f, 40000}),
                         {.precision = Precision::kFloat16})),
            "float[2] 0.19995117 inf");
}

TEST_P(Runs, StopsBeforeItPassesItsBudget) {
  const RunOptions limited{.budget = {.work = 4e5, .bytes = 1 << 20}};
  for (const char* nodes :
       {"y = ConstantOfShape(huge)", "y = Expand(one, huge)", "y = Tile(one, huge)", "y = Pad(one, pads)",
        R"(y = Pad<mode="wrap">(one, pads))", "y = Range(zero, huge, step)", "y = Resize(one, , , huge)",
        "y = RandomNormal<shape=[1000000000000]>()", "m = Expand(one, square) y = MatMul(m, m)",
        R"(m = Expand(one, square) y = Einsum<equation="ij,jk">(m, m))"}) {
    const std::string graph =
        absl::StrCat(R"(g () => (y) <float[1] one = {1}, int64[1] huge = {1000000000000},
        int64[2] pads = {0, 1000000000000}, int64[2] square = {250, 250}, int64 zero = {0}, int64 step = {1}> {)",
                     nodes, "}");
    EXPECT_THAT(Show(RunText(graph, {}, limited)),
                AllOf(StartsWith("RESOURCE_EXHAUSTED"), HasSubstr("budget")))
        << nodes;
  }
  EXPECT_THAT(Show(RunText(kLoop, Trips(INT64_MAX), limited)), StartsWith("RESOURCE_EXHAUSTED"));
}

TEST_P(Runs, ChargeOneAccountForTheWorkThatTheyDo) {
  const Budget budget{.work = 1e9, .spent = std::make_shared<double>(0)};
  const auto cost = [&](std::string_view op) {
    const double before = *budget.spent;
    const std::string graph = absl::StrCat("g (float[n] x) => (y) { y = ", op, "(x) }");
    EXPECT_TRUE(RunText(graph, {{"x", Noise({20000})}}, {.budget = budget}).ok());
    return *budget.spent - before;
  };
  const double cheap = cost("Neg");
  EXPECT_GT(cheap, 0);
  EXPECT_EQ(cost("Neg"), cheap);
  EXPECT_GT(cost("Sin"), 10 * cheap);
}

TEST_P(Runs, FreesAValueAfterItsLastUse) {
  constexpr std::string_view kChain = "g (float[n] x) => (y) { a = Neg(x) b = Neg(a) c = Neg(b) y = Neg(c) }";
  const Feed feed = {{"x", Noise({1000})}};
  EXPECT_TRUE(RunText(kChain, feed, {.budget = {.bytes = 8000}}).ok());
  EXPECT_FALSE(RunText(kChain, feed, {.budget = {.bytes = 7999}}).ok());
}

TEST(Run, LoadsAWeightWhenItIsUsedAndOnceForALoop) {
  absl::StatusOr<Model> model = ModelOf(kLoop);
  ASSERT_TRUE(model.ok()) << model.status();
  int loads = 0;
  model->graph->initializers().front().weight = Weight(DataType::kFloat, {}, [&] {
    ++loads;
    return Tensor::Scalar(2.0f);
  });
  ASSERT_TRUE(onnxopt::Run(*model, Trips(0)).ok());
  EXPECT_EQ(loads, 0);
  ASSERT_TRUE(onnxopt::Run(*model, Trips(5)).ok());
  EXPECT_EQ(loads, 1);
}

TEST_P(Runs, LetsAnObserverWatchReplaceAndStandIn) {
  struct Meddler : Observer {
    absl::Status AfterNode(const Node& node, std::span<const Datum>, std::vector<Datum>& outputs) override {
      seen.push_back(node.op);
      if (node.Is("Constant")) outputs[0] = Tensor::Scalar(10.0f);
      return absl::OkStatus();
    }
    absl::StatusOr<std::vector<Datum>> StandIn(const Node&, std::span<const Datum> inputs,
                                               const absl::Status&) override {
      return std::vector<Datum>{inputs[0]};
    }
    std::vector<std::string> seen;
  } meddler;
  EXPECT_EQ(Show(RunText(R"(g (float[1] x) => (y) {
        c = Constant<value_float=1.0>() t = local.Mystery(x) u = local.Twice(t) y = Add(u, c) }
      <domain: "local", opset_import: ["": 24]> Twice (a) => (b) { b = Add(a, a) })",
                         X({2}), {.observer = &meddler})),
            "float[1] 14");
  EXPECT_THAT(meddler.seen, ElementsAre("Constant", "Mystery", "Twice", "Add"));
}

TEST_P(Runs, DrawsRandomNumbersByNameSeedAndTurn) {
  const auto draw = [](const char* nodes, uint64_t seed = 0) {
    return Show(RunText(absl::StrCat("g () => (y) {", nodes, "}"), {}, {.seed = seed}));
  };
  const std::string first = draw("y = RandomUniform<shape=[3]>()");
  EXPECT_THAT(first, StartsWith("float[3] 0."));
  EXPECT_EQ(first, draw("other = RandomNormal<shape=[3]>() y = RandomUniformLike(other)"));
  EXPECT_NE(first, draw("y = RandomUniform<shape=[3]>()", 1));
  EXPECT_NE(first, draw("z = RandomUniform<shape=[3]>() y = Identity(z)"));
  EXPECT_EQ(draw(R"(two = Constant<value_int=2>()
      all = Loop(two, "") <body = b (i, c) => (d, r) { d = Identity(c) r = RandomUniform<shape=[1]>() }>
      distinct = Unique(all) y = Size(distinct))"),
            "int64[] 2");
}

TEST_P(Runs, DrawsFromTheStatedDistributions) {
  struct Case {
    const char* nodes;
    float mean, variance;
  };
  for (const Case& test :
       std::initializer_list<Case>{{"r = RandomNormalLike<mean=1.0, scale=0.5>(p)", 1, 0.25},
                                   {"r = RandomUniformLike<low=-1.0, high=2.0>(p)", 0.5, 0.75},
                                   {"r = Bernoulli(p)", 0.2, 0.16},
                                   {"r = Dropout(p, ratio, training)", 0.2, 0.04},
                                   {"l = Log(odds) r = Multinomial<sample_size=40000>(l)", 1.5, 0.75}}) {
    const auto outputs = RunText(absl::StrCat(R"(g () => (mean, variance)
        <int64[1] n = {40000}, float ratio = {0.5}, bool training = {1}, float[1,3] odds = {1, 0, 3}> {
          p = ConstantOfShape<value = float[1] {0.2}>(n) )",
                                              test.nodes, R"( x = Cast<to=1>(r) mean = ReduceMean(x)
          d = Sub(x, mean) squares = Mul(d, d) variance = ReduceMean(squares) })"));
    ASSERT_TRUE(outputs.ok()) << outputs.status();
    EXPECT_NEAR((*outputs)[0].tensor()->values<float>()[0], test.mean, 0.02) << test.nodes;
    EXPECT_NEAR((*outputs)[1].tensor()->values<float>()[0], test.variance, 0.02) << test.nodes;
  }
}

TEST(Run, GivesTheSameBitsOnAnyNumberOfThreadsAndConcurrently) {
  const absl::StatusOr<Model> model = ModelOf(R"(g (float[n,n] x) => (y) {
      t = Transpose(x) p = MatMul(x, t) e = Einsum<equation="ij,jk">(p, x) h = Tanh(x) s = Softmax<axis=0>(h)
      m = Mul(e, s) total = ReduceSum(m) y = Add(m, total) })");
  ASSERT_TRUE(model.ok()) << model.status();
  const Feed feed = {{"x", Noise({601, 601})}};
  std::vector<Tensor> results(4);
  {
    std::vector<std::jthread> callers;
    for (int i = 0; i < 4; ++i) {
      callers.emplace_back(
          [&, i] { results[i] = *onnxopt::Run(*model, feed, {.threads = 1 + 2 * i})->front().tensor(); });
    }
  }
  for (const Tensor& result : results) EXPECT_TRUE(Identical(result, results[0]));
}

TEST(RunNode, TakesOtherTypesButNoUnknownAttributeOrOpset) {
  for (const char* op : {"Neg", "Swish"}) {
    absl::StatusOr<Model> model = ModelOf(absl::StrCat("g (float[2] x) => (y) { y = ", op, "(x) }"));
    ASSERT_TRUE(model.ok()) << model.status();
    Node& node = model->graph->nodes().front();
    const Datum inputs[] = {Tensor::Scalar(3.0)};
    EXPECT_THAT(Show(RunNode(node, inputs)), StartsWith("double[] "));
    EXPECT_THAT(Show(RunNode(node, {})), StartsWith("INVALID_ARGUMENT"));
    node.attributes.Set("twist", int64_t{1});
    EXPECT_THAT(Show(RunNode(node, inputs)), AllOf(StartsWith("UNIMPLEMENTED"), HasSubstr("'twist'")));
    node.attributes.Remove("twist");
    node.opset = NewestOpset() + 1;
    EXPECT_THAT(Show(RunNode(node, inputs)), AllOf(StartsWith("UNIMPLEMENTED"), HasSubstr("opset")));
  }
}

}  // namespace
}  // namespace onnxopt
