#include "absl/strings/str_replace.h"
#include "graph/io/limits.h"
#include "tests/graph/io/helpers.h"

namespace onnxopt::io_test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using Load = FolderTest;

std::string External(const std::string& name, const std::string& location, int64_t offset = 0) {
  return Field(5, TensorHead(name, DataType::kFloat, {512}) + Entry(13, "location", location) +
                      Entry(13, "offset", std::to_string(offset)) + Number(14, 1));
}

std::string NestedIfs(int depth) {
  std::string body = "y = Not(c)";
  for (int i = 0; i < depth; ++i) {
    body = absl::StrCat("y = If(c) <then_branch = t () => (y) {", body, "}, else_branch = e () => (c) {}>");
  }
  return absl::StrCat("g (bool c) => (y) {", body, "}");
}

std::string CallChain(int depth, const std::string& body) {
  std::string text = "g (float x) => (y) { y = local.F1(x) }";
  for (int i = 1; i <= depth; ++i) {
    absl::StrAppend(
        &text, R"(<domain: "local", opset_import: ["" : 18, "local" : 1]> F)", i, " (x) => (y) {",
        i < depth ? absl::StrReplaceAll(body, {{"F", absl::StrCat("local.F", i + 1)}}) : "y = Neg(x)", "}");
  }
  return text;
}

TEST_F(Load, SortsNodesStablyCountingCapturedValues) {
  const Model model = Must(Parse(R"(g (float x, bool c) => (y, z) {
    a = Abs(x)
    y = If(c) <then_branch = t () => (p) { p = Neg(late) }, else_branch = e () => (q) { q = Neg(x) }>
    late = Relu(a)
    z = Exp(x) })"));
  std::vector<std::string> ops;
  for (const Node& node : model.graph->nodes()) ops.push_back(absl::StrCat(node.op, node.opset));
  EXPECT_THAT(ops, ElementsAre("Abs18", "Relu18", "If18", "Exp18"));
}

TEST_F(Load, SortsALongReversedChain) {
  constexpr int kLength = 100'000;
  std::string text = "g (float v0) => (v0) {";
  for (int i = kLength; i > 0; --i) absl::StrAppend(&text, " v", i, " = Neg(v", i - 1, ")");
  const Model model = Must(Parse(text + "}"));
  EXPECT_EQ(model.graph->nodes().size(), kLength);
  EXPECT_EQ(PrintNode(model.graph->nodes().front()), "v1 = Neg(v0)");
}

TEST_F(Load, RenamesInnerValuesAndCopiesOuterOnesThatAreOutputs) {
  const Model model = Must(Parse(R"(g (float x, bool c) => (t_1) {
    y = If(c) <then_branch = a () => (t) { t = Neg(x) }, else_branch = b () => (x) {}>
    t = Abs(y)
    t_1 = Exp(t) })"));
  const Node& branch = model.graph->nodes().front();
  EXPECT_THAT(Lines(*branch.subgraph("then_branch")), ElementsAre("t_2 = Neg(x)"));
  EXPECT_THAT(Lines(*branch.subgraph("else_branch")), ElementsAre("x_1 = Identity(x)"));
  EXPECT_EQ(PrintNode(model.graph->nodes().back()), "t_1 = Exp(t)");
}

TEST_F(Load, ReadsDeclarations) {
  const Model model = Must(Parse(R"(g (seq(float[2,n,?,-1,"?"]) x, map(int64, float) m) => (x) {})"));
  const Declaration& x = *model.graph->inputs()[0]->declared;
  using Size = Declaration::Size;
  EXPECT_THAT(*x.shape, ElementsAre(Size{2}, Size{.name = "n"}, Size{}, Size{}, Size{}));
  EXPECT_THAT(x.containers, ElementsAre(Container::kSequence));
  EXPECT_THAT(model.graph->inputs()[1]->declared->containers, ElementsAre(Container::kOther));
}

TEST_F(Load, TakesInitializersAsConstantsOnlyBelowIrVersion4) {
  const std::string rest = R"(, opset_import: ["ai.onnx" : 7]> g (float w = {1}) => (y) { y = Neg(w) })";
  const Model old = Must(ParseModelText("<ir_version: 3" + rest));
  EXPECT_EQ(old.ir_version, 4);
  EXPECT_EQ(old.opset(), 7);
  EXPECT_TRUE(old.graph->inputs().empty());
  EXPECT_TRUE(old.graph->initializers().front().constant());
  const Model recent = Must(ParseModelText("<ir_version: 4" + rest));
  EXPECT_TRUE(recent.graph->inputs()[0]->weight);
  EXPECT_FALSE(recent.graph->inputs()[0]->constant());
}

TEST_F(Load, RefusesInvalidGraphs) {
  const std::pair<std::string, std::string> cases[] = {
      {"a = Add(x, y) y = Relu(a)", "is on a cycle"},
      {"[sum] y = Add(x, nowhere)", "node 'sum' (Add): its input 'nowhere' is not defined"},
      {"y = Relu(x) y = Neg(x)", "'y' is defined twice"},
      {"x = Abs(y) y = Constant<value_int=1>()", "'x' is defined twice"},
      {"z = Neg(x)", "the output 'y' is not defined"},
      {"y = Add(x)", "not a valid Add"},
      {"y = Sum(x, , x)", "input 1 is left out"},
      {"y = Relu<slope=1>(x)", "slope"},
      {"y = local.Op<a=1, a=2>(x)", "'a' twice"},
      {"y = Constant<value=int8[1]{300}>()", "300 is out of range for int8"},
      {"y = Constant<value=float[1000000000000]{1}>()", "but has 1"},
      {"y = Elu<alpha=1e99>(x)", "out of range"},
      {"y = Neg(x", "line 1, column"},
  };
  for (const auto& [body, words] : cases) {
    EXPECT_THAT(Parse("g (float[2] x) => (float[2] y) {" + body + "}"), FailsWith(words)) << body;
  }
}

TEST_F(Load, LeavesAloneWhatLibonnxDoesNotKnow) {
  EXPECT_THAT(Lines(*Must(Parse("g (float x) => (y) { y = Mystery<a=1>(x, , x) }")).graph),
              ElementsAre(R"(y = Mystery<a=1>(x, "", x))"));
  EXPECT_THAT(
      ParseModelText(R"(<ir_version: 99, opset_import: ["" : 999]> g (float x) => (y) { y = Add(x) })"),
      Succeeds());
}

TEST_F(Load, NamesTheFileAndWhatItHoldsInstead) {
  const std::string whole = Must(SerializeModel(ModelWith(Ramp(12))));
  const std::pair<std::string, std::string> cases[] = {
      {"", "empty"},
      {"version https://git-lfs.github.com/spec/v1\n", "LFS"},
      {"\n<!DOCTYPE html>", "HTML"},
      {"PK\x03\x04....", "zip"},
      {WithHeader("g () => () {}"), ".onnxtxt"},
      {"ir_version: 8\ngraph {}", ".textproto"},
      {R"({"ir_version": "8"})", ".json"},
      {"just some words", "not an ONNX model"},
      {whole.substr(0, whole.size() / 2), "truncated"},
  };
  for (const auto& [bytes, words] : cases) {
    EXPECT_THAT(LoadModel(Write("in.onnx", bytes)), AllOf(FailsWith("in.onnx: "), FailsWith(words)));
  }
  EXPECT_THAT(LoadModel(At("absent.onnx")), FailsWith("absent.onnx: cannot be read"));
}

TEST_F(Load, EnforcesLimits) {
  const Model deepest = Must(Parse(NestedIfs(kMaxSubgraphDepth)));
  EXPECT_THAT(ParseModelBytes(Must(SerializeModel(deepest))), Succeeds());
  EXPECT_THAT(Parse(NestedIfs(kMaxSubgraphDepth + 1)), FailsWith("nested more than"));
  EXPECT_THAT(Parse(NestedIfs(2000)), FailsWith("nested more than"));
  std::string graph;
  for (int i = 0; i < 2000; ++i) graph = Field(1, Field(5, Field(6, graph)));
  EXPECT_THAT(ParseModelBytes(ModelBytes(graph)), FailsWith("nested more than"));

  EXPECT_THAT(Parse(CallChain(kMaxCallDepth, "y = F(x)")), Succeeds());
  EXPECT_THAT(Parse(CallChain(kMaxCallDepth + 1, "y = F(x)")), FailsWith("calls are nested more than"));
  EXPECT_THAT(Parse(CallChain(80, "t = F(x) y = F(t)")), FailsWith("expand to more than"));
  EXPECT_THAT(Parse(CallChain(2, "y = F(x, x)")), FailsWith("it has 2 inputs"));
  EXPECT_THAT(Parse(absl::StrReplaceAll(CallChain(3, "y = F(x)"), {{"Neg", "local.F2"}})),
              FailsWith("'F2' is recursive"));
}

TEST_F(Load, RefusesBadWeights) {
  const auto load = [](const Ints& shape, size_t bytes) {
    return ParseModelBytes(
        ModelBytes(Field(5, TensorHead("w", DataType::kFloat, shape) + Field(9, std::string(bytes, 0)))));
  };
  EXPECT_THAT(load({4, 3}, 48), Succeeds());
  EXPECT_THAT(load({4, 3}, 8), FailsWith("weight 'w': float[4,3] takes 48 bytes, but has 8"));
  EXPECT_THAT(load({-4, -3}, 48), FailsWith("negative"));
  EXPECT_THAT(load({int64_t{1} << 62, 3}, 48), FailsWith("overflows"));
}

TEST_F(Load, ViewsAlignedWeightsAndCopiesTheOthers) {
  const Tensor ramp = Ramp(1000);
  int views = 0;
  for (size_t padding = 1; padding <= 4; ++padding) {
    const std::string tensor = TensorHead("w", DataType::kFloat, {1000}) + Field(9, BytesOf(ramp));
    const Weight weight = FirstWeight(Must(
        LoadModel(Write("m.onnx", ModelBytes(Field(10, std::string(padding, '.')) + Field(5, tensor))))));
    const Tensor first = Must(weight.Load()), second = Must(weight.Load());
    EXPECT_TRUE(Identical(first, ramp));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(first.storage().get()) % alignof(float), 0);
    views += first.storage() == second.storage();
  }
  EXPECT_EQ(views, 1);
}

TEST_F(Load, MapsLargeFloatData) {
  const Tensor ramp = Ramp(20'000);
  const auto load = [&](DataType type) {
    return ParseModelBytes(ModelBytes(Field(5, TensorHead("w", type, {20'000}) + Field(4, BytesOf(ramp)))));
  };
  const Model model = Must(load(DataType::kFloat));
  EXPECT_TRUE(Identical(FirstWeight(model), ramp));
  EXPECT_TRUE(Identical(FirstWeight(Must(ParseModelBytes(Must(SerializeModel(model))))), ramp));
  EXPECT_THAT(load(DataType::kInt32), FailsWith("numbers, but has 0"));
}

TEST_F(Load, MakesSparseWeightsDenseOnDemand) {
  const auto load = [](const Ints& shape, const Tensor& indices) {
    std::string sparse =
        Field(1, TensorHead("w", DataType::kFloat, {2}) + Field(9, BytesOf(Ramp(2, 7)))) +
        Field(2, TensorHead("", DataType::kInt64, indices.shape()) + Field(9, BytesOf(indices)));
    for (int64_t size : shape) sparse += Number(3, size);
    return ParseModelBytes(ModelBytes(Field(15, sparse)));
  };
  const Tensor dense = Tensor::Of<float>({2, 2}, {0, 7, 8, 0});
  const Model model = Must(load({2, 2}, Tensor::Vector({1, 2})));
  EXPECT_TRUE(Identical(FirstWeight(model), dense));
  EXPECT_TRUE(Identical(FirstWeight(Must(load({2, 2}, Tensor::Of<int64_t>({2, 2}, {0, 1, 1, 0})))), dense));
  EXPECT_EQ(Must(ParseModelBytes(Must(SerializeModel(model)))).graph->initializers().front().sparse,
            model.graph->initializers().front().sparse);
  EXPECT_THAT(SaveModel(model, At("m.onnxtxt")), FailsWith("cannot hold the sparse weight 'w'"));
  EXPECT_THAT(load({2, 2}, Tensor::Vector({1, 4})), FailsWith("index 4 is out of range"));
  EXPECT_THAT(FirstWeight(Must(load({1 << 20, 1 << 20}, Tensor::Vector({1, 2})))).Load(), FailsWith("limit"));
}

TEST_F(Load, ReadsExternalDataFromSeveralFilesAndSharedRanges) {
  Write("a.bin", BytesOf(Ramp(600)));
  Write("sub/b.bin", "." + BytesOf(Ramp(512, 5)));
  const Model model =
      Must(LoadModel(Write("m.onnx", ModelBytes(External("w", "a.bin") + External("v", "a.bin", 8) +
                                                External("u", "sub/b.bin", 1)))));
  auto value = model.graph->initializers().begin();
  for (float start : {0, 2, 5}) EXPECT_TRUE(Identical(*value++->weight, Ramp(512, start)));
  EXPECT_THAT(model.source_files, ElementsAre(At("m.onnx"), At("a.bin"), At("sub/b.bin")));
}

TEST_F(Load, KeepsExternalDataInsideTheFolder) {
  Write("outside.bin", BytesOf(Ramp(512)));
  Write("model/short.bin", "abc");
  fs::create_symlink(At("outside.bin"), At("model/link.bin"));
  const auto load = [&](const std::string& location) {
    return LoadModel(Write("model/m.onnx", ModelBytes(External("w", location))));
  };
  EXPECT_THAT(load("gone.bin"), FailsWith("weight 'w': external data 'gone.bin' is missing"));
  EXPECT_THAT(load("short.bin"), FailsWith("'short.bin' is truncated"));
  EXPECT_THAT(load("../outside.bin"), FailsWith("inside the model's folder"));
  EXPECT_THAT(load(At("outside.bin")), FailsWith("inside the model's folder"));
  EXPECT_THAT(load("link.bin"), FailsWith("outside the model's folder"));
  EXPECT_THAT(ParseModelBytes(ModelBytes(External("w", "a.bin"))), FailsWith("only for a model in a file"));

  // A download cache links both the model and its data into one folder.
  fs::create_symlink(Write("blob", ModelBytes(External("w", "link.bin"))), At("model/cached.onnx"));
  EXPECT_TRUE(Identical(FirstWeight(Must(LoadModel(At("model/cached.onnx")))), Ramp(512)));
}

TEST_F(Load, ReadsTextFromWindows) {
  const std::string text = "\xEF\xBB\xBF" +
                           WithHeader("\r\ng (float x) => (y) {\r\n y = Neg(x) # {\r\n}\r\n") +
                           "#onnx-opt node:y doc_string: \"why\"\r\n#onnx-opt node:gone doc_string: \"\"\r\n";
  const Model model = Must(LoadModel(Write("modèle 1.ONNXTXT", text)));
  EXPECT_THAT(Lines(*model.graph), ElementsAre("y = Neg(x)"));
  EXPECT_EQ(model.graph->nodes().front().unmodelled, Field(6, "why"));
}

}  // namespace
}  // namespace onnxopt::io_test
