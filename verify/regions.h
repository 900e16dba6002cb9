// A region is the nodes of both models that compute two partners in different ways, back to the partners that
// both sides read. Cut out, it is a pair of small models that is cheap to try on many inputs.
#pragma once

#include "verify/pairing.h"
#include "verify/sizes.h"

namespace onnxopt {

struct Region {
  struct Side {
    // In an order in which they can run.
    std::vector<const Node*> nodes;
    // What they read, apart from constants.
    std::vector<const Value*> borders;
  };
  ValuePair root;
  Side first, second;
};

class RegionCutter {
 public:
  // `sizes` are those of the run that gave the fingerprints.
  RegionCutter(const Model& first, const Model& second, const Pairing& pairing,
               const Fingerprints& fingerprints, SizeChoice sizes);

  // With `context` more layers of nodes before it, which limit what its borders can hold. Null where it
  // would be too large.
  std::optional<Region> Find(const ValuePair& root, int context = 0) const;
  // Both models have the same inputs, whose sizes are expressions in the first model's symbols.
  absl::StatusOr<std::pair<Model, Model>> CutOut(const Region& region) const;

 private:
  class Growth;

  bool CanEvaluate(const Dim& dim) const { return Evaluate(dim, sizes_).has_value(); }
  bool HasKnownContents(const Value& value) const;
  absl::StatusOr<Type> BorderType(const Value& border) const;

  const Model &first_, &second_;
  const Pairing& pairing_;
  const Fingerprints& fingerprints_;
  SizeChoice sizes_;
  absl::flat_hash_map<const Node*, int> positions_;
  absl::flat_hash_set<const Value*> constant_values_;
};

}  // namespace onnxopt
