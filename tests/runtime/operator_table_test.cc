// The operator table, held against runs.
#include "graph/operator_table.h"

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

}  // namespace
}  // namespace onnxopt
