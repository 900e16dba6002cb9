// Runs each target on its seeds, and on every input that has once broken it.
#include <filesystem>

#include "graph/io/files/mapped_file.h"
#include "tests/fuzz/targets.h"
#include "tests/support/testing.h"

namespace onnxopt::fuzz {
namespace {

void Replay(const std::string& name, absl::Status (*target)(std::string_view)) {
  int count = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(ONNXOPT_FUZZ_INPUTS "/" + name)) {
    const absl::Status status = target(Must(io::MapFile(entry.path())).view);
    EXPECT_TRUE(status.ok()) << entry.path() << ": " << status;
    ++count;
  }
  EXPECT_GT(count, 0);
}

TEST(Replay, Equations) { Replay("equation", TryEquation); }
TEST(Replay, Feeds) { Replay("feed", TryFeed); }
TEST(Replay, Flags) { Replay("flags", TryFlags); }
TEST(Replay, Models) { Replay("model", TryModel); }

}  // namespace
}  // namespace onnxopt::fuzz
