#include "verify/budget.h"

#include <algorithm>

namespace onnxopt {
namespace {

constexpr double kSecond = 1e9;
constexpr double kLeastWork = 8 * kSecond, kWorkPerNode = 0.02 * kSecond;
// A small network uses each weight at many pixels, so the first bytes earn the most.
constexpr double kWorkPerFirstByte = kSecond / 1000, kFirstBytes = 240e3, kWorkPerByte = 200;
// The original's run, the other model's, and a float64 run that takes twice as long.
constexpr double kRunsInTrial = 4;

double WorkFor(double bytes) {
  return kWorkPerFirstByte * std::min(bytes, kFirstBytes) + kWorkPerByte * bytes;
}

}  // namespace

Budget BudgetFor(const Model& model, bool has_feed) {
  double weights = 0, largest = 0;
  ForEachValue(*model.graph, [&](const Value& value) {
    // A sparse weight can be far larger than its model.
    const auto bytes =
        static_cast<double>(value.weight && value.sparse.empty() ? value.weight->byte_size() : 0);
    weights += bytes;
    largest = std::max(largest, bytes);
  });
  double nodes = 0;
  ForEachNode(*model.graph, [&](const Node&) { ++nodes; });
  constexpr auto kMost = static_cast<double>(kUsualBudgetBytes);
  const double bytes = has_feed ? kMost : std::min((256 << 20) + 256 * weights, kMost);
  return {.work = kLeastWork + kWorkPerNode * nodes + WorkFor(weights),
          .bytes = static_cast<int64_t>(bytes + 4 * largest),
          .spent = std::make_shared<double>(0)};
}

void AllowFor(const Feed& feed, Budget& budget) {
  double bytes = 0;
  for (const auto& [name, datum] : feed) {
    for (const Tensor& tensor : datum.Tensors()) bytes += static_cast<double>(tensor.bytes().size());
  }
  budget.work += WorkFor(bytes);
}

void ChargeElements(const Budget& budget, std::span<const Tensor> tensors, double work_per_element) {
  if (!budget.spent) return;
  for (const Tensor& tensor : tensors) *budget.spent += work_per_element * static_cast<double>(tensor.size());
}

Budget ShareOf(const Budget& whole) {
  if (!whole.spent) return whole;
  return {std::max(whole.work - *whole.spent, 0.0) / kRunsInTrial, whole.bytes, whole.spent};
}

Budget Scaled(const Budget& trial, double work_factor, int64_t bytes_factor) {
  // A small share is no measure for the runs after it: one in float64 converts a whole table to read one row.
  const double work = std::max(work_factor * trial.work, trial.spent ? kLeastWork : 0);
  return {work, bytes_factor * trial.bytes, trial.spent};
}

Budget Renewed(const Budget& budget) {
  return {budget.work, budget.bytes, budget.spent ? std::make_shared<double>(0) : nullptr};
}

}  // namespace onnxopt
