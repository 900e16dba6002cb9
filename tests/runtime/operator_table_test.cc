// The operator table, held against runs.
#include "graph/operator_table.h"

#include "absl/strings/str_replace.h"
#include "graph/io/schema.h"
#include "graph/numbers.h"
#include "runtime/runtime.h"
#include "tests/support/testing.h"

namespace onnxopt {
namespace {

// Empty where the operator does not take one float and nothing else.
std::vector<double> Apply(std::string_view op, const std::vector<float>& x) {
  const absl::StatusOr<Model> model =
      ModelOf(absl::StrCat("g (float[n] x) => (y) { y = ", op, "(x) }"), NewestOpset());
  if (!model.ok()) return {};
  const auto outputs = Run(*model, {{"x", Tensor::Of<float>({std::ssize(x)}, x)}}, {});
  return outputs.ok() ? Must(ToDoubles(*(*outputs)[0].tensor())) : std::vector<double>();
}

TEST(OperatorTable, AnElementwiseResultIgnoresItsNeighbours) {
  int tried = 0;
  for (const std::string_view op : OperatorsWith(kElementwise)) {
    const std::vector<double> alone = Apply(op, {0.75}), among = Apply(op, {-3, 0.75, 2});
    if (alone.empty()) continue;
    ++tried;
    ASSERT_EQ(among.size(), 3) << op;
    EXPECT_THAT(among[1], testing::NanSensitiveDoubleNear(alone[0], 1e-6)) << op;
  }
  EXPECT_GE(tried, 40);
}

TEST(OperatorTable, CurvesThatKeepNegativeZeroPassThroughZero) {
  for (const std::string_view op : OperatorsWith(kKeepsNegativeZero))
    EXPECT_THAT(Apply(op, {-0.0F}), testing::ElementsAre(0)) << op;
}

// The elements of `y`, where the nodes have the operator in the place of OP. Empty where they do not run.
std::vector<double> Evaluate(std::string_view nodes, std::string_view op, DataType type) {
  const std::string graph = absl::StrReplaceAll(
      absl::StrCat(
          "g () => (y) <float[3] a = {-2.5, 0, 3}, float[1] b = {-2.5}, float c = {0}, float d = {1}> {",
          "x = Cast<to=TYPE>(a)  single = Cast<to=TYPE>(b)  zero = Cast<to=TYPE>(c)  one = Cast<to=TYPE>(d) ",
          nodes, "}"),
      {{"OP", op}, {"TYPE", absl::StrCat(static_cast<int>(type))}});
  const absl::StatusOr<Model> model = ModelOf(graph, NewestOpset());
  if (!model.ok()) return {};
  const auto outputs = Run(*model, {});
  return outputs.ok() ? Must(ToDoubles(*(*outputs)[0].tensor())) : std::vector<double>();
}

// Each operator with the trait runs in one of the forms at least, on floats or else on truth values.
void ExpectLaw(uint64_t trait, const std::vector<std::pair<std::string, std::string>>& forms) {
  for (const std::string_view op : OperatorsWith(trait)) {
    bool ran = false;
    for (const DataType type : {DataType::kFloat, DataType::kBool}) {
      for (const auto& [left, right] : forms) {
        const std::vector<double> result = Evaluate(left, op, type);
        if (result.empty()) continue;
        ran = true;
        EXPECT_EQ(result, Evaluate(right, op, type)) << op << ": " << left;
      }
      if (ran) break;
    }
    EXPECT_TRUE(ran) << op;
  }
}

TEST(OperatorTable, TheLawsOfAlgebraHold) {
  const std::string same = "y = Identity(x)", alone = "y = Identity(single)";
  ExpectLaw(kUndoesItself, {{"t = OP(x)  y = OP(t)", same}});
  ExpectLaw(kIdempotent, {{"t = OP(x)  y = OP(t)", "y = OP(x)"}, {"y = OP(x, x)", same}});
  ExpectLaw(kNeutralZero, {{"y = OP(x, zero)", same}});
  ExpectLaw(kNeutralOne, {{"y = OP(x, one)", same}});
  ExpectLaw(kKeepsSingle, {{"y = OP(single)", alone}, {"y = OP<axis=0>(single)", alone}});
  ExpectLaw(kDropsSigns, {{"t = Neg(x)  y = OP(t)", "y = OP(x)"}});
}

}  // namespace
}  // namespace onnxopt
