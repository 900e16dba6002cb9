// What kind of operator each of ONNX's own is. Passes, inference and the verifier ask here, and keep no
// lists.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace onnxopt {

enum Trait : uint32_t {
  // Each element of its one output depends only on the elements that broadcast to that place.
  kElementwise = 1 << 0,
  // It leaves the elements in their order.
  kReshapes = 1 << 1,
  // It copies, picks or fills elements, and computes none. A scatter that reduces is the exception.
  kMoves = 1 << 2,
  // It has `axes` and `keepdims`.
  kReduces = 1 << 3,
  // It is a matrix product or a convolution.
  kProduct = 1 << 4,
  // Its result is a sum whose order is open.
  kSums = 1 << 5,
  // It chooses an element or rounds correctly once, so every runtime gives the same bits.
  kRoundsOnce = 1 << 6,
  // It is a few steps of arithmetic, and so exact on round numbers.
  kArithmetic = 1 << 7,
  kCompares = 1 << 8,
  // Its output can jump at the least change of an input.
  kSteps = 1 << 9,
  // Runtimes match these with their neighbours to run in integers, so they stay exactly where they are.
  kQuantizes = 1 << 10,
  kRandom = 1 << 11,
  // It is a curve through 0, which may take -0 to -0.
  kKeepsNegativeZero = 1 << 12,
  // IEEE 754 or the specification says what it makes of NaN and infinity.
  kDefinedForNonFinite = 1 << 13,
};

// Whether it has one of these traits. An operator without a row has none.
bool HasTrait(const Operation& operation, uint32_t traits);
// The names of those that do, in alphabetical order.
std::vector<std::string_view> OperatorsWith(uint32_t traits);

}  // namespace onnxopt
