// The cost model's coefficients: nanoseconds for each unit of work, on one core of a CPU runtime.
// bench/fit_rates.py fits them; docs/benchmarks.md has the method.
#pragma once

namespace onnxopt::einsum {

struct Rates {
  double node = 140;
  double streamed_element = 0.0281;      // read or written in order
  double spilled_element = 0.0813;       // extra, for the part of a new tensor that passes the cache's size
  double output_element = 0.0571;        // of a graph output that a Reshape has to copy
                                         // Transposes
  double copied_run = 3.43;              // elements that move as one, because the innermost axis stays
  double swapped_element = 0.131;        // the innermost axis moves, on the fast path
  double swapped_row = 0.199;            // of the shorter side of what is swapped
  double far_element = 0.0616;           // extra, where what is swapped passes the cache's size
  double scattered_element = 0.802;      // the innermost axis moves, on the general path
  double far_scattered_element = 0.186;  // extra, where the tensor passes the cache's size
                                         // MatMul

  double multiply_add = 0.00879;
  double product_call = 23.1;          // one matrix of a batch
  double packed_element = 0.08;        // of the right matrix, which the kernel first copies into panels
  double turned_left_element = 0.108;  // extra, for an operand that is read transposed
  double turned_right_element = 0.000206;
  double vector_element = 0.057;  // of the matrix in a product with a vector
  // Mul and ReduceSum
  double broadcast_run = 9.73;  // elements that one call handles
  double summed_element = 0.145;
  double summed_run = 1.52;

  // Not fitted. Not every runtime fuses a Transpose into MatMul, so this share of its full cost stays.
  double unfused_share = 0.4;
};

}  // namespace onnxopt::einsum
