// Matches a piece of graph against a pattern that is written like the graph itself:
//
//   if (const Match m = Find(node.output(), "Mul(x, Tanh(Softplus(x)))")) return patch.Op("Mish", {m["x"]});
//
//   x               any value. A name that stands twice means the same value.
//   Op(a, b)        the result of that operator. One that commutes matches in both orders. Inputs after the
//                   last one named are ignored, but an operator that commutes must have no more.
//   Less|Equal(...) the result of one of these operators.
//   Op!(...)        a result that nothing else reads.
//   t=Op(...)       gives a name to what follows.
//   0.5             a float constant of one element that holds this number, and does not raise the rank.
//   Scalar          such a constant with any number.
//   Constant        any constant.
//
// A pattern is parsed by the compiler, which refuses one that is malformed.
#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace onnxopt {

class Pattern {
 public:
  struct Term {
    std::string_view name, kind;  // `kind` is empty for any value
    bool is_private = false;
    int operand_count = 0;
    std::array<int, 3> operands = {};
  };

  consteval Pattern(const char* text) {  // NOLINT(google-explicit-constructor)
    std::string_view rest = text;
    Parse(rest);
    if (!rest.empty()) MalformedPattern();
  }

  // The whole pattern is term 0.
  const Term& term(int index) const { return terms_[index]; }

 private:
  // No constant expression may call this.
  static void MalformedPattern() {}

  static consteval bool Take(std::string_view& rest, std::string_view prefix) {
    if (!rest.starts_with(prefix)) return false;
    rest.remove_prefix(prefix.size());
    return true;
  }

  static consteval std::string_view TakeWord(std::string_view& rest) {
    const std::string_view word = rest.substr(0, rest.find_first_of("=!(), "));
    if (word.empty()) MalformedPattern();
    rest.remove_prefix(word.size());
    return word;
  }

  consteval int Parse(std::string_view& rest) {
    const int index = term_count_++;
    Term& term = terms_.at(index);
    term.kind = TakeWord(rest);
    if (term.kind[0] >= 'a' && term.kind[0] <= 'z') {
      term.name = term.kind;
      term.kind = Take(rest, "=") ? TakeWord(rest) : "";
    }
    term.is_private = Take(rest, "!");
    if (!Take(rest, "(")) return index;
    do term.operands.at(term.operand_count++) = Parse(rest);
    while (Take(rest, ", "));
    if (!Take(rest, ")")) MalformedPattern();
    return index;
  }

  std::array<Term, 20> terms_ = {};
  int term_count_ = 0;
};

// The values that a pattern's names stand for.
struct Match {
  explicit operator bool() const { return found; }
  // Null for a name that the pattern lacks.
  Value* operator[](std::string_view name) const;
  // The node of `name=Op(...)`, and the number of `name=Scalar`.
  const Node& node(std::string_view name) const { return *(*this)[name]->producer(); }
  double number(std::string_view name) const;

  bool found = false;
  std::vector<std::pair<std::string_view, Value*>> values;
};

// Every way in which the value matches. Takes null.
std::vector<Match> FindAll(Value* value, const Pattern& pattern);
// The first of them. It is false where there is none.
Match Find(Value* value, const Pattern& pattern);

}  // namespace onnxopt
