// A model's symbols, and what its operators demand of them.
#pragma once

#include <set>
#include <string>
#include <utility>

#include "graph/dim.h"

namespace onnxopt {

// What an operator expects of its sizes. Those in SizeFacts guide the choice of sizes to verify at; rewrites
// rely only on what KnownSizes has drawn from them.
struct Constraint {
  enum class Kind {
    kEqual,
    kBroadcasts,  // equal, or one of the two is 1
    kAtMost,
    kWindow,  // `b` counts the positions of a sliding window, so a <= b, and more positions test more
  };
  Kind kind;
  Dim a, b;
  // Met only inside a subgraph, which may never run.
  bool conditional = false;

  auto operator<=>(const Constraint&) const = default;
};

class SizeFacts {
 public:
  Dim NewSymbol(Symbol::Kind kind = Symbol::Kind::kSize, std::string name = "") {
    return Dim(Symbol{next_id_++, kind, std::move(name)});
  }
  void Record(Constraint constraint) { constraints_.insert(std::move(constraint)); }
  const std::set<Constraint>& constraints() const { return constraints_; }
  std::set<Constraint> TakeConstraints() { return std::exchange(constraints_, {}); }

  // Whether input axes that carry one name are equal. Set it before inference.
  bool trust_names = false;

 private:
  int next_id_ = 0;
  std::set<Constraint> constraints_;
};

}  // namespace onnxopt
