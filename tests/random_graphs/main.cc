// Examines a range of seeds in a child process, so that a crash or a hang costs one seed and names it.
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <array>
#include <cstring>

#include "absl/strings/str_format.h"
#include "passes/pass.h"
#include "tests/random_graphs/examine.h"
#include "tests/random_graphs/floors.h"

namespace onnxopt::random_graphs {
namespace {

constexpr int kCpuSecondsPerGraph = 20;

struct Options {
  uint64_t count = 1000, seed = 0;
  std::filesystem::path folder, floors;
  bool verbose = false;
};

// In memory that the child shares with its parent.
struct Tally {
  uint64_t seed;
  std::array<int64_t, std::size(kFindingNames)> findings;
  // How many graphs each pass has rewritten, in the order of AllPasses().
  std::array<int64_t, 256> rewritten;
};

void Record(const Examination& examination, const Options& options, Tally& tally) {
  const auto finding = static_cast<size_t>(examination.finding);
  if (examination.finding > (options.verbose ? Finding::kPassed : Finding::kPartial)) {
    absl::PrintF("seed %d: %s: %s\n", tally.seed, kFindingNames[finding], examination.detail);
    std::fflush(stdout);
  }
  ++tally.findings.at(finding);
  for (size_t i = 0; i < AllPasses().size(); ++i) {
    if (examination.rewrites.contains(std::string(AllPasses()[i].name))) ++tally.rewritten.at(i);
  }
  ++tally.seed;
}

[[noreturn]] void Work(const Options& options, Tally& tally) {
  while (tally.seed < options.seed + options.count) {
    const itimerval limit = {.it_value = {.tv_sec = kCpuSecondsPerGraph}};
    setitimer(ITIMER_PROF, &limit, nullptr);
    Record(Examine(tally.seed, options.folder), options, tally);
  }
  _exit(0);
}

// The exit status.
int Summarize(const Options& options, const Tally& tally) {
  Rates rates;
  for (size_t i = 0; i < AllPasses().size(); ++i) {
    const Pass& pass = AllPasses()[i];
    // A pass that only prepares need not rewrite anything.
    if (!pass.rule && !pass.sweep) continue;
    absl::PrintF("%9d graphs rewritten by %s\n", tally.rewritten[i], pass.name);
    rates[std::string(pass.name)] =
        1000 * static_cast<double>(tally.rewritten[i]) / static_cast<double>(options.count);
  }
  const absl::Status floors = options.floors.empty() ? absl::OkStatus() : CheckFloors(rates, options.floors);
  if (!floors.ok()) absl::PrintF("%s\n", floors.message());
  bool failed = !floors.ok() || tally.findings[static_cast<size_t>(Finding::kPassed)] == 0;
  for (size_t i = 0; i < tally.findings.size(); ++i) {
    absl::PrintF("%s%d %s", i > 0 ? ", " : "", tally.findings[i], kFindingNames[i]);
    failed = failed || (static_cast<Finding>(i) > Finding::kPartial && tally.findings[i] > 0);
  }
  absl::PrintF("\n");
  return failed ? 1 : 0;
}

int Supervise(const Options& options) {
  std::error_code ignored;  // the first write reports it
  if (!options.folder.empty()) std::filesystem::create_directories(options.folder, ignored);
  void* memory = mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return std::perror("mmap"), 2;
  Tally& tally = *new (memory) Tally{.seed = options.seed};
  while (tally.seed < options.seed + options.count) {
    const pid_t child = fork();
    if (child == 0) Work(options, tally);
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) return std::perror("fork"), 2;
    if (status == 0) continue;
    const char* cause = !WIFSIGNALED(status)          ? "it exits"
                        : WTERMSIG(status) == SIGPROF ? "it hangs"
                                                      : strsignal(WTERMSIG(status));
    Record({Finding::kCrash, cause}, options, tally);
  }
  return Summarize(options, tally);
}

}  // namespace
}  // namespace onnxopt::random_graphs

int main(int argc, char** argv) {
  onnxopt::random_graphs::Options options;
  CLI::App app("Optimizes random graphs, and compares each result with its original");
  app.add_option("--count", options.count, "How many graphs")->check(CLI::PositiveNumber);
  app.add_option("--seed", options.seed, "The first graph's seed; the others follow it");
  app.add_option("--save", options.folder, "A folder for each SEED.onnx and SEED.opt.onnx");
  app.add_flag("--verbose", options.verbose, "Also list the graphs that could not be compared in full");
  app.add_option("--floors", options.floors, "Fail if a pass fires less often than this file demands");
  CLI11_PARSE(app, argc, argv);
  return onnxopt::random_graphs::Supervise(options);
}
