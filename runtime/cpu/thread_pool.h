// Spreads independent work over the cores.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace onnxopt::runtime::cpu {

// The cores that this process may use.
int AvailableThreads();

// Starts its threads when work first needs them. For one caller at a time.
class ThreadPool {
 public:
  using Task = absl::FunctionRef<void(int64_t begin, int64_t end)>;

  // 0 stands for AvailableThreads().
  explicit ThreadPool(int threads) : threads_(threads) {}
  ~ThreadPool();

  // Calls `task` on ranges that cover [0, count). One item takes about `cost` simple steps.
  void For(int64_t count, int64_t cost, Task task);

 private:
  void Start();
  void Serve();
  void TakeRanges();

  int threads_;
  std::vector<std::thread> workers_;
  std::atomic<uint32_t> round_ = 0;
  std::atomic<bool> stopping_ = false;
  // Ranges that nobody has taken, and that are not done. Taking one makes the fields below safe to read.
  std::atomic<int> untaken_ = 0, unfinished_ = 0;
  const Task* task_ = nullptr;
  int64_t count_ = 0;
  int ranges_ = 0;
};

}  // namespace onnxopt::runtime::cpu
