// Which values of two models correspond, and where the graphs differ between those.
#pragma once

#include "absl/container/flat_hash_map.h"
#include "runtime/runtime.h"
#include "verify/dependencies.h"

namespace onnxopt {

// A few elements of each value of the main graphs, from one run of both models.
class Fingerprints {
 public:
  struct Print {
    DataType type;
    Ints shape;
    std::vector<double> samples;
  };

  void Note(const Node& node, std::span<const Datum> inputs, std::span<const Datum> outputs);
  // Null unless the value was a tensor.
  const Print* Find(const Value* value) const;

 private:
  absl::flat_hash_map<const Value*, Print> prints_;
};

struct ValuePair {
  const Value *first, *second;
};

struct Pairing {
  // From each value of the second model that has one to its partner in the first, and back.
  absl::flat_hash_map<const Value*, const Value*> partners;
  // The partners that are not computed by like nodes from partners. Without any, the models are the same.
  std::vector<ValuePair> changed;

  const Value* PartnerOf(const Value* value) const {
    const auto found = partners.find(value);
    return found == partners.end() ? nullptr : found->second;
  }
};

// Values are partners by their nodes, or else by their fingerprints, whatever their names. Outputs always
// are.
Pairing PairValues(const Model& first, const Model& second, const Fingerprints& fingerprints);

}  // namespace onnxopt
