// What ONNX's own tests and ONNX Runtime cannot judge: rare types, edge cases, and invalid nodes.
#include <gmock/gmock.h>

#include "tests/runtime/testing.h"

namespace onnxopt {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::StartsWith;

ONNXOPT_SUITE_ON_EACH_BACKEND(Operators);

// The nodes compute `y` from the constants.
struct Case {
  const char *constants, *nodes, *expected;
};

// The constants are fed as inputs, since a device leaves arithmetic on small constants to the host.
std::string ResultOf(const Case& test) {
  const std::string graph = absl::StrCat("g (", test.constants, ") => (y) {", test.nodes, "}");
  const absl::StatusOr<Model> model = ModelOf(graph);
  if (!model.ok()) return model.status().ToString();
  Feed feed;
  for (const Value* input : model->graph->inputs()) feed[input->name] = input->weight->Load().value();
  return Show(RunText(graph, feed));
}

void ExpectResults(std::initializer_list<Case> cases) {
  for (const Case& test : cases) EXPECT_EQ(ResultOf(test), test.expected) << test.nodes;
}

void ExpectErrors(const std::string& code, std::initializer_list<Case> cases) {
  for (const Case& test : cases) {
    EXPECT_THAT(ResultOf(test), AllOf(StartsWith(code), HasSubstr("computes 'y'"), HasSubstr(test.expected)))
        << test.nodes;
  }
}

TEST_P(Operators, EinsumFollowsNumpy) {
  ExpectResults({
      {"float[2,2] a = {1, nan, inf, 4}", R"(y = Einsum<equation="ii->">(a))", "float[] 5"},
      {"float[2,2] a = {1, 2, 3, 4}", R"(y = Einsum<equation="bA">(a))", "float[2,2] 1 3 2 4"},
      {"float[1] a = {2}, float[3] b = {1, 2, 3}", R"(y = Einsum<equation="i,i->">(a, b))", "float[] 12"},
      {"float[1] a = {2}, float[0] b = {}", R"(y = Einsum<equation="i,i->i">(a, b))", "float[0]"},
      {"float[2,0] a = {}, float[1] b = {nan}", R"(y = Einsum<equation="ij,j->i">(a, b))", "float[2] 0 0"},
      {"float[2,1,2] a = {1, 2, 3, 4}, float[2,2] b = {1, 0, 0, 1}",
       R"(y = Einsum<equation="...i,...i->...">(a, b))", "float[2,2] 1 2 3 4"},
      {"float[2,2] a = {1, 2, 3, 4}, float b = {2}", R"(y = Einsum<equation="ij,,jk,kk->i">(a, b, a, a))",
       "float[2] 94 206"},
      {"float[2] a = {0, 1}, float[2] b = {inf, 1}", R"(y = Einsum<equation="i,i->">(a, b))", "float[] nan"},
      {"int8[2] a = {100, 100}", R"(y = Einsum<equation="i,i->">(a, a))", "int8[] 32"},
      {"float[3] a = {256, 1, 1}",
       R"(b = Cast<to=16>(a) one = Div(b, b) y = Einsum<equation="i,i->">(b, one))", "bfloat16[] 258"},
  });
}

TEST_P(Operators, IntegersWrapAndNeverTrap) {
  ExpectResults({
      {"int64 a = {9223372036854775807}", "y = Add(a, a)", "int64[] -2"},
      {"int64 a = {-9223372036854775808}, int64 b = {-1}", "y = Div(a, b)", "int64[] -9223372036854775808"},
      {"int64 a = {-9223372036854775808}, int64 b = {-1}", "y = Mod(a, b)", "int64[] 0"},
      {"int64 a = {3}, int64 b = {39}", "y = Pow(a, b)", "int64[] 4052555153018976267"},
      {"int32[3] a = {2, 1, -1}, int32 b = {-3}", "y = Pow(a, b)", "int32[3] 0 1 -1"},
      {"uint8[2] a = {255, 1}, uint8[2] b = {1, 200}", R"(y = BitShift<direction="LEFT">(a, b))",
       "uint8[2] 254 0"},
      {"int32[1,1] a = {65537}", "y = MatMul(a, a)", "int32[1,1] 131073"},
      {"uint64[2] a = {18446744073709551615, 1}", "y = ArgMax(a)", "int64[1] 0"},
      {"int64 a = {9007199254740993}, int64 b = {9007199254740995}, int64 c = {1}", "y = Range(a, b, c)",
       "int64[2] 9007199254740993 9007199254740994"},
  });
}

TEST_P(Operators, FollowOnnxRuntimeWhereOnnxHasNoUsefulResult) {
  ExpectResults({
      {"float[3] a = {1, 2, 3}, int64[1] back = {-1}, int64[1] end = {9223372036854775807}",
       "y = Slice(a, back, end, back, back)", "float[3] 3 2 1"},
      {"float[1,1,1] a = {5}", "y = MaxPool<kernel_shape=[2], strides=[2]>(a)", "float[1,1,1] 5"},
      {"float a = {0}, float b = {0.3}, float c = {0.1}", "r = Range(a, b, c) y = Size(r)", "int64[] 4"},
  });
}

TEST_P(Operators, ClipStopsAnInfinityWithoutABound) {
  ExpectResults(
      {{"float[3] a = {inf, -inf, 2}, float low = {0}", "c = Clip(a, low) y = IsInf(c)", "bool[3] 0 0 0"}});
}

TEST_P(Operators, PassNanAndInfinityOn) {
  constexpr const char* kSpecial = "float[3] a = {-inf, nan, inf}, float b = {1}";
  ExpectResults({
      {kSpecial, "y = Relu(a)", "float[3] 0 nan inf"},
      {kSpecial, "y = Min(b, a)", "float[3] -inf nan 1"},
      {kSpecial, "y = Sigmoid(a)", "float[3] 0 nan 1"},
      {kSpecial, "y = Softplus(a)", "float[3] 0 nan inf"},
      {kSpecial, "y = Erf(a)", "float[3] -1 nan 1"},
      {kSpecial, "y = ReduceMax(a)", "float[1] nan"},
      {"float[2] a = {-inf, 0}", "y = Softmax(a)", "float[2] 0 1"},
      {"float[2] a = {-inf, -inf}", "y = ReduceLogSumExp(a)", "float[1] -inf"},
      {"float[1,2] a = {0, 1}, float[2,1] b = {inf, 1}", "y = MatMul(a, b)", "float[1,1] nan"},
  });
}

TEST_P(Operators, TakeEmptyTensors) {
  constexpr const char* kEmpty =
      "float[2,0] a = {}, float[0,1] b = {}, int64[1] one = {1}, int64[0] none = {}";
  ExpectResults({
      {kEmpty, "y = MatMul(a, b)", "float[2,1] 0 0"},
      {kEmpty, "y = ReduceProd(a, one)", "float[2,1] 1 1"},
      {kEmpty, "c = Cast<to=3>(a) y = ReduceMax(c, one)", "int8[2,1] -128 -128"},
      {kEmpty, "y = Softmax(a)", "float[2,0]"},
      {kEmpty, "y = ArgMax(a)", "int64[1,0]"},
      {kEmpty, "y = Gather<axis=1>(a, none)", "float[2,0]"},
      {kEmpty, "y = CumSum<exclusive=1, reverse=1>(a, one)", "float[2,0]"},
      {kEmpty, "y = NonZero(a)", "int64[2,0]"},
      {"float[0] a = {}, int64[2] pads = {1, 1}", "y = Pad(a, pads)", "float[2] 0 0"},
  });
}

TEST_P(Operators, NormalizeWithoutLosingDigits) {
  constexpr const char* kFarFromZero = "float[1,1,2] a = {100000, 100002}, float[1] one = {1}";
  ExpectResults({
      {kFarFromZero, "y = LayerNormalization<epsilon=0.0>(a, one)", "float[1,1,2] -1 1"},
      {kFarFromZero, "y = InstanceNormalization<epsilon=0.0>(a, one, one)", "float[1,1,2] 0 2"},
      {kFarFromZero, "y = MeanVarianceNormalization<axes=[2]>(a)", "float[1,1,2] -1 1"},
  });
}

TEST_P(Operators, ConvertNarrowTypes) {
  constexpr const char* kReals = "float[5] a = {-9, -1.3, 0.26, 5, 1000}, float half = {0.5}";
  ExpectResults({
      // Rounding to float first would make this a tie, and lose it.
      {"double a = {1.00048828125001}", "y = Cast<to=10>(a)", "float16[] 1.0009766"},
      {kReals, "y = Cast<to=17>(a)", "float8e4m3fn[5] -9 -1.25 0.25 5 448"},
      {kReals, "y = Cast<to=17, saturate=0>(a)", "float8e4m3fn[5] -9 -1.25 0.25 5 nan"},
      {kReals, "y = Cast<to=20>(a)", "float8e5m2fnuz[5] -8 -1.25 0.25 5 1024"},
      {kReals, "y = Cast<to=23>(a)", "float4e2m1[5] -6 -1.5 0.5 4 6"},
      {"float[3] a = {0.26, 4, 5}", "y = Cast<to=24>(a)", "float8e8m0[3] 0.5 4 8"},
      {kReals, "y = QuantizeLinear<output_dtype=22>(a, half)", "int4[5] -8 -3 1 7 7"},
      {kReals, "q = Cast<to=17>(a) y = DequantizeLinear(q, half)", "float[5] -4.5 -0.625 0.125 2.5 224"},
      {"int8[3,1] a = {-8, 7, 3}, float[1,2] scale = {1, 10}",
       "q = Cast<to=22>(a) t = Transpose(q) y = DequantizeLinear<block_size=2>(t, scale)",
       "float[1,3] -8 7 30"},
  });
}

TEST_P(Operators, MoveStringsSequencesAndOptionals) {
  constexpr const char* kTwo = "float[2] a = {1, 2}, float[1] b = {3}, int64 zero = {0}";
  ExpectResults({
      {R"(string[2] a = {"x", "y"}, int64[2] i = {-1, 2})", "b = Concat<axis=0>(a, a) y = Gather(b, i)",
       "string[2] y x"},
      {kTwo, "s = SequenceConstruct(a) y = SequenceInsert(s, b, zero)", "(float[1] 3, float[2] 1 2)"},
      {kTwo, "s = SequenceConstruct(a, b) y = SequenceMap<body = f (x) => (z) { z = Mul(x, b) }>(s)",
       "(float[2] 3 6, float[1] 9)"},
      {kTwo, "o = Optional(b) y = OptionalGetElement(o)", "float[1] 3"},
      {kTwo, "y = OptionalHasElement()", "bool[] 0"},
  });
}

TEST_P(Operators, NameTheNodeAndTheCause) {
  constexpr const char* kMixed =
      "float[2,3] a = {1, 2, 3, 4, 5, 6}, float[2] b = {1, 2}, int64[1] five = {5}, int64[1] zero = {0}";
  ExpectErrors("INVALID_ARGUMENT",
               {
                   {kMixed, "y = Add(a, b)", "shapes [2,3] and [2] do not broadcast"},
                   {kMixed, "y = Add(a, five)", "float[2,3] and int64[1] differ in type"},
                   {kMixed, "y = Div(five, zero)", "division by zero"},
                   {kMixed, "y = Gather(a, five)", "index 5 is out of range for size 2"},
                   {kMixed, "y = ScatterND(a, five, b)", "index 5 is out of range"},
                   {kMixed, "y = Reshape(a, five)", "does not fit the shape [5]"},
                   {kMixed, "y = MatMul(a, b)", "cannot multiply float[2,3] by float[2]"},
                   {kMixed, "y = Softmax<axis=2>(a)", "axis 2 is out of range for rank 2"},
                   {"float[1,1,0] a = {}", "y = MaxPool<kernel_shape=[3]>(a)", "the window does not fit"},
                   {kMixed, "y = Transpose<perm=[0, 0]>(a)", "does not permute"},
                   {kMixed, "y = Concat<axis=0>(a, b)", "cannot join"},
                   {kMixed, "y = Slice(a, zero, five, zero, zero)", "a step is 0"},
                   {kMixed, "y = Conv(a, a)", "does not fit"},
                   {kMixed, "y, i = TopK(a, five)", "k is 5"},
                   {kMixed, R"(y = Einsum<equation="ij,j">(a, b))", "label 'j' has the sizes 3 and 2"},
                   {kMixed, R"(y = Einsum<equation="ii">(a))", "label 'i' has the sizes 2 and 3"},
               });
}

TEST_P(Operators, DoNotGuess) {
  constexpr const char* kAny = "float[2] a = {1, 2}, int64[2] pads = {1, 1}";
  ExpectErrors("UNIMPLEMENTED", {
                                    {kAny, R"(y = Pad<mode="mirror">(a, pads))", "mode 'mirror' is unknown"},
                                    {kAny, "y = Sin(pads)", "int64"},
                                    {kAny, "y = Cast<to=8>(a)", "string"},
                                    {kAny, "y = local.Mystery(a)", "domain 'local'"},
                                    {R"(string a = {"x"})", "y = StringConcat(a, a)", "StringConcat"},
                                });
}

}  // namespace
}  // namespace onnxopt
