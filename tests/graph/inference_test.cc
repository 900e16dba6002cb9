#include "graph/equation.h"
#include "graph/reshape_target.h"
#include "tests/support/testing.h"

namespace onnxopt {
namespace {

class DimTest : public testing::Test {
 protected:
  SizeFacts facts_;
  const Dim n_ = facts_.NewSymbol(Symbol::Kind::kInputSize, "n"),
            m_ = facts_.NewSymbol(Symbol::Kind::kInputSize, "m");
};

TEST_F(DimTest, HasANormalForm) {
  EXPECT_EQ((n_ + 1) * (m_ - 2), m_ * n_ + m_ - 2 * n_ - 2);
  EXPECT_EQ(ExactDiv((n_ + m_) * n_ * 6, (n_ + m_) * 2), n_ * 3);
  EXPECT_EQ(ExactDiv(n_ * 3, 2), std::nullopt);
  EXPECT_EQ(FloorDiv(FloorDiv(n_ + 1, 2) + 1, 2), FloorDiv(n_ + 3, 4));
  EXPECT_EQ(Min(n_, n_ + m_), n_);
  EXPECT_EQ(Max(n_ - Min(n_, 3), 0), n_ - Min(n_, 3));
  EXPECT_EQ(Broadcast(n_, Min(n_, 512)), n_);
  EXPECT_NE(Broadcast(n_, m_), n_);
}

// Random expressions, evaluated beside plain integers, check every simplification and bound at once.
TEST_F(DimTest, AgreesWithIntegerArithmetic) {
  uint64_t state = 1;
  const auto draw = [&](int64_t below) {
    return static_cast<int64_t>(((state = state * 6364136223846793005 + 1) >> 33) % below);
  };
  for (int round = 0; round < 3000; ++round) {
    const int64_t n = draw(12), m = draw(12);
    std::vector<std::pair<Dim, int64_t>> pool = {{n_, n}, {m_, m}, {1, 1}, {-3, -3}, {4, 4}};
    for (int step = 0; step < 7; ++step) {
      const auto [a, x] = pool[draw(std::ssize(pool))];
      const auto [b, y] = pool[draw(std::ssize(pool))];
      const int64_t d = 2 + draw(5);
      const std::pair<Dim, int64_t> results[] = {{a + b, x + y},
                                                 {a - b, x - y},
                                                 {a * n_, x * n},
                                                 {Min(a, b), std::min(x, y)},
                                                 {Max(a, b), std::max(x, y)},
                                                 {FloorDiv(a, d), (x - (x % d + d) % d) / d}};
      const auto [dim, value] = pool.emplace_back(results[draw(6)]);
      ASSERT_EQ(dim.Evaluate([&](const Symbol& symbol) { return symbol.name == "n" ? n : m; }), value)
          << dim.ToString();
      ASSERT_TRUE(dim.lower_bound() <= value && value <= dim.upper_bound()) << dim.ToString();
      ASSERT_TRUE(!AlwaysAtMost(a, b) || x <= y) << a.ToString() << " <= " << b.ToString();
    }
  }
}

TEST_F(DimTest, GivesReshapeTargetsThatHoldAtSizeZero) {
  EXPECT_EQ(ConstantReshapeTarget({n_, m_, 6}, {n_, m_, 2, 3}), (Ints{0, 0, 2, 3}));
  EXPECT_EQ(ConstantReshapeTarget({n_, m_, 6}, {n_ * m_, 6}), (Ints{-1, 6}));
  EXPECT_EQ(ConstantReshapeTarget({n_, m_, 6}, {n_, m_ * 6}), std::nullopt);
}

TEST(Equation, SortsAnImplicitOutputByAscii) {
  EXPECT_EQ(Must(ParseEquation("ak, kB")).output.letters, "Ba");
}

TEST(Equation, AlignsEllipsesToTheRight) {
  const LabelledEquation labelled =
      Must(ExpandEllipses(Must(ParseEquation("i...,...j→...ij")), std::vector{2, 4}));
  EXPECT_EQ(Spell(labelled.operands[0]), "i0");
  EXPECT_EQ(Spell(labelled.output), "210ij");
}

TEST(Equation, NamesWhatIsWrong) {
  EXPECT_THAT(ParseEquation("i1->i"), FailsWith("'1' is not a label"));
  EXPECT_THAT(ParseEquation("..i->i"), FailsWith("not an ellipsis"));
  EXPECT_THAT(ParseEquation("...i...->i"), FailsWith("two ellipses"));
  EXPECT_THAT(ParseEquation("ij->iz"), FailsWith("'z' is in no operand"));
  EXPECT_THAT(ParseEquation("ij->ii"), FailsWith("repeated"));
}

std::string TypeOfY(std::string_view inputs, std::string_view rest) {
  return ToString(ValueNamed(Must(ModelOf(absl::StrCat("g (", inputs, ") => (y) ", rest))), "y").type);
}

TEST(Inference, FollowsShapeArithmetic) {
  EXPECT_EQ(TypeOfY("float[b,s,8] x", R"(<int64[2] front = {0,1}, int64[2] rest = {2,-1}> {
              shape = Shape(x)  f = Gather(shape, front)  target = Concat<axis=0>(f, rest)  y = Reshape(x, target) })"),
            "float[b,s,2,4]");
  EXPECT_EQ(TypeOfY("float[b,1] x, float[s] z", R"(<int64[1] any = {-1}, int64[1] one = {1}> {
              n = Shape(z)  asked = Concat<axis=0>(any, n)  free = Equal(asked, any)
              target = Where(free, one, asked)  y = Expand(x, target) })"),
            "float[b,s]");
}

TEST(Inference, ExpressesSlicesJoinsAndWindows) {
  EXPECT_EQ(TypeOfY("float[p,4] a, float[s,4] b", "{ y = Concat<axis=0>(a, b) }"), "float[p+s,4]");
  EXPECT_EQ(
      TypeOfY("float[s] x", "<int64[1] a = {0}, int64[1] b = {9223372036854775807}> { y = Slice(x, a, b) }"),
      "float[s]");
  EXPECT_EQ(TypeOfY("float[b,1,h] x", "<float[2,1,3] w = {}> { y = Conv<strides=[2], pads=[1,1]>(x, w) }"),
            "float[b,2,div(h+1,2)]");
}

TEST(Inference, BroadcastsAnEinsumsLabels) {
  EXPECT_EQ(TypeOfY("float[4] a, float[n,1,1] b", R"({ y = Einsum<equation="...k,...k->...">(a, b) })"),
            "float[n,1]");
  EXPECT_EQ(TypeOfY("float[p,2] a, float[q,2] b", R"({ y = Einsum<equation="nk,nk->n">(a, b) })"),
            "float[broadcast(p,q)]");
}

TEST(Inference, IgnoresRecordedShapes) {
  EXPECT_EQ(TypeOfY("float[n,2] x", "<float[1,2] t> { t = Relu(x)  y = Neg(t) }"), "float[n,2]");
}

TEST(Inference, WidensOnlyTheSizesThatALoopChanges) {
  const Model model = Must(ModelOf(R"(g (float[n,1] x, int64 trips) => (y) {
      y = Loop(trips, , x) <body = b (int64 i, bool go, float[n,1] h) => (bool again, next) {
        again = Identity(go)  next = Concat<axis=1>(h, x) }> })"));
  for (const char* name : {"h", "y"}) {
    const Shape& shape = *ValueNamed(model, name).type.shape;
    EXPECT_EQ(shape[0].ToString(), "n");
    EXPECT_FALSE(shape[1].is_constant());
  }
}

TEST(Inference, NamesTheNodeOfAContradiction) {
  EXPECT_THAT(
      ModelOf(R"(g (float[2,3] a, float[5,4] b) => (y) { [mix] y = Einsum<equation="ij,jk">(a, b) })"),
      FailsWith(R"(node 'mix' (Einsum): equation "ij,jk": label 'j': sizes 3 and 5 do not broadcast)"));
}

TEST(Inference, AllowsAContradictionInABranchThatMayNotRun) {
  EXPECT_THAT(ModelOf(R"(g (float[2] a, float[3] b, bool c) => (y) {
                y = If(c) <then_branch = t () => (p) { p = Add(a, b) }, else_branch = e () => (q) { q = Neg(a) }> })"),
              Succeeds());
}

}  // namespace
}  // namespace onnxopt
