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
  // The same, but broadcast sizes are equal where they can be, as a mask's length and its sequence's are.
  kMatching,
};

// Symbols with the same name and the same wish get the same size, where the constraints allow that.
// Constraints on other symbols are ignored. Where none of the choices meets the rest, the wishes come back.
SizeChoice ChooseSizes(const SizeFacts& facts, const std::vector<Wish>& wishes, Aim aim);
// The same with less patience: it takes its work, in the units of a Budget, from `allowance`, and stops
// searching at 0.
SizeChoice ChooseSizes(const SizeFacts& facts, const std::vector<Wish>& wishes, Aim aim, double& allowance);

// The sizes of the model's inputs, once each. One whose name is ever on a first axis starts from `batch`,
// the rest from `other`.
std::vector<Wish> InputWishes(const Model& model, int64_t batch, int64_t other);

// The ids of those symbols, by name. One without a name stands alone.
std::vector<std::vector<int>> SameNamedSymbols(const Model& model);

// Each size at 1, or the least that works.
SizeChoice LeastSizes(const Model& model, Aim aim = Aim::kNearest);
// Also 0 wherever every output still has elements, as with an empty cache.
SizeChoice LeastSizesWithZeros(const Model& model, Aim aim);
// Of two input sizes that only have to broadcast, one is 1. Empty where there are no such.
SizeChoice BroadcastingSizes(const Model& model);
// Near `sizes`, but those with one name differ. Empty where none can.
SizeChoice SizesApart(const Model& model, const SizeChoice& sizes);

// The size of a symbol, which is 1 where none was chosen.
int64_t ChosenSize(const SizeChoice& sizes, int symbol);

}  // namespace onnxopt
