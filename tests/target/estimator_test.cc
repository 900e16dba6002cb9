#include "target/estimator.h"

#include "target/target.h"
#include "tests/support/testing.h"

namespace onnxopt {
namespace {

double TimeOf(std::string_view inputs, std::string_view node, const TypicalSizes& hints = {}) {
  const Model model = Must(ModelOf(absl::StrCat("g (", inputs, ") => (y) { y = ", node, " }")));
  return Estimator{{DefaultTarget().rates}, hints}.Time(model.graph->nodes().back());
}

TEST(Estimator, TakesAViewForOneNode) {
  EXPECT_EQ(TimeOf("float[100,100,100] x", "Flatten(x)"), DefaultTarget().rates.node);
}

TEST(Estimator, FollowsTheHintsOnSizes) {
  EXPECT_EQ(TimeOf("float[n,8] x", "Tanh(x)", {{"n", 1000}}), TimeOf("float[1000,8] x", "Tanh(x)"));
  EXPECT_EQ(TimeOf("float[n,8] x", "Tanh(x)"), TimeOf("float[64,8] x", "Tanh(x)"));
}

TEST(Estimator, RanksFormsByTheirWork) {
  EXPECT_GT(TimeOf("float[64,64] x", "Tanh(x)"), TimeOf("float[64,64] x", "Neg(x)"));
  EXPECT_GT(TimeOf("float[900,3] x, float[3] b", "Add(x, b)"),
            TimeOf("float[3,900] x, float[3,1] b", "Add(x, b)"));
  EXPECT_GT(TimeOf("float[30,30,30] x", "Transpose<perm=[2,1,0]>(x)"),
            TimeOf("float[30,30,30] x", "Transpose<perm=[1,0,2]>(x)"));
  EXPECT_GT(TimeOf("float[1,8,32,32] x, float[8,8,3,3] w", "Conv(x, w)"),
            TimeOf("float[1,8,32,32] x, float[8,8,1,1] w", "Conv(x, w)"));
}

TEST(Estimator, GivesAProductOneTimeInEverySpelling) {
  EXPECT_EQ(TimeOf("float[40,50] a, float[60,50] b", "Gemm<transB=1>(a, b)"),
            TimeOf("float[40,50] a, float[50,60] b", "MatMul(a, b)"));
}

}  // namespace
}  // namespace onnxopt
