#include <sys/resource.h>

#include <csignal>
#include <random>

#include "graph/io/files/atomic_file.h"
#include "tests/graph/io/helpers.h"

namespace onnxopt::io_test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr std::string_view kVaried = R"(
  "my graph" (float[n,"a b",?] "in/0", bool c, float[2] bias = {1,2}, optional(seq(int8[])) "float") => (y, z)
  <string[2] words = {"a\"b\\", "two
lines # {"}, float[0,3] none = {}, float[n,2] t> {
    ["layer/0"] t = Add("in/0", bias)
    k = Constant<value=float16[2]{15360,65535}>()
    y = If(c) <then_branch = a () => (p) { p = local.Scale:fast<by=2.0>(t) },
               else_branch = b () => (float[] q) <float one = {1}> { q = Mul(t, one) }>
    z, "", more = local.Unknown<none:ints=[], f=[1.0,-inf,1e-10], s=["x"], type=seq(float[2])>("", words)
  }
  <domain: "local", overload: "fast", doc_string: "scales", opset_import: ["" : 18]>
  Scale <by, shift:tensor = float[1]{3}> (x) => (r) <float[] f> {
    f = Constant<value_float:float=@by>()
    s = Constant<value=@shift>()
    r = Mul(x, f)
  })";

class Save : public FolderTest {
 protected:
  void ExpectRoundTrips(const Model& model) {
    const std::string bytes = Must(SerializeModel(model));
    for (const char* name : {"m.onnx", "m.onnxtxt"}) {
      for (bool external_data : {false, true}) {
        ASSERT_THAT(SaveModel(model, At(name), {.external_data = external_data}), Succeeds());
        EXPECT_TRUE(Must(SerializeModel(Must(LoadModel(At(name))))) == bytes) << name << external_data;
      }
    }
  }
};

TEST(PrintNode, IsCompact) {
  const Model model = Must(Parse(R"(g (float[2,4] x) => (y) {
    [named] y = Transpose <perm = [1, 0]> (x)
    a, b = Split <axis = 1, num_outputs = 2> (x)
    c = Elu <alpha = 0.1> (x)
    d = Constant <value = float[2] {1, 0.3}> () })"));
  EXPECT_THAT(Lines(*model.graph),
              ElementsAre("y = Transpose<perm=[1,0]>(x)", "a, b = Split<axis=1, num_outputs=2>(x)",
                          "c = Elu<alpha=0.1>(x)", "d = Constant<value=float[2]{1,0.3}>()"));
}

TEST_F(Save, KeepsAVariedModel) { ExpectRoundTrips(Must(Parse(kVaried))); }

TEST_F(Save, KeepsRandomBitsOfEveryType) {
  std::mt19937 random(1);
  for (int number = 1; number <= static_cast<int>(DataType::kInt2); ++number) {
    const auto type = static_cast<DataType>(number);
    if (type == DataType::kString) continue;
    SCOPED_TRACE(NameOf(type));
    // Enough of them to hold subnormal numbers, and NaNs with payloads.
    TensorBuffer buffer = Must(TensorBuffer::Allocate(type, {3, 2731}));
    for (std::byte& byte : buffer.bytes())
      byte = static_cast<std::byte>(random() % (type == DataType::kBool ? 2 : 256));
    ExpectRoundTrips(ModelWith(std::move(buffer).Finish()));
  }
}

TEST_F(Save, WritesSubnormalNumbersThatNeedNoNote) {
  using Limits = std::numeric_limits<float>;
  const Tensor edges = Tensor::Of<float>({6}, {Limits::denorm_min(), -Limits::min() / 3, Limits::min(),
                                               Limits::max(), -0.0f, -Limits::quiet_NaN()});
  ASSERT_THAT(SaveModel(ModelWith(edges), At("m.onnxtxt")), Succeeds());
  EXPECT_THAT(Read("m.onnxtxt"), Not(HasSubstr("#")));
  EXPECT_TRUE(Identical(FirstWeight(Must(LoadModel(At("m.onnxtxt")))), edges));
}

TEST_F(Save, KeepsFieldsThatAreNotModelled) {
  const Model model = Must(Parse(absl::StrCat(kVaried, R"(
    #onnx-opt model:main configuration { name: "pair" num_devices: 2 }
    #onnx-opt graph:main doc_string: "mark0" quantization_annotation { tensor_name: "t" }
    #onnx-opt graph:y.then_branch name: "mark1 x"
    #onnx-opt attribute:y.then_branch doc_string: "mark2"
    #onnx-opt node:t metadata_props { key: "stack" value: "mark3\n\"\377" }
    #onnx-opt attribute:k.value doc_string: "mark4"
    #onnx-opt tensor:k.value name: "mark5/x"
    #onnx-opt weight:words doc_string: "mark6"
    #onnx-opt input:c type { denotation: "mark7" tensor_type { elem_type: 9 shape {} } }
    #onnx-opt output:z type { opaque_type { name: "mark8" } }
    #onnx-opt node:local.Scale/r doc_string: "mark9")")));
  const std::string bytes = Must(SerializeModel(model));
  for (int i = 0; i < 10; ++i) EXPECT_THAT(bytes, HasSubstr(absl::StrCat("mark", i)));
  ExpectRoundTrips(model);
}

TEST_F(Save, KeepsNewerFieldsInBinaryAndRefusesToLoseThemInText) {
  Model model = ModelWith(Ramp(2));
  model.graph->nodes().front().unmodelled = Field(1000, "future");
  EXPECT_EQ(Must(ParseModelBytes(Must(SerializeModel(model)))).graph->nodes().front().unmodelled,
            Field(1000, "future"));
  EXPECT_THAT(SaveModel(model, At("m.onnxtxt")), FailsWith("fields newer than libonnx in node:y"));
  model.graph->nodes().front().op = "not-a-word";
  EXPECT_THAT(SaveModel(model, At("m.onnxtxt")), FailsWith("cannot hold the operator 'not-a-word'"));
  EXPECT_THAT(Files(), IsEmpty());
}

TEST_F(Save, ChangesOnlyWhatDiffersInADeclaration) {
  const Model model =
      Must(Parse(R"(g (float[n,-1,"?"] x) => (y) <float[7] t> { t = Neg(x) u = Neg(t) y = Neg(u) })"));
  Value& x = *model.graph->inputs()[0];
  x.name = "renamed";
  x.declared->shape->front() = {.value = 4};
  for (const Node& node : model.graph->nodes()) node.output()->type = {DataType::kFloat, Shape{4, 5}};
  EXPECT_THAT(Must(PrintModel(model)),
              HasSubstr("g (float[4,-1,\"?\"] renamed) => (float[4,5] y) <\n  float[7] t\n> {"));
}

TEST_F(Save, LeavesOutAnnotationsOfValuesThatAreGoneAndSaysSo) {
  const Model model = Must(Parse(R"(g (float x) => (y) { inner = Neg(x) y = Abs(inner) }
    #onnx-opt graph:main quantization_annotation { tensor_name: "inner" }
    #onnx-opt model:main training_info { algorithm { output { name: "inner" } } })"));
  std::vector<std::string> warnings;
  const SaveOptions options{.warn = [&](const std::string& message) { warnings.push_back(message); }};
  ASSERT_THAT(SaveModel(model, At("m.onnx"), options), Succeeds());
  EXPECT_THAT(warnings, IsEmpty());
  model.graph->nodes().front().output()->name = "other";
  ASSERT_THAT(SaveModel(model, At("m.onnx"), options), Succeeds());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("training_info"), HasSubstr("quantization")));
  EXPECT_THAT(Read("m.onnx"), Not(HasSubstr("inner")));
}

TEST_F(Save, HoldsOneWeightAtATimeAndAlignsExternalData) {
  Model model = ModelWith(Ramp(1));
  std::weak_ptr<const void> last;
  int loads = 0;
  for (int i = 0; i < 3; ++i) {
    model.graph->AddInitializer(absl::StrCat("w", i), Weight(DataType::kFloat, {300}, [&, i] {
                                  EXPECT_TRUE(last.expired());
                                  const Tensor tensor = Ramp(300, i);
                                  last = tensor.storage();
                                  ++loads;
                                  return tensor;
                                }));
  }
  ASSERT_THAT(SaveModel(model, At("m.onnx")), Succeeds());
  ASSERT_THAT(SaveModel(model, At("m.onnx"), {.external_data = true}), Succeeds());
  EXPECT_EQ(loads, 6);
  EXPECT_EQ(Read("m.onnx.data").substr(2 * 4096), BytesOf(Ramp(300, 2)));
}

TEST_F(Save, TurnsToExternalDataAbove2GiB) {
  const Model model =
      ModelWith(Weight(DataType::kUint8, {int64_t{1} << 31}, [] { return Invalid("loaded"); }));
  EXPECT_THAT(SerializeModel(model), FailsWith("needs external data"));
  fs::create_directory(At("m.onnx.data"));
  EXPECT_THAT(SaveModel(model, At("m.onnx")), FailsWith("m.onnx.data: cannot be written"));
}

TEST_F(Save, ModelAndDataMatchAtEveryStepOfReplacingTheSource) {
  const Tensor before = Ramp(1000), after = Ramp(2000, 5);
  ASSERT_THAT(SaveModel(ModelWith(before), At("m.onnx"), {.external_data = true}), Succeeds());
  Model model = Must(LoadModel(At("m.onnx")));
  model.graph->initializers().emplace_front(model.graph.get(), nullptr, "first").weight = after;
  std::string seen;
  const auto look = [&](int64_t, int64_t) {
    const Weight weight = FirstWeight(Must(LoadModel(At("m.onnx"))));
    seen += Identical(weight, before) ? 'o' : Identical(weight, after) ? 'n' : '?';
  };
  ASSERT_THAT(SaveModel(model, At("m.onnx"), {.external_data = true, .progress = look}), Succeeds());
  EXPECT_THAT(seen, testing::MatchesRegex("o+nnn"));
  EXPECT_THAT(Files(), ElementsAre("m.onnx", "m.onnx.data"));
  EXPECT_TRUE(Identical(*Must(LoadModel(At("m.onnx"))).graph->initializers().back().weight, before));
}

TEST_F(Save, AFailureLeavesTheEarlierOutputAndNothingElse) {
  ASSERT_THAT(SaveModel(ModelWith(Ramp(1000)), At("m.onnx"), {.external_data = true}), Succeeds());
  for (bool external_data : {false, true}) {
    const Model broken = ModelWith(Weight(DataType::kFloat, {1000}, [] { return Invalid("no luck"); }));
    EXPECT_THAT(SaveModel(broken, At("m.onnx"), {external_data}), FailsWith("m.onnx: no luck"));

    // A limit on file sizes acts as a full disk.
    rlimit original{};
    getrlimit(RLIMIT_FSIZE, &original);
    const rlimit small{5000, original.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &small);
    const absl::Status status = SaveModel(ModelWith(Ramp(5000)), At("m.onnx"), {external_data});
    setrlimit(RLIMIT_FSIZE, &original);
    std::signal(SIGXFSZ, handler);
    EXPECT_THAT(status, AllOf(FailsWith("m.onnx"), FailsWith("cannot be written")));

    EXPECT_THAT(Files(), ElementsAre("m.onnx", "m.onnx.data"));
    EXPECT_TRUE(Identical(FirstWeight(Must(LoadModel(At("m.onnx")))), Ramp(1000)));
  }
}

TEST_F(Save, DoesNotOverwriteTheDataOfItsSource) {
  ASSERT_THAT(SaveModel(ModelWith(Ramp(1000)), At("m.onnx"), {.external_data = true}), Succeeds());
  fs::rename(At("m.onnx"), At("original.onnx"));
  const Model model = Must(LoadModel(At("original.onnx")));
  EXPECT_THAT(SaveModel(model, At("./m.onnx"), {.external_data = true}), FailsWith("original.onnx needs"));
  EXPECT_THAT(SaveModel(model, At("m.onnx.data")), FailsWith("original.onnx needs"));
  EXPECT_THAT(SaveModel(model, At("m.onnx")), Succeeds());
}

TEST_F(Save, AtomicFileKeepsModesAndReplacesLinks) {
  EXPECT_THAT(CheckWritable(At("new")), Succeeds());
  EXPECT_THAT(Files(), IsEmpty());
  fs::permissions(Write("file", "old"), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_THAT(CheckWritable(At("file/below")), FailsWith("file/below: cannot be written"));
  EXPECT_THAT(CheckWritable(At("absent/below")), FailsWith("absent/below: cannot be written"));
  EXPECT_THAT(CheckWritable(At("")), FailsWith("cannot be written"));

  ASSERT_THAT(WriteFileAtomically(At("file"), "new"), Succeeds());
  EXPECT_EQ(fs::status(At("file")).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(At("file"), At("link"));
  ASSERT_THAT(WriteFileAtomically(At("link"), "own"), Succeeds());
  EXPECT_EQ(Read("link"), "own");
  EXPECT_EQ(Read("file"), "new");
}

}  // namespace
}  // namespace onnxopt::io_test
