#include "patterns/pattern.h"

#include "tests/support/testing.h"

namespace onnxopt {
namespace {

// For each way in which the graph's first output matches, the names of the values of `a` and `b`.
std::vector<std::string> Matches(std::string_view nodes, const Pattern& pattern) {
  const Model model =
      Must(ModelOf(absl::StrCat("g (float[3] p, float[3] q) => (y) <float half = {0.5}, float[1,1] deep = "
                                "{0.5}, float[3] w = {1,2,3}> {",
                                nodes, "}")));
  std::vector<std::string> found;
  for (const Match& m : FindAll(model.graph->outputs()[0], pattern))
    found.push_back(absl::StrCat(m["a"]->name, m["b"] ? m["b"]->name : ""));
  return found;
}

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Pattern, TriesBothOrdersOnlyWhereOperandsCommute) {
  EXPECT_THAT(Matches("y = Mul(p, q)", "Mul(a, b)"), ElementsAre("pq", "qp"));
  EXPECT_THAT(Matches("y = Sub(p, q)", "Sub(a, b)"), ElementsAre("pq"));
  EXPECT_THAT(Matches("t = Neg(p)  y = Add(t, q)", "Add(a, Neg(b))"), ElementsAre("qp"));
  EXPECT_THAT(Matches("t = Neg(p)  y = Sub(t, q)", "Add|Sub(a, Neg(b))"), IsEmpty());
  EXPECT_THAT(Matches("y = Max(p, q, w)", "Max(a, b)"), IsEmpty());
}

TEST(Pattern, TakesARepeatedNameForOneValue) {
  EXPECT_THAT(Matches("t = Add(q, p)  y = Mul(t, p)", "Mul(a, Add(a, b))"), ElementsAre("pq"));
  EXPECT_THAT(Matches("t = Add(q, w)  y = Mul(t, p)", "Mul(a, Add(a, b))"), IsEmpty());
  EXPECT_THAT(Matches("t = Exp(p)  y = Div(t, t)", "Div(a, a=Exp(b))"), ElementsAre("tp"));
}

TEST(Pattern, TellsConstantsApart) {
  EXPECT_THAT(Matches("y = Mul(half, p)", "Mul(a, 0.5)"), ElementsAre("p"));
  EXPECT_THAT(Matches("y = Mul(half, p)", "Mul(a, -0.5)"), IsEmpty());
  EXPECT_THAT(Matches("y = Mul(half, p)", "Mul(a, b=Scalar)"), ElementsAre("phalf"));
  EXPECT_THAT(Matches("y = Mul(deep, p)", "Mul(a, Scalar)"), IsEmpty());
  EXPECT_THAT(Matches("y = Mul(w, p)", "Mul(a, Scalar)"), IsEmpty());
  EXPECT_THAT(Matches("y = Mul(w, p)", "Mul(a, b=Constant)"), ElementsAre("pw"));
}

TEST(Pattern, KnowsWhatOthersRead) {
  EXPECT_THAT(Matches("t = Exp(p)  y = Neg(t)", "Neg(Exp!(a))"), ElementsAre("p"));
  EXPECT_THAT(Matches("t = Exp(p)  u = Abs(t)  y = Neg(t)", "Neg(Exp!(a))"), IsEmpty());
}

TEST(Pattern, NeedsEveryInputThatItNames) {
  EXPECT_THAT(Matches("y = Clip(p, , half)", "Clip(a)"), ElementsAre("p"));
  EXPECT_THAT(Matches("y = Clip(p, , half)", "Clip(a, b)"), IsEmpty());
}

}  // namespace
}  // namespace onnxopt
