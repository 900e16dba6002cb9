// How the interface's options become the verifier's.
#pragma once

#include "api/feeds.h"
#include "onnxopt/progress.h"
#include "verify/verify.h"

namespace onnxopt {

// Of OptimizeOptions or VerificationOptions, which must outlive the result.
absl::StatusOr<VerifyOptions> VerifyOptionsFor(const Model& original, const auto& given, Device* device) {
  const Sources feeds = FeedsOf(given);
  VerifyOptions options{.budget = BudgetFor(original, !feeds.empty()), .device = device};
  for (const ValueSource* feed : feeds) {
    ABSL_ASSIGN_OR_RETURN(options.feeds.emplace_back(), ReadInputs(original, *feed));
    AllowFor(options.feeds.back(), options.budget);
  }
  if (const ProgressCallback& progress = given.progress) {
    options.progress = [&progress](int run, int64_t done, int64_t total) {
      progress({absl::StrCat("verifying, run ", run), done, total});
    };
  }
  return options;
}

}  // namespace onnxopt
