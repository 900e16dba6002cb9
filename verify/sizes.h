// Chooses dynamic sizes that meet the constraints which inference recorded.
#pragma once

#include <map>
#include <vector>

#include "graph/model.h"

namespace onnxopt {

// By symbol id.
using SizeChoice = std::map<int, int64_t>;

std::optional<int64_t> Evaluate(const Dim& dim, const SizeChoice& sizes);

// A symbol to choose, and the value from which its search starts.
struct Wish {
  Symbol symbol;
  int64_t size;
};

enum class Aim {
  // Sizes differ from each other where they can, broadcast sizes are equal, and windows have several
  // positions.
  kRevealing,
  // As close to the wishes as the constraints allow.
  kNearest,
};

// Constraints on other symbols are ignored. Where none of the choices meets the rest, the wishes come back.
SizeChoice ChooseSizes(const SizeFacts& facts, const std::vector<Wish>& wishes, Aim aim);

// The sizes of the model's inputs, once each. One that is ever a first axis starts from `batch`, the rest
// from `other`.
std::vector<Wish> InputWishes(const Model& model, int64_t batch, int64_t other);

// Each size at 1, or the least that works.
SizeChoice LeastSizes(const Model& model);
// Also 0 wherever every output still has elements, as with an empty cache.
SizeChoice LeastSizesWithZeros(const Model& model);
// Of two input sizes that only have to broadcast, one is 1. Empty where there are no such.
SizeChoice BroadcastingSizes(const Model& model);

}  // namespace onnxopt
