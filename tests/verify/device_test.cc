// Verification on a device, and the self-tests.
#include "tests/support/backends.h"
#include "tests/support/testing.h"
#include "verify/expected.h"
#include "verify/self_test.h"
#include "verify/verify.h"

namespace onnxopt {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

ONNXOPT_SUITE_ON_EACH_BACKEND(FieldCases);
ONNXOPT_SUITE_ON_EACH_DEVICE(VerifyOnDevice);

constexpr std::string_view kLayer = R"(g (float[b,16] x) => (y, top) <float[16,16] w = {}> {
    e = Tanh(x)  p = MatMul(e, w)  y = Softmax(p)  top = ArgMax<axis=1>(y) })";

std::vector<std::string> Failures(const std::vector<SelfTest>& tests) {
  EXPECT_FALSE(tests.empty());
  std::vector<std::string> names;
  for (const SelfTest& test : tests) {
    if (!test.result.ok()) names.push_back(absl::StrCat(test.name, ": ", test.result.message()));
  }
  return names;
}

std::unique_ptr<Device> OpenStandIn() { return Must(Device::Open("cuda-host", PluginFolder())); }

TEST_P(FieldCases, Pass) { EXPECT_THAT(Failures(TestFieldCases(device())), IsEmpty()); }

TEST_P(VerifyOnDevice, PrimitivesPassTheirSelfTests) {
  EXPECT_THAT(Failures(TestPrimitives(*device())), IsEmpty());
}

TEST_P(VerifyOnDevice, RunsTheSecondModelThere) {
  const Model model = Must(ModelOf(kLayer));
  const Verdict verdict = Must(Verify(model, model, {.device = device()}));
  EXPECT_EQ(verdict.status, Verdict::Status::kPassed) << verdict.reason;
  EXPECT_EQ(device()->counts().on_device, 4);
}

TEST_P(VerifyOnDevice, DoesNotBlameItForAWrongModel) {
  const Verdict verdict =
      Must(Verify(Must(ModelOf("g (float[9] x) => (y) { y = Sin(x) }")),
                  Must(ModelOf("g (float[9] x) => (y) { y = Cos(x) }")), {.device = device()}));
  EXPECT_EQ(verdict.status, Verdict::Status::kFailed);
  EXPECT_FALSE(verdict.device_at_fault);
}

TEST_P(VerifyOnDevice, TakesTheReferencesSideOfANearTie) {
  const Verdict verdict =
      Must(Verify(Must(ModelOf("g (float[999] x) => (y) { t = Tanh(x)  a = Identity(t)  y = Less(a, t) }")),
                  Must(ModelOf(R"(g (float[999] x) => (y) <float c = {3}> {
                               t = Tanh(x)  m = Mul(t, c)  a = Div(m, c)  y = Less(a, t) })")),
                  {.device = device()}));
  EXPECT_EQ(verdict.status, Verdict::Status::kPassed) << verdict.reason;
}

TEST(FaultyDevice, FailsTheIdentityProducts) {
  const ScopedVariable fault("ONNXOPT_CUDA_HOST_FAULT", "tf32");
  EXPECT_THAT(
      Failures(TestFieldCases(OpenStandIn().get())),
      ElementsAre(HasSubstr("identity product at batch 1"), HasSubstr("identity product at batch 4096")));
}

TEST(FaultyDevice, IsBlamedAtItsFirstWrongValue) {
  const ScopedVariable fault("ONNXOPT_CUDA_HOST_FAULT", "tf32");
  const Model model = Must(ModelOf(kLayer));
  const std::unique_ptr<Device> device = OpenStandIn();
  const Verdict verdict = Must(Verify(model, model, {.device = device.get()}));
  EXPECT_TRUE(verdict.device_at_fault);
  EXPECT_THAT(verdict.reason,
              AllOf(HasSubstr("differs is 'p'"), HasSubstr("fault is with backend cuda-host")));

  const Feed claimed = {{"y", Must(onnxopt::Run(model, verdict.feed))[0]}};
  EXPECT_TRUE(Must(VerifyExpected(model, verdict.feed, claimed, device.get())).verdict.device_at_fault);
}

TEST(FaultyDevice, FailsTheSelfTestOfEachPrimitive) {
  const ScopedVariable fault("ONNXOPT_CUDA_HOST_FAULT", "lost-kernels");
  const std::vector<SelfTest> tests = TestPrimitives(*OpenStandIn());
  EXPECT_EQ(Failures(tests).size(), tests.size());
}

TEST(FaultyDevice, DoesNotPassForANearTie) {
  const ScopedVariable fault("ONNXOPT_CUDA_HOST_FAULT", "lost-kernels");
  const Model model = Must(ModelOf("g (float[9] x) => (y) { y = Floor(x) }"));
  EXPECT_TRUE(Must(Verify(model, model, {.device = OpenStandIn().get()})).device_at_fault);
}

TEST(FaultyDevice, IsAnErrorAndNoVerdictWhenItIsFull) {
  const ScopedVariable memory("ONNXOPT_CUDA_HOST_MEMORY", "1000");
  const Model model = Must(ModelOf(kLayer));
  EXPECT_THAT(Verify(model, model, {.device = OpenStandIn().get()}), FailsWith("the device is full"));
}

}  // namespace
}  // namespace onnxopt
