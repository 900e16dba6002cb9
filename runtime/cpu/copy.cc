// The primitives that move elements without looking at them.
#include "runtime/cpu/cpu_backend.h"
#include "runtime/cpu/loops.h"

namespace onnxopt::runtime::cpu {
namespace {

// Calls `visit` with a null pointer to a type that can carry these elements.
template <typename Visitor>
void WithCarrier(DataType type, Visitor visit) {
  if (type == DataType::kString) return visit(static_cast<std::string*>(nullptr));
  switch (ElementBytes(type)) {
    case 1:
      return visit(static_cast<uint8_t*>(nullptr));
    case 2:
      return visit(static_cast<uint16_t*>(nullptr));
    case 4:
      return visit(static_cast<uint32_t*>(nullptr));
    case 8:
      return visit(static_cast<uint64_t*>(nullptr));
    default:
      return visit(static_cast<std::array<uint64_t, 2>*>(nullptr));
  }
}

template <typename T>
void CopyRow(const T* from, int64_t from_step, T* to, int64_t to_step, int64_t length) {
  if (to_step == 1 && from_step == 1) {
    std::copy_n(from, length, to);
  } else if (to_step == 1 && from_step == 0) {
    std::fill_n(to, length, T(*from));
  } else {
    for (int64_t i = 0; i < length; ++i) to[i * to_step] = from[i * from_step];
  }
}

// A transposition, in tiles that stay in the cache. `down` is the axis along which the source is dense.
template <typename T>
void CopyInTiles(const Loops& loops, const Loops::Axis& down, const T* from, T* to, ThreadPool& pool) {
  constexpr int64_t kTile = 32;
  const Loops::Axis& across = loops.row();
  Ints shape, from_strides, to_strides;
  for (const Loops::Axis& axis : loops.outer()) {
    if (&axis == &down) continue;
    shape.insert(shape.begin(), axis.size);
    from_strides.insert(from_strides.begin(), axis.step[0]);
    to_strides.insert(to_strides.begin(), axis.step[1]);
  }
  const Loops planes(shape, {from_strides, to_strides});
  const int64_t bands = (down.size + kTile - 1) / kTile;
  pool.For(planes.count() * bands, kTile * across.size * 4, [&](int64_t begin, int64_t end) {
    for (int64_t band = begin; band < end; ++band) {
      const Offsets plane = planes.At(band / bands);
      const int64_t top = band % bands * kTile, bottom = std::min(top + kTile, down.size);
      for (int64_t left = 0; left < across.size; left += kTile) {
        for (int64_t row = top; row < bottom; ++row) {
          const Offsets at = Loops::Advanced(Loops::Advanced(plane, down, row), across, left);
          CopyRow(from + at[0], across.step[0], to + at[1], across.step[1],
                  std::min(kTile, across.size - left));
        }
      }
    }
  });
}

}  // namespace

void Fetch(const Loops& loops, const View& from, int64_t begin, int64_t end, void* out) {
  WithCarrier(from.type, [&]<typename T>(T*) {
    loops.ForEachRow(begin, end, [&](const Offsets& at, int64_t position, int64_t length) {
      CopyRow(FirstOf<T>(from) + at[0], loops.row().step[0], static_cast<T*>(out) + (position - begin), 1,
              length);
    });
  });
}

absl::Status CpuBackend::Copy(const View& from, void* out, std::span<const int64_t> out_strides) {
  const Loops loops(from.shape, {from.strides, out_strides});
  const Offsets step = loops.row().step;
  const auto down = std::ranges::find_if(loops.outer(), [](const auto& axis) { return axis.step[0] == 1; });
  WithCarrier(from.type, [&]<typename T>(T*) {
    const T* source = FirstOf<T>(from);
    T* target = static_cast<T*>(out);
    if (step[0] >= 16 && down != loops.outer().end() && loops.count() > 4096) {
      return CopyInTiles(loops, *down, source, target, pool_);
    }
    pool_.For(loops.count(), 1, [&](int64_t begin, int64_t end) {
      loops.ForEachRow(begin, end, [=](const Offsets& at, int64_t, int64_t length) {
        CopyRow(source + at[0], step[0], target + at[1], step[1], length);
      });
    });
  });
  return absl::OkStatus();
}

absl::Status CpuBackend::Select(const View& condition, const View& a, const View& b, void* out) {
  const Loops loops(a.shape, {condition.strides, a.strides, b.strides});
  const Offsets step = loops.row().step;
  WithCarrier(a.type, [&]<typename T>(T*) {
    pool_.For(loops.count(), 4, [&](int64_t begin, int64_t end) {
      loops.ForEachRow(begin, end, [&](const Offsets& at, int64_t position, int64_t length) {
        const uint8_t* chosen = FirstOf<uint8_t>(condition) + at[0];
        const T *first = FirstOf<T>(a) + at[1], *second = FirstOf<T>(b) + at[2];
        T* to = static_cast<T*>(out) + position;
        for (int64_t i = 0; i < length; ++i) {
          to[i] = *(chosen[i * step[0]] ? first + i * step[1] : second + i * step[2]);
        }
      });
    });
  });
  return absl::OkStatus();
}

absl::Status CpuBackend::Gather(const View& data, const View& rows, void* out) {
  const int64_t height = data.shape[1], width = data.shape[2], count = ElementCount(rows.shape);
  WithCarrier(data.type, [&]<typename T>(T*) {
    pool_.For(data.shape[0] * count, width + 4, [&](int64_t begin, int64_t end) {
      const T* plane = FirstOf<T>(data) + begin / count * height * width;
      for (int64_t i = begin, j = begin % count; i < end; ++i) {
        const T* row = plane + FirstOf<int64_t>(rows)[j] * width;
        if (width == 1) {
          static_cast<T*>(out)[i] = *row;
        } else {
          std::copy_n(row, width, static_cast<T*>(out) + i * width);
        }
        if (++j == count) j = 0, plane += height * width;
      }
    });
  });
  return absl::OkStatus();
}

}  // namespace onnxopt::runtime::cpu
