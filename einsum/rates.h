// The cost model's coefficients: nanoseconds for each unit of work, on one core of a CPU runtime.
// bench/fit_rates.py fits them; docs/einsum.md has the method.
#pragma once

namespace onnxopt::einsum {

struct Rates {
  double node = 500;
  double streamed_element = 0.06;  // read or written in order
  double spilled_element = 0.05;   // extra, for the part of a new tensor that passes the cache's size
  // Transposes
  double copied_run = 6;          // elements that move as one, because the innermost axis stays
  double swapped_element = 0.15;  // the innermost axis moves, on the fast path
  double swapped_row = 0.5;       // of the shorter side of what is swapped
  double far_element = 0.3;       // extra, where what is swapped passes the cache's size
  double scattered_element = 3;   // the innermost axis moves, on the general path
  // MatMul
  double multiply_add = 0.011;
  double product_call = 50;      // one matrix of a batch
  double packed_element = 0.1;   // of the right matrix, which the kernel first copies into panels
  double turned_element = 0.05;  // extra, for an operand that is read transposed
  double vector_element = 0.08;  // of the matrix in a product with a vector
  // Mul and ReduceSum
  double broadcast_run = 14;  // elements that one call handles
  double summed_element = 0.09;
  double summed_run = 3;
};

}  // namespace onnxopt::einsum
