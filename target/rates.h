// The coefficients of the time estimate: nanoseconds for each unit of work, on one core.
#pragma once

namespace onnxopt {

struct Rates {
  double node;
  double streamed_element;  // read or written in order
  double spilled_element;   // extra, for the part of a new tensor that passes the cache's size
  double far_read_element;  // extra, for reading that part of a tensor
  double output_element;    // of a graph output that a Reshape has to copy

  // Transposes
  double copied_run;             // elements that move as one, because the innermost axis stays
  double strided_run;            // the same, where just one axis moves toward the front
  double swapped_element;        // the innermost axis moves, on the fast path
  double swapped_row;            // of the shorter side of what is swapped
  double far_element;            // extra, where what is swapped passes the cache's size
  double scattered_element;      // the innermost axis moves, on the general path
  double far_scattered_element;  // extra, where the tensor passes the cache's size

  // MatMul
  double multiply_add;
  double product_call;         // one matrix of a batch
  double packed_element;       // of the right matrix, which the kernel first copies into panels
  double turned_left_element;  // extra, for an operand that is read transposed
  double turned_right_element;
  double vector_element;  // of the matrix in a product with a vector

  // Mul and ReduceSum
  double multiplied_element;
  double broadcast_run;  // elements that one call handles
  double summed_element;
  double scattered_summand;  // instead, where kept axes stand between the summed ones
  double summed_run;

  // Not fitted. Not every runtime fuses a Transpose into MatMul, so this share of its full cost stays.
  double unfused_share;
  // Most do where it only swaps the last two axes.
  double unfused_swap_share;
};

}  // namespace onnxopt
