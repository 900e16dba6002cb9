#include "runtime/sequence.h"

#include <numeric>
#include <random>

#include "gmock/gmock.h"

namespace onnxopt {
namespace {

Ints NumbersOf(const Sequence& sequence) {
  Ints numbers;
  for (const Tensor& tensor : sequence.ToVector()) numbers.push_back(tensor.values<int64_t>()[0]);
  return numbers;
}

TEST(Sequence, EditsAsAVectorDoesAndKeepsItsEarlierStates) {
  std::minstd_rand random;
  std::vector<std::pair<Sequence, Ints>> states(1);
  for (int64_t step = 0; step < 1000; ++step) {
    auto [sequence, numbers] = states.back();
    const bool erases = !numbers.empty() && random() % 4 < (step < 500 ? 1 : 3);
    const auto position = static_cast<int64_t>(random() % (numbers.size() + !erases));
    if (erases) {
      sequence = sequence.Erased(position);
      numbers.erase(numbers.begin() + position);
    } else {
      sequence = sequence.Inserted(position, Tensor::Scalar(step));
      numbers.insert(numbers.begin() + position, step);
      ASSERT_EQ(sequence[position].values<int64_t>()[0], step);
    }
    states.emplace_back(sequence, numbers);
  }
  for (const auto& [sequence, numbers] : states) {
    ASSERT_EQ(sequence.size(), numbers.size());
    ASSERT_EQ(NumbersOf(sequence), numbers);
  }
}

// A tree that lost its balance would overflow the stack.
TEST(Sequence, GrowsLongAtEitherEnd) {
  constexpr int64_t kHalf = 50'000;
  Sequence sequence;
  for (int64_t i = 0; i < kHalf; ++i)
    sequence = sequence.Inserted(sequence.size(), Tensor::Scalar(i)).Inserted(0, Tensor::Scalar(-1 - i));
  Ints wanted(2 * kHalf);
  std::iota(wanted.begin(), wanted.end(), -kHalf);
  EXPECT_EQ(NumbersOf(sequence), wanted);
}

}  // namespace
}  // namespace onnxopt
