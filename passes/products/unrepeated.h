// Looks through the Reshapes and Transposes before a value to the Expand or Tile that repeats its elements.
#pragma once

#include <optional>
#include <vector>

#include "graph/builder.h"

namespace onnxopt {

struct Unrepeated {
  struct Axis {
    Dim size;  // without the repeats
    // Where the axis is stretched from size 1, its place in the second input of `repeat`.
    std::optional<int> stretched_by;
    // Otherwise, how many times in a row each position stands, as the heads of grouped attention do.
    int64_t run = 1;

    bool is_repeated() const { return stretched_by || run > 1; }
  };

  const Node* repeat;
  // The value without its repeats. It has the same rank.
  Value* value;
  std::vector<Axis> axes;
};

// Null where nothing is repeated for certain, or a Reshape mixes the repeats with other axes.
std::optional<Unrepeated> UnrepeatedOf(Builder& builder, const Value* value);

// Stretches x as `repeat` does. For each of x's last axes, `places` says where `repeat` has its size.
Value* StretchAgain(Builder& builder, const Node& repeat, Value* x,
                    const std::vector<std::optional<int>>& places);

}  // namespace onnxopt
