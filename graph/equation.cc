#include "graph/equation.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace onnxopt {
namespace {

absl::StatusOr<Term> ParseTerm(std::string_view text) {
  Term term;
  for (size_t i = 0; i < text.size(); ++i) {
    if (absl::ascii_isalpha(text[i])) {
      term.letters += text[i];
    } else if (text[i] != '.') {
      return Invalid("'", absl::CHexEscape(text.substr(i, 1)),
                     "' is not a label; labels are the letters a-z and A-Z");
    } else if (text.substr(i, 3) != "...") {
      return Invalid("the dots in '", text, "' are not an ellipsis of three");
    } else if (term.ellipsis) {
      return Invalid("'", text, "' has two ellipses");
    } else {
      term.ellipsis = term.letters.size();
      i += 2;
    }
  }
  return term;
}

Labels WithEllipsis(const Term& term, int ellipsis_rank) {
  Labels labels = term.letters;
  for (int i = 0; i < ellipsis_rank; ++i) labels.insert(labels.begin() + *term.ellipsis, EllipsisLabel(i));
  return labels;
}

}  // namespace

absl::StatusOr<Equation> ParseEquation(std::string_view text) {
  std::string plain = absl::StrReplaceAll(text, {{"→", "->"}, {"…", "..."}});
  std::erase_if(plain, absl::ascii_isspace);
  const std::vector<std::string_view> sides = absl::StrSplit(plain, "->");
  if (sides.size() > 2) return Invalid("the equation has two arrows");

  Equation equation;
  std::map<Label, int> occurrences;
  for (std::string_view term_text : absl::StrSplit(sides[0], ',')) {
    ABSL_ASSIGN_OR_RETURN(Term term, ParseTerm(term_text));
    for (Label label : term.letters) ++occurrences[label];
    equation.operands.push_back(std::move(term));
  }
  if (sides.size() == 1) {
    equation.output.ellipsis = 0;
    for (const auto& [label, count] : occurrences) {
      if (count == 1) equation.output.letters += label;
    }
    return equation;
  }
  ABSL_ASSIGN_OR_RETURN(equation.output, ParseTerm(sides[1]));
  for (Label label : equation.output.letters) {
    const std::string spelled(1, label);
    if (!occurrences.contains(label)) return Invalid("output label '", spelled, "' is in no operand");
    if (std::ranges::count(equation.output.letters, label) > 1)
      return Invalid("output label '", spelled, "' is repeated");
  }
  return equation;
}

absl::StatusOr<LabelledEquation> ExpandEllipses(const Equation& equation, std::span<const int> ranks) {
  if (ranks.size() != equation.operands.size()) {
    return Invalid("the equation has ", equation.operands.size(), " terms for ", ranks.size(), " operands");
  }
  LabelledEquation labelled;
  int widest = 0;
  for (size_t i = 0; i < ranks.size(); ++i) {
    const Term& term = equation.operands[i];
    const int spare = ranks[i] - static_cast<int>(term.letters.size());
    if (spare < 0 || (spare > 0 && !term.ellipsis)) {
      return Invalid("operand ", i, " has rank ", ranks[i], ", but its term has ", term.letters.size(),
                     " labels");
    }
    if (spare > kMaxEllipsisRank) return Invalid("an ellipsis covers more than ", kMaxEllipsisRank, " axes");
    widest = std::max(widest, spare);
    labelled.operands.push_back(WithEllipsis(term, spare));
  }
  // numpy refuses an output that lacks the ellipsis. PyTorch sums those axes, and exports such equations.
  labelled.output = WithEllipsis(equation.output, equation.output.ellipsis ? widest : 0);
  return labelled;
}

absl::StatusOr<LabelledEquation> ParseEquation(std::string_view text, std::span<const int> ranks) {
  ABSL_ASSIGN_OR_RETURN(const Equation equation, ParseEquation(text));
  return ExpandEllipses(equation, ranks);
}

std::string Spell(std::string_view labels) {
  std::string text;
  for (Label label : labels) {
    const int from_right = kMaxEllipsisRank - label;
    if (!IsEllipsisLabel(label)) {
      text += label;
    } else {
      absl::StrAppend(&text, from_right > 9 ? "{" : "", from_right, from_right > 9 ? "}" : "");
    }
  }
  return text;
}

}  // namespace onnxopt
