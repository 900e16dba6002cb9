#include "graph/io/proto/dependency_order.h"

#include <iterator>

namespace onnxopt::io {

DependencyOrder SortByDependencies(std::span<const std::vector<int>> needs) {
  enum class State : char { kUnseen, kWaiting, kPlaced };
  struct Visit {
    int item;
    size_t needs_seen = 0;
  };
  DependencyOrder result;
  std::vector<State> states(needs.size(), State::kUnseen);
  std::vector<Visit> stack;
  const auto reach = [&](int item) {
    if (states[item] == State::kWaiting) result.on_cycle = item;
    if (states[item] != State::kUnseen) return;
    states[item] = State::kWaiting;
    stack.push_back({item});
  };
  for (int first = 0; first < std::ssize(needs) && !result.on_cycle; ++first) {
    reach(first);
    while (!stack.empty() && !result.on_cycle) {
      Visit& visit = stack.back();
      if (visit.needs_seen < needs[visit.item].size()) {
        reach(needs[visit.item][visit.needs_seen++]);
      } else {
        states[visit.item] = State::kPlaced;
        result.order.push_back(visit.item);
        stack.pop_back();
      }
    }
  }
  return result;
}

}  // namespace onnxopt::io
