// Faulty passes, which verification has to catch and name.
#include "graph/node_arguments.h"
#include "passes/pipeline/verified_pipeline.h"
#include "tests/support/testing.h"

namespace onnxopt {
namespace {

using testing::HasSubstr;

Outcome WrongPermutation(Node& node, Patch& patch, Session&) {
  if (PermutationOf(node) != Ints{1, 2, 0}) return Decline("done");
  patch.ReplaceRoot(patch.Transpose(node.input(0), {2, 0, 1}));
  return kRewritten;
}

Outcome PassThrough(Node& node, Patch& patch, Session&) {
  patch.ReplaceRoot(node.input(0));
  return kRewritten;
}

// Squeezing every axis of size 1 is the same only until the batch is 1.
Outcome AssumeLargerBatch(Node& node, Patch& patch, Session&) {
  if (!node.input(1)) return Decline("done");
  patch.ReplaceRoot(patch.Op("Squeeze", {node.input(0)}));
  return kRewritten;
}

struct Fault {
  Pass pass;
  const char* graph;
  const char* value;
};

const Fault kFaults[] = {
    {{.name = "wrong-permutation", .ops = {"Transpose"}, .rule = WrongPermutation},
     R"(g (float[3,3,3] x) => (float[3,3,3] y) { a = Identity(x)  b = Transpose<perm=[1,2,0]>(a)  c = Identity(b)  y = Tanh(c) })",
     "b"},
    {{.name = "dropped-bias", .ops = {"Add"}, .rule = PassThrough},
     R"(g (float[n,4] x) => (float[n,4] y) <float[4,4] w = {}, float[4] bias = {0.001,0,0,0}> {
          a = Einsum<equation="ni,oi->no">(x, w)  b = Add(a, bias)  c = Tanh(b)  y = Neg(c) })",
     "c"},
    {{.name = "only-at-batch-one", .ops = {"ReduceMean"}, .rule = PassThrough},
     R"(g (float[n,4] x) => (float[n,4] y) <int64[1] axis = {0}> { a = Identity(x)  m = ReduceMean(a, axis)  y = Sub(x, m) })",
     "y"},
    {{.name = "never-at-batch-one", .ops = {"Squeeze"}, .rule = AssumeLargerBatch},
     R"(g (float[n,1,4] x) => (float[n,4] y) <int64[1] axis = {1}> { a = Identity(x)  s = Squeeze(a, axis)  y = Tanh(s) })",
     "s"},
};

VerifiedResult RunWith(const Fault& fault, Checking checking) {
  PipelineOptions options{.passes = Must(SelectPasses({"remove-no-ops", "decompose-einsum"}, {}))};
  options.passes.push_back(fault.pass);
  return Must(RunVerifiedPipeline(Must(ModelOf(fault.graph)), options, checking));
}

TEST(PlantedFaults, AreTracedToTheirValueAndPass) {
  for (const Fault& fault : kFaults) {
    SCOPED_TRACE(fault.pass.name);
    const VerifiedResult result = RunWith(fault, Checking::kWhole);
    ASSERT_EQ(result.verdict->status, Verdict::Status::kFailed);
    EXPECT_EQ(result.verdict->difference->value, fault.value);
    EXPECT_EQ(result.faulty_pass, fault.pass.name);
    EXPECT_THAT(result.verdict->reason, HasSubstr(std::string(fault.pass.name)));
    EXPECT_TRUE(result.verdict->feed.contains("x"));
  }
}

TEST(PlantedFaults, AreCaughtRewriteByRewrite) {
  for (const Fault& fault : kFaults) {
    const VerifiedResult result = RunWith(fault, Checking::kEach);
    EXPECT_EQ(result.faulty_pass, fault.pass.name);
    EXPECT_THAT(result.verdict->reason, HasSubstr("its rewrite of"));
  }
}

TEST(PlantedFaults, AreCaughtWhereTheWholeModelIsTooLargeToRun) {
  Fault fault = kFaults[0];
  fault.graph = R"(g (float[3,3,3] x, float[100000,100000] huge) => (float[3,3,3] y, float[100000,100000] z) {
                     y = Transpose<perm=[1,2,0]>(x)  z = Relu(huge) })";
  EXPECT_EQ(RunWith(fault, Checking::kWhole).faulty_pass, "wrong-permutation");

  fault.pass = Must(SelectPasses({"fuse-transposes"}, {}))[0];
  fault.graph = R"(g (float[3,3,3] x, float[100000,100000] huge) => (float[3,3,3] y, float[100000,100000] z) {
                     t = Transpose<perm=[1,2,0]>(x)  y = Transpose<perm=[1,2,0]>(t)  z = Relu(huge) })";
  const Verdict sound = *RunWith(fault, Checking::kWhole).verdict;
  EXPECT_EQ(sound.status, Verdict::Status::kPartial);
  EXPECT_THAT(sound.reason, HasSubstr("1 of 1 rewrites were checked"));
}

}  // namespace
}  // namespace onnxopt
