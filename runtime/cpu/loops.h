// Nested loops over up to three strided operands.
#pragma once

#include <algorithm>
#include <array>

#include "runtime/backend.h"

// Compiles a hot loop for AVX2 as well; the processor picks at load time. Clang cannot clone templates.
#if defined(__x86_64__) && defined(__linux__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define ONNXOPT_VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define ONNXOPT_VECTORIZED
#endif

namespace onnxopt::runtime::cpu {

// One for each operand, in elements.
using Offsets = std::array<int64_t, 3>;

template <typename T>
const T* FirstOf(const View& view) {
  return static_cast<const T*>(view.storage.get()) + view.offset;
}

inline const std::byte* FirstByteOf(const View& view) {
  return static_cast<const std::byte*>(view.storage.get()) + view.offset * ElementBytes(view.type);
}

// Visits a shape that is not empty in row-major order, with its axes merged wherever the strides allow.
class Loops {
 public:
  struct Axis {
    int64_t size = 1;
    Offsets step = {};
  };

  // Each operand's strides must be at least as many as the sizes.
  Loops(std::span<const int64_t> shape, std::initializer_list<std::span<const int64_t>> strides);

  int64_t count() const { return count_; }
  // The innermost axis: a row runs along it.
  const Axis& row() const { return row_; }
  // The others, innermost first.
  const std::vector<Axis>& outer() const { return outer_; }
  Offsets At(int64_t position) const;

  // Calls visit(offsets, position, length) for each row, or part of a row, in [begin, end).
  template <typename Visitor>
  void ForEachRow(int64_t begin, int64_t end, Visitor visit) const {
    std::array<int64_t, 64> index;  // every outer axis is longer than 1
    Offsets start = {};
    int64_t rest = begin == 0 ? 0 : begin / row_.size;
    int64_t column = begin - rest * row_.size;
    for (size_t i = 0; i < outer_.size(); ++i) {
      index[i] = rest % outer_[i].size;
      rest /= outer_[i].size;
      start = Advanced(start, outer_[i], index[i]);
    }
    while (begin < end) {
      const int64_t length = std::min(row_.size - column, end - begin);
      visit(Advanced(start, row_, column), begin, length);
      begin += length;
      column = 0;
      for (size_t i = 0; i < outer_.size(); ++i) {
        const bool carries = ++index[i] == outer_[i].size;
        start = Advanced(start, outer_[i], carries ? 1 - outer_[i].size : 1);
        if (!carries) break;
        index[i] = 0;
      }
    }
  }

  static Offsets Advanced(const Offsets& at, const Axis& axis, int64_t steps) {
    return {at[0] + steps * axis.step[0], at[1] + steps * axis.step[1], at[2] + steps * axis.step[2]};
  }

 private:
  Axis row_;
  std::vector<Axis> outer_;
  int64_t count_ = 1;
};

// Copies the positions [begin, end) of the first operand of `loops` to `out`, one after another.
void Fetch(const Loops& loops, const View& from, int64_t begin, int64_t end, void* out);

}  // namespace onnxopt::runtime::cpu
