#include "verify/expected.h"

#include <algorithm>

#include "verify/baseline.h"
#include "verify/inputs.h"
#include "verify/verify.h"

namespace onnxopt {
namespace {

struct Claim {
  size_t output;
  Datum value;
};

// How well a run at this precision accounts for the claimed outputs: the largest distance from them, or null
// where they lie further from the strict result than that precision's own noise explains.
std::optional<double> Misfit(const Model& model, const Feed& feed, const Baseline& baseline,
                             const std::vector<Claim>& claims, Precision precision) {
  const auto rounded = Run(model, feed, {.precision = precision});
  if (!rounded.ok()) return std::nullopt;
  double misfit = 0;
  for (const auto& [output, value] : claims) {
    const Observation& strict = baseline.outputs()[output];
    Noise noise;
    noise.Include(strict.value, (*rounded)[output]);
    // Another kernel rounds to the same digits, so it errs about as much and not many times more.
    noise.floor = std::max(noise.floor / 2, strict.noise.floor);
    const Comparison direct = Compare((*rounded)[output], value, strict.noise);
    if (!direct.agrees && !Compare(strict.value, value, noise).agrees) return std::nullopt;
    misfit = std::max(misfit, direct.error);
  }
  return misfit;
}

// Whether every float32 element is one that float16 can hold, as the results of float16 arithmetic are.
bool FitsFloat16(const std::vector<Claim>& claims) {
  return std::ranges::all_of(claims, [](const Claim& claim) {
    const Tensor* tensor = claim.value.tensor();
    if (!tensor || tensor->type() != DataType::kFloat) return true;
    const absl::StatusOr<Tensor> half = CastTensor(*tensor, DataType::kFloat16);
    return half.ok() && Identical(CastTensor(*half, DataType::kFloat).value_or(Tensor()), *tensor);
  });
}

std::optional<Precision> FindExplanation(const Model& model, const Feed& feed, const Baseline& baseline,
                                         const std::vector<Claim>& claims) {
  const std::optional<double> tf32 = Misfit(model, feed, baseline, claims, Precision::kTf32);
  const std::optional<double> half = Misfit(model, feed, baseline, claims, Precision::kFloat16);
  if (!tf32 && !half) return std::nullopt;
  if (!tf32 || !half) return tf32 ? Precision::kTf32 : Precision::kFloat16;
  // Both keep ten fraction bits. Unless one run is clearly nearer, the digits of the result tell them apart.
  if (*tf32 <= *half / 2) return Precision::kTf32;
  return *half <= *tf32 / 2 || FitsFloat16(claims) ? Precision::kFloat16 : Precision::kTf32;
}

}  // namespace

absl::StatusOr<ExpectedVerdict> VerifyExpected(const Model& model, const Feed& feed, const Feed& claimed,
                                               Device* device) {
  const std::span<Value* const> outputs = model.graph->outputs();
  std::vector<Claim> claims;
  for (const auto& [name, value] : claimed) {
    if (std::ranges::count(outputs, name, &Value::name) == 0) {
      return Invalid("the expected outputs hold '", name, "', which is not an output of the model");
    }
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (claimed.contains(outputs[i]->name)) claims.push_back({i, claimed.at(outputs[i]->name)});
  }
  if (claims.empty()) return Invalid("the expected outputs hold no tensor");

  // The user has asked for exactly this run, so it has no budget to speak of.
  const Budget budget{.bytes = int64_t{1} << 50};
  Baseline baseline(model, feed, {budget});
  ABSL_RETURN_IF_ERROR(baseline.Record());
  if (!baseline.stand_ins().empty()) return Unsupported(baseline.stand_ins()[0].message);
  ExpectedVerdict result;
  Verdict& verdict = result.verdict;
  for (const auto& [output, value] : claims) {
    const Comparison comparison = baseline.Judge(baseline.outputs()[output], value);
    if (comparison.error > verdict.error)
      std::tie(verdict.error, verdict.magnitude) = std::pair(comparison.error, comparison.magnitude);
    if (comparison.agrees) continue;
    const Value& wrong = *outputs[output];
    result.explained_by = FindExplanation(model, feed, baseline, claims);
    std::string_view cause = "Neither TF32 nor float16 rounding explains this: the result is wrong";
    if (result.explained_by == Precision::kTf32)
      cause = "TF32 rounding explains this: turn TF32 off in that runtime";
    if (result.explained_by == Precision::kFloat16)
      cause = "float16 rounding explains this: make that runtime compute in float32";
    verdict.status = Verdict::Status::kFailed;
    verdict.difference = Difference::At(wrong, wrong.producer(), comparison.detail, comparison.error);
    verdict.reason = absl::StrCat("output '", wrong.name, "' differs: ", comparison.detail, ". ", cause);
    return result;
  }
  if (device) {
    ABSL_ASSIGN_OR_RETURN(
        Verdict on_device,
        Verify(model, model,
               {.feeds = {feed}, .budget = budget, .device = device, .effort = Effort::kGivenFeeds}));
    if (on_device.status != Verdict::Status::kPassed) return ExpectedVerdict{std::move(on_device)};
  }
  verdict.runs.push_back(DescribeSizes(model, feed));
  for (const Value* output : outputs) {
    if (!claimed.contains(output->name))
      verdict.MarkPartial(absl::StrCat("the expected outputs lack '", output->name, "'"));
  }
  return result;
}

}  // namespace onnxopt
