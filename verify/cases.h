// A feed in a form that a search can vary: a seeded draw, and edits of its inputs.
#pragma once

#include "verify/inputs.h"

namespace onnxopt {

struct Edit {
  enum class Kind {
    kFill,        // every element becomes the amount
    kShift,       // it is added to every element
    kScale,       // every element is multiplied by it
    kFirst,       // the first element becomes the amount
    kLast,        // the last element does
    kCount,       // the elements count up from it, and start again from 0 at `period`
    kPadLeft,     // each row starts with that share of zeros, and has ones after them
    kPadRight,    // each row ends so
    kFillString,  // every element becomes `text`
  };
  const Value* input;
  Kind kind;
  double amount = 0;
  int64_t period = 0;
  std::string text;
};

struct Case {
  Draw draw;
  std::vector<Edit> edits;

  Case With(Edit edit) const {
    Case edited = *this;
    edited.edits.push_back(std::move(edit));
    return edited;
  }
};

// Numbers beyond an input's type stop at its limits. The work goes to the budget's account.
absl::StatusOr<Feed> MakeFeed(const Model& model, const Case& made, const Budget& budget);

// The case with these symbols at this size, and the other sizes as near to what they were as they can be.
// The work goes to the budget's account, and once that is spent the case comes back as it is.
Case Resized(const Model& model, Case made, const std::vector<int>& symbols, int64_t size,
             const Budget& budget);

// Whether edits by an amount apply to it. A large default is a weight, and is left alone.
bool IsEditable(const Value& input);

}  // namespace onnxopt
