// What the operators force on the input sizes: those that cannot be 0, and those that equal something
// plainer. It holds in every run that succeeds, so it may be used anywhere, also before the operator that
// forces it.
#pragma once

#include <memory>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "graph/size_facts.h"

namespace onnxopt {

class KnownSizes {
 public:
  // A branch also knows what the graph around it does.
  void SetOuter(std::shared_ptr<const KnownSizes> outer) { outer_ = std::move(outer); }
  // A run fails unless all of `demands` hold. False where nothing new follows from them.
  bool Learn(const std::set<Constraint>& demands);

  Dim Simplify(const Dim& dim) const { return Simplify(dim, /*functions_too=*/true, 0); }
  // Leaves the functions, so that a demand on one of them still says what it did.
  Dim ReplaceSymbols(const Dim& dim) const { return Simplify(dim, /*functions_too=*/false, 0); }

 private:
  Dim Simplify(const Dim& dim, bool functions_too, int depth) const;
  const Dim* Find(const Dim& part) const;
  bool LearnNonzero(const Constraint& demand);
  bool LearnEquality(const Constraint& demand);
  bool Equate(const Dim& a, const Dim& b);

  std::shared_ptr<const KnownSizes> outer_;
  // From a symbol or a function to its equal. One that cannot be 0 leads to itself, with that bound.
  absl::flat_hash_map<Dim, Dim> equals_;
};

}  // namespace onnxopt
