// How the interface's options become the verifier's.
#pragma once

#include "api/feeds.h"
#include "onnxopt/progress.h"
#include "verify/verify.h"

namespace onnxopt {

// Of OptimizeOptions or VerificationOptions: the files that hold its feeds.
template <typename Options>
std::vector<std::filesystem::path> FeedFilesOf(const Options& options) {
  std::vector<std::filesystem::path> files = {FileOf(options.feed)};
  for (const ValueSource& feed : options.feeds) files.push_back(FileOf(feed));
  return files;
}

// The same kinds of options, which must outlive the result.
template <typename Options>
absl::StatusOr<VerifyOptions> VerifyOptionsFor(const Model& original, const Options& given, Device* device) {
  VerifyOptions options{.budget = BudgetFor(original, given.feed || !given.feeds.empty()), .device = device};
  if (given.feed) {
    ABSL_ASSIGN_OR_RETURN(options.feeds.emplace_back(), ReadInputs(original, *given.feed));
  }
  for (const ValueSource& feed : given.feeds) {
    ABSL_ASSIGN_OR_RETURN(options.feeds.emplace_back(), ReadInputs(original, feed));
  }
  for (const Feed& feed : options.feeds) AllowFor(feed, options.budget);
  if (const ProgressCallback& progress = given.progress) {
    options.progress = [&progress](int run, int64_t done, int64_t total) {
      progress({absl::StrCat("verifying, run ", run), done, total});
    };
  }
  return options;
}

}  // namespace onnxopt
