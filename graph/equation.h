// Einsum equations, as numpy reads them. Inference, the lowering and the runtime all start from here.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/status.h"

namespace onnxopt {

// A letter, or one axis of the ellipsis. Those count from the right and sort before all letters.
using Label = char;
// One label for each axis of a tensor.
using Labels = std::string;

inline constexpr int kMaxEllipsisRank = 64;
constexpr Label EllipsisLabel(int from_right) { return static_cast<Label>(kMaxEllipsisRank - from_right); }
constexpr bool IsEllipsisLabel(Label label) { return label <= kMaxEllipsisRank; }

// One side of a comma: the letters, and where among them "..." stands.
struct Term {
  Labels letters;
  std::optional<int> ellipsis;
};

struct Equation {
  std::vector<Term> operands;
  Term output;  // filled in when it is implicit
};

// An equation whose ellipses have been replaced by labels.
struct LabelledEquation {
  std::vector<Labels> operands;
  Labels output;
};

// Ignores white space, and takes the arrow "→" for "->".
absl::StatusOr<Equation> ParseEquation(std::string_view text);
// Fails when the number of operands or a rank does not fit the equation.
absl::StatusOr<LabelledEquation> ExpandEllipses(const Equation& equation, std::span<const int> ranks);
// Both steps in one.
absl::StatusOr<LabelledEquation> ParseEquation(std::string_view text, std::span<const int> ranks);
// For people: the axes of the ellipsis become digits, with 0 for the last.
std::string Spell(std::string_view labels);

}  // namespace onnxopt
