// Makes inputs that a model can run on.
#pragma once

#include "runtime/runtime.h"
#include "verify/random.h"
#include "verify/sizes.h"

namespace onnxopt {

enum class Style {
  kTypical,   // normal floats; integers by what the graph does with them
  kPositive,  // floats in (0, 1), for roots, logarithms and scales; no 0 among the integers
  kNegative,  // floats mostly below 0; integers mostly 0
  kLarge,     // floats around 10, and larger integers
  kOnes,      // every integer is 1, and floats as in kPositive
};

// The same draw gives the same inputs. Odd draws flip single truth values, override defaults and pad masks
// on the left.
struct Draw {
  SizeChoice sizes;
  Style style = Style::kTypical;
  int number = 0;
};

// The model's types must be inferred. Fails before it allocates more than `max_bytes`.
absl::StatusOr<Feed> MakeFeed(const Model& model, const Draw& draw, int64_t max_bytes);

// Elements that suit the nodes which read `value`.
absl::StatusOr<Tensor> MakeTensor(const Value& value, DataType type, Ints shape, const Draw& draw,
                                  Random& random);

// The sizes that a feed gives the model's inputs.
SizeChoice SizesOf(const Model& model, const Feed& feed);
// "batch=2, seq=5", with a name as often as it has different sizes. Empty for a static model.
std::string DescribeSizes(const Model& model, const Feed& feed);

}  // namespace onnxopt
