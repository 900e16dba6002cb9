// Names for new values and nodes.
#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graph/graph.h"

namespace onnxopt {

// A name is never given out twice, also after its owner has gone: verification takes two values of one name,
// in the original and in the result, to be the same value.
class Names {
 public:
  explicit Names(const Graph& graph) {
    ForEachValue(graph, [&](const Value& value) { taken_.insert(value.name); });
    ForEachNode(graph, [&](const Node& node) { taken_.insert(node.name); });
  }

  // Such as "scores/MatMul" or "scores/MatMul_2", where `near` is "scores" or a name that was made from it.
  std::string Make(const std::string& near, std::string_view what) {
    const auto origin = origins_.find(near);
    const std::string base = origin == origins_.end() ? near : origin->second;
    const std::string stem = absl::StrCat(base, "/", what);
    std::string name = stem;
    for (int& count = counts_[stem]; !taken_.insert(name).second;)
      name = absl::StrCat(stem, "_", ++count + 1);
    origins_.emplace(name, base);
    return name;
  }

 private:
  absl::flat_hash_set<std::string> taken_;
  absl::flat_hash_map<std::string, int> counts_;
  absl::flat_hash_map<std::string, std::string> origins_;
};

}  // namespace onnxopt
