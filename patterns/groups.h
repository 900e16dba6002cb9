// Collects items by a key. The groups keep the order of their first items, so that results do not depend on
// addresses.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"

namespace onnxopt {

template <typename Key, typename Item>
class Groups {
 public:
  void Add(const Key& key, const Item& item) {
    const auto [number, is_new] = numbers_.try_emplace(key, groups_.size());
    if (is_new) groups_.emplace_back();
    groups_[number->second].push_back(item);
  }
  const std::vector<std::vector<Item>>& all() const { return groups_; }

 private:
  absl::flat_hash_map<Key, size_t> numbers_;
  std::vector<std::vector<Item>> groups_;
};

}  // namespace onnxopt
