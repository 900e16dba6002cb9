// The element-wise primitives. They work in blocks that stay in the cache: a block is fetched, widened,
// computed and narrowed, so that each function is compiled for four types and no strides.
#include "runtime/cpu/convert.h"
#include "runtime/cpu/cpu_backend.h"
#include "runtime/cpu/loops.h"
#include "runtime/cpu/map_kernels.h"

namespace onnxopt::runtime::cpu {
namespace {

constexpr int64_t kBlock = 1024;
struct alignas(64) Block {
  std::byte bytes[kBlock * 8];
};

// Gives blocks of a view as dense runs of its wide type.
class BlockReader {
 public:
  BlockReader(const View& view, const Loops& loops)
      : view_(view), loops_(loops), first_(FirstByteOf(view)), width_(ElementBytes(view.type)) {}

  // Valid until the next call, whose `length` must not be greater.
  const void* Read(int64_t begin, int64_t length) {
    const Loops::Axis& row = loops_.row();
    const bool in_one_row = begin % row.size + length <= row.size;
    const std::byte* raw = first_ + (in_one_row ? loops_.At(begin)[0] * width_ : 0);
    const bool repeats = in_one_row && row.step[0] == 0;
    if (!repeats || raw != repeated_) {
      repeated_ = repeats ? raw : nullptr;
      if (!in_one_row || (row.step[0] != 1 && length > 1)) {
        Fetch(loops_, view_, begin, begin + length, &fetched_);
        raw = fetched_.bytes;
      }
      if (!is_wide_) Widen(view_.type, raw, &widened_, length);
      block_ = is_wide_ ? raw : widened_.bytes;
    }
    return block_;
  }

 private:
  const View& view_;
  const Loops& loops_;
  const std::byte* first_;
  const int64_t width_;
  const bool is_wide_ = WideTypeOf(view_.type) == view_.type;
  const std::byte* repeated_ = nullptr;  // the one element that fills the block, if one does
  const std::byte* block_ = nullptr;
  Block fetched_, widened_;
};

absl::Status Lacks(DataType type) { return Unsupported("cannot compute this on ", NameOf(type)); }

// Relative to an addition.
int64_t CostOf(MapOp op) { return op < MapOp::kAbs || op == MapOp::kPow ? 8 : 1; }

}  // namespace

absl::Status CpuBackend::Convert(const View& from, DataType to, void* out) {
  const DataType wide = WideTypeOf(from.type);
  if (wide == DataType::kUndefined || WideTypeOf(to) == DataType::kUndefined) {
    return Unsupported("cannot convert ", NameOf(from.type), " to ", NameOf(to));
  }
  const Loops loops(from.shape, {from.strides});
  const Conversion shortcut = loops.row().step[0] == 1 ? FindShortcut(from.type, to) : nullptr;
  pool_.For(loops.count(), 2, [&](int64_t begin, int64_t end) {
    if (shortcut) {
      return loops.ForEachRow(begin, end, [&](const Offsets& at, int64_t position, int64_t length) {
        shortcut(FirstByteOf(from) + at[0] * ElementBytes(from.type),
                 static_cast<std::byte*>(out) + position * ElementBytes(to), length);
      });
    }
    BlockReader reader(from, loops);
    for (; begin < end; begin += kBlock) {
      const int64_t length = std::min(kBlock, end - begin);
      Narrow(wide, reader.Read(begin, length), to, static_cast<std::byte*>(out) + begin * ElementBytes(to),
             length);
    }
  });
  return absl::OkStatus();
}

absl::Status CpuBackend::Map(MapOp op, const View& a, const View* b, void* out) {
  const DataType wide = WideTypeOf(a.type);
  const MapKernel kernel = FindMapKernel(op, wide);
  if (!kernel) return Lacks(a.type);
  const bool narrows = wide != a.type && !IsComparison(op);
  const int64_t width = IsComparison(op) ? 1 : ElementBytes(a.type);
  const View& second = b ? *b : a;
  const Loops a_loops(a.shape, {a.strides}), b_loops(a.shape, {second.strides});
  std::atomic<bool> failed = false;
  pool_.For(a_loops.count(), CostOf(op), [&](int64_t begin, int64_t end) {
    BlockReader a_reader(a, a_loops), b_reader(second, b_loops);
    Block result;
    for (; begin < end; begin += kBlock) {
      const int64_t length = std::min(kBlock, end - begin);
      void* to = static_cast<std::byte*>(out) + begin * width;
      const void* y = b ? b_reader.Read(begin, length) : nullptr;
      if (!kernel(a_reader.Read(begin, length), y, narrows ? &result : to, length)) {
        failed = true;
        return;
      }
      if (narrows) Narrow(wide, &result, a.type, to, length);
    }
  });
  return failed ? Invalid("integer division by zero") : absl::OkStatus();
}

absl::Status CpuBackend::Scatter(const View& updates, const View& rows, std::optional<MapOp> op, void* out) {
  const DataType type = updates.type, wide = WideTypeOf(type);
  const MapKernel kernel = op ? FindMapKernel(*op, wide) : nullptr;
  if (op && !kernel) return Lacks(type);
  const int64_t count = updates.shape[0], columns = updates.shape[1], width = ElementBytes(type);
  // Rows may repeat, so only the columns are independent.
  constexpr int64_t kBand = 128;
  pool_.For((columns + kBand - 1) / kBand, count * kBand, [&](int64_t begin, int64_t end) {
    Block old_values, new_values, result;
    for (int64_t left = begin * kBand, right = std::min(end * kBand, columns); left < right; left += kBlock) {
      const int64_t length = std::min(kBlock, right - left);
      for (int64_t j = 0; j < count; ++j) {
        const std::byte* from = FirstByteOf(updates) + (j * columns + left) * width;
        std::byte* to = static_cast<std::byte*>(out) + (FirstOf<int64_t>(rows)[j] * columns + left) * width;
        if (kernel) {
          Widen(type, to, &old_values, length);
          Widen(type, from, &new_values, length);
          kernel(&old_values, &new_values, &result, length);
          Narrow(wide, &result, type, to, length);
        } else if (type == DataType::kString) {
          std::copy_n(reinterpret_cast<const std::string*>(from), length, reinterpret_cast<std::string*>(to));
        } else {
          std::copy_n(from, length * width, to);
        }
      }
    }
  });
  return absl::OkStatus();
}

}  // namespace onnxopt::runtime::cpu
