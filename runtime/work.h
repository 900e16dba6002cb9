// About how many nanoseconds each primitive takes on one core of the CPU. The estimates read no clock, so a
// budget stops a run at the same place on every machine. bench/work_estimates compares them with the time
// taken.
#pragma once

#include "runtime/backend.h"

namespace onnxopt::runtime::work {

// The arguments are those of Backend.
double Allocate(DataType type, std::span<const int64_t> shape);
double Copy(const View& from, std::span<const int64_t> out_strides);
double Convert(const View& from, DataType to);
double Map(MapOp op, const View& a, const View* b);
double Select(const View& condition, const View& a, const View& b);
// Reduce, whose operand stands for both, and Contract.
double Fold(const View& a, const View& b, int kept);
double Accumulate(const View& x);
double MatMul(const View& a, const View& b);
double Gather(const View& data, const View& rows);
double Scatter(const View& updates, bool combines);
double NonZero(const View& flags, int64_t count);

// Copying a string takes this, and a nanosecond for each character.
inline constexpr double kPerString = 20;
// Of a sample of the view's strings, which are always on the host.
int64_t MeanStringLength(const View& view);

}  // namespace onnxopt::runtime::work
