// The time of one step, in nanoseconds, from the sizes of what it reads and writes.
#pragma once

#include <span>

#include "absl/container/inlined_vector.h"
#include "graph/tensor.h"
#include "target/rates.h"

namespace onnxopt {

// A shape in which each dynamic size has its typical value.
using Extents = absl::InlinedVector<double, 8>;
double CountOf(std::span<const double> extents);

struct StepTimes {
  // What any node takes that writes a new tensor of so many elements, apart from its work.
  double NewTensor(double elements) const;
  double Copy(double elements) const { return 2 * rates.streamed_element * elements; }

  double Transpose(const Extents& from, const Ints& perm) const;
  // One that a MatMul reads by strides.
  double FusedTranspose(const Extents& from, const Ints& perm, bool is_left) const;
  double Sum(const Extents& from, const Ints& axes) const;
  // The operands have two axes or more.
  double MatMul(const Extents& left, const Extents& right, const Extents& result,
                bool right_is_constant) const;
  // An element-wise operator that does so many operations for each element.
  double Elementwise(std::span<const Extents> operands, const Extents& result, double operations = 1) const;

  Rates rates;
};

}  // namespace onnxopt
