// The generator's choices.
#pragma once

#include <initializer_list>
#include <numeric>
#include <vector>

#include "graph/tensor.h"
#include "verify/random.h"

namespace onnxopt::random_graphs {

class Dice : public Random {
 public:
  using Random::Random;

  bool Chance(double probability) { return Uniform(0, 1) < probability; }
  bool Coin() { return Chance(0.5); }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Integer(0, std::ssize(choices) - 1)];
  }
  template <typename T>
  T OneOf(const std::vector<T>& choices) {
    return choices[Integer(0, std::ssize(choices) - 1)];
  }
  template <typename List>
  void Shuffle(List& list) {
    for (int64_t i = std::ssize(list) - 1; i > 0; --i) std::swap(list[i], list[Integer(0, i)]);
  }
  Ints Permutation(int64_t size) {
    Ints order(size);
    std::iota(order.begin(), order.end(), 0);
    Shuffle(order);
    return order;
  }
  // One or two of the numbers below `size`, in any order.
  Ints Few(int64_t size) {
    Ints chosen = Permutation(size);
    chosen.resize(std::min<int64_t>(size, Chance(0.7) ? 1 : 2));
    return chosen;
  }
};

}  // namespace onnxopt::random_graphs
