// Optimizes the graph of one seed, and looks for faults.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace onnxopt::random_graphs {

enum class Finding {
  kPassed,
  kUnrunnable,  // the original runs on none of the verifier's inputs, which proves nothing
  kPartial,
  // The rest are faults.
  kDiffers,
  kWrongType,  // a run contradicts what inference proved
  kStopped,    // the passes reached no fixed point
  kError,
  kCrash,
};
inline constexpr const char* kFindingNames[] = {"passed",     "unrunnable", "partial", "differs",
                                                "wrong type", "stopped",    "error",   "crash"};

struct Examination {
  Finding finding = Finding::kPassed;
  std::string detail;
  std::map<std::string, int64_t> rewrites;
};

// Where there is a folder, SEED.onnx and SEED.opt.onnx go into it.
Examination Examine(uint64_t seed, const std::filesystem::path& folder);

}  // namespace onnxopt::random_graphs
