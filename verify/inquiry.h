// Two models that are being compared, and what the trials so far have shown.
#pragma once

#include "verify/trial.h"

namespace onnxopt {

struct Inquiry {
  const Model &first, &second;
  // For all trials together.
  Budget budget;
  Device* device = nullptr;
  Verdict& verdict;
  Coverage coverage;
  absl::Status device_failure;

  // Whether more trials are of no use.
  bool Done() const { return verdict.status == Verdict::Status::kFailed || !device_failure.ok(); }

  absl::Status Try(const Feed& feed, Origin origin, const Budget& within, NodeListener after_node = {}) {
    if (!device_failure.ok()) return device_failure;
    const absl::Status status =
        RunTrial(first, second, feed, {within, device, origin, std::move(after_node)}, verdict, coverage);
    if (device && absl::IsUnavailable(status)) device_failure = status;
    return status;
  }
};

}  // namespace onnxopt
