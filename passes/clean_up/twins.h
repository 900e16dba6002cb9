// Finds an earlier item that is equal to a new one. A subgraph sees the items of its outer graphs, but not
// those of its siblings.
#pragma once

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace onnxopt {

template <typename Item>
class Twins {
 public:
  // The first item with this hash that `is_equal` accepts. Where there is none, it adds the new one.
  Item* FindOrAdd(Item& item, size_t hash, const auto& is_equal) {
    std::vector<Item*>& candidates = by_hash_[hash];
    const auto twin =
        std::ranges::find_if(candidates, [&](const Item* other) { return is_equal(*other, item); });
    if (twin != candidates.end()) return *twin;
    candidates.push_back(&item);
    added_.push_back(hash);
    return nullptr;
  }

  // Note the size on entering a graph, and shrink to it on leaving.
  size_t size() const { return added_.size(); }
  void ShrinkTo(size_t size) {
    for (; added_.size() > size; added_.pop_back()) by_hash_[added_.back()].pop_back();
  }

 private:
  absl::flat_hash_map<size_t, std::vector<Item*>> by_hash_;
  std::vector<size_t> added_;
};

}  // namespace onnxopt
