// The pipeline with verification around it: the result is compared with the original, and a difference is
// traced to the rewrite that made it.
#pragma once

#include <optional>

#include "passes/pipeline/pipeline.h"
#include "verify/verify.h"

namespace onnxopt {

enum class Checking {
  kOff,
  kWhole,  // and each rewrite instead, where the whole cannot run
  kEach,   // each rewrite as well
};

struct VerifiedResult {
  Model model;
  PipelineResult pipeline;
  // Null where checking is off.
  std::optional<Verdict> verdict;
  // Of a failure: the pass that made it, where that could be told.
  std::string faulty_pass;
};

// The original's types must be inferred.
absl::StatusOr<VerifiedResult> RunVerifiedPipeline(const Model& original, PipelineOptions options,
                                                   Checking checking,
                                                   const VerifyOptions& verify_options = {});

}  // namespace onnxopt
