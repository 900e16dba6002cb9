#include "graph/io/schema.h"

#include "graph/clone.h"
#include "tests/graph/io/helpers.h"

namespace onnxopt::io_test {
namespace {

using testing::ElementsAre;

class Schema : public testing::Test {
 protected:
  // The last node of this graph, whose inputs have these types.
  Node& NodeOf(std::string_view text, const std::vector<Type>& types) {
    model_ = Must(Parse(text));
    for (size_t i = 0; i < types.size(); ++i) model_.graph->inputs()[i]->type = types[i];
    for (Value& value : model_.graph->initializers()) {
      value.type = {value.weight->type(), DimsOf(value.weight->shape())};
    }
    return model_.graph->nodes().back();
  }

  std::optional<std::vector<Type>> Infer(std::string_view text, const std::vector<Type>& types,
                                         int opset = 18) {
    Node& node = NodeOf(text, types);
    node.opset = opset;
    return InferBySchema(node, sizes_);
  }

  Model model_;
  SizeFacts sizes_;
  const Dim n_ = sizes_.NewSymbol() * 2 + 1;
  const Type matrix_{DataType::kFloat, Shape{n_, 6}};
};

TEST_F(Schema, KnowsWhenAnOperatorLastChanged) {
  EXPECT_EQ(SinceVersion({.op = "Squeeze", .opset = 12}), 11);
  EXPECT_EQ(SinceVersion({.op = "Einsum", .opset = 11}), 0);
  EXPECT_EQ(SinceVersion({.op = "Add", .domain = "vendor", .opset = 1}), 0);
  EXPECT_GT(SinceVersion({.op = "Add", .opset = NewestOpset()}), 0);
  EXPECT_EQ(SinceVersion({.op = "Add", .opset = NewestOpset() + 1}), 0);
}

TEST_F(Schema, CarriesSymbolicSizesThrough) {
  EXPECT_THAT(Infer("g (x) => (y) { y = Transpose(x) }", {matrix_}).value(),
              ElementsAre(Type{DataType::kFloat, Shape{6, n_}}));
  const Type found = Infer("g (x) => (y) { y = NonZero(x) }", {matrix_}).value()[0];
  EXPECT_EQ(found.element, DataType::kInt64);
  EXPECT_EQ(found.shape->at(0), Dim(2));
  EXPECT_TRUE(found.shape->at(1).symbol());
}

TEST_F(Schema, ReadsConstantsAndKnownContents) {
  const Type k{DataType::kInt64, Shape{1}, std::vector<Dim>{4}};
  EXPECT_EQ(Infer("g (x, k) => (y) { y, i = TopK(x, k) }", {matrix_, k}).value()[1].shape, (Shape{n_, 4}));
  EXPECT_EQ(Infer("g (x) => (y) <int64[1] k = {3}> { y, i = TopK(x, k) }", {matrix_}).value()[0].shape,
            (Shape{n_, 3}));
}

TEST_F(Schema, KeepsOnlyConstantSizesInsideContainers) {
  Type sequence = matrix_;
  sequence.containers = {Container::kSequence};
  const Type item = Infer("g (s) => (y) <int64 i = {0}> { y = SequenceAt(s, i) }", {sequence}).value()[0];
  EXPECT_TRUE(item.is_tensor());
  EXPECT_NE(item.shape->at(0), n_);
  EXPECT_EQ(item.shape->at(1), Dim(6));
}

TEST_F(Schema, KeepsTheElementTypeAtAnUnknownRank) {
  EXPECT_THAT(Infer("g (x) => (y) { y = Transpose(x) }", {{DataType::kDouble}}).value(),
              ElementsAre(Type{DataType::kDouble}));
}

TEST_F(Schema, GivesNothingWhereARuleFailsOrWouldCrash) {
  const Type indices{DataType::kInt64, Shape{2}};
  EXPECT_FALSE(Infer("g (x) => (y) { y = Relu(x) }", {Type{}}));
  EXPECT_FALSE(Infer("g (x) => (y) { y = Transpose<perm=[0,5]>(x) }", {matrix_}));
  EXPECT_FALSE(Infer(R"(g (x) => (y) { y = Einsum<equation="ij->j">(x) })", {matrix_}));
  EXPECT_FALSE(Infer("g (x) => (y) { y = DepthToSpace<blocksize=4294967296>(x) }",
                     {{DataType::kFloat, Shape{1, 1, 1, 1}}}));
  EXPECT_FALSE(Infer("g (x) => (y) { y = Attention<q_num_heads=3, kv_num_heads=0>(x, x, x) }",
                     {{DataType::kFloat, Shape{3, 3, 3}}}, 23));
  EXPECT_FALSE(Infer("g (x, i) => (y) { y = GatherND<batch_dims=-3>(x, i) }", {matrix_, indices}));
  EXPECT_FALSE(Infer("g (x) => (y) <int64 n = {0}> { y = SplitToSequence<axis=1>(x, n) }", {matrix_}));
  EXPECT_FALSE(
      Infer("g (i) => (y) <float[0] d = {}, float[2] v = {0,1}> { y = OneHot(i, d, v) }", {indices}));
}

TEST_F(Schema, GivesBodiesWithDefaults) {
  const Node& elu = NodeOf("g (x) => (y) { y = Elu(x) }", {});
  const auto function = Must(SchemaFunction(elu, {&matrix_, 1}));
  ASSERT_TRUE(function);
  EXPECT_THAT(Lines(*Must(Instantiate(*function, elu))),
              testing::Contains(testing::HasSubstr("Constant<value_float=1.0>()")));
  EXPECT_EQ(Must(SchemaFunction(NodeOf("g (x) => (y) { y = Exp(x) }", {}), {&matrix_, 1})), nullptr);
}

TEST_F(Schema, BuildsBodiesThatDependOnTheNode) {
  const Node& norm = NodeOf("g (x, s) => (y) { y = LayerNormalization(x, s) }", {});
  const Type types[] = {matrix_, {DataType::kFloat, Shape{6}}};
  const auto body = Must(Instantiate(*Must(SchemaFunction(norm, types)), norm));
  EXPECT_EQ(body->inputs().size(), 2);
  EXPECT_THAT(Lines(*body), testing::Contains(testing::HasSubstr("Sqrt")));
  EXPECT_THAT(SchemaFunction(norm, std::vector<Type>(2)), FailsWith("needs the type of input 0"));
}

}  // namespace
}  // namespace onnxopt::io_test
