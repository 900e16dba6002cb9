#include "graph/io/tensor_io.h"

#include <cstring>

#include "graph/io/feeds/npy.h"
#include "tests/graph/io/helpers.h"

namespace onnxopt::io_test {
namespace {

using namespace std::string_literals;
using Feeds = FolderTest;

absl::StatusOr<Tensor> ReadArray(const std::string& type, const std::string& order, const std::string& shape,
                                 const std::string& items, char version = 1, int64_t budget = 1 << 20) {
  const std::string header =
      "{'descr': " + type + ", 'fortran_order': " + order + ", 'shape': " + shape + ", }\n";
  const std::string file = "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
                           std::string(version == 1 ? 1 : 3, '\0') + header + items;
  size_t at = 0;
  const auto read = [&](std::span<std::byte> bytes) {
    std::memcpy(bytes.data(), &file[at], bytes.size());
    at += bytes.size();
    return absl::OkStatus();
  };
  return io::ReadNpy(read, std::ssize(file), budget);
}

TEST(Npy, ReadsEveryLayout) {
  EXPECT_TRUE(Identical(Must(ReadArray("'>i2'", "True", "(2, 1, 3)", "\0\1\0\4\0\2\0\5\0\3\1\0"s)),
                        Tensor::Of<int16_t>({2, 1, 3}, {1, 2, 3, 4, 5, 256})));
  EXPECT_TRUE(Identical(Must(ReadArray("'|b1'", "False", "()", "\7", 2)), Tensor::Scalar(true)));
  EXPECT_TRUE(Identical(Must(ReadArray("'<f4'", "True", "(0, 2)", "", 3)), Tensor::Of<float>({0, 2}, {})));
  EXPECT_TRUE(Identical(Must(ReadArray("'>U2'", "False", "(1,)", "\0\0\x20\xac\0\0\0\0"s)),
                        Tensor::Of<std::string>({1}, {"€"})));
  EXPECT_TRUE(Identical(Must(ReadArray("'|S2'", "False", "(2,)", "a\0bc"s)),
                        Tensor::Of<std::string>({2}, {"a", "bc"})));
}

TEST(Npy, RefusesBadArraysBeforeAllocating) {
  EXPECT_THAT(ReadArray("'<f4'", "False", "(1000000000000,)", "abcd"), FailsWith("do not make a float"));
  EXPECT_THAT(ReadArray("'<U0'", "False", "(1000000000000,)", ""), FailsWith("limit"));
  EXPECT_THAT(ReadArray("'<f4'", "False", "(1,)", "abcd", 1, 3), FailsWith("limit"));
  EXPECT_THAT(ReadArray("'<f4'", "False", "(-1,)", ""), FailsWith("negative"));
  EXPECT_THAT(ReadArray("'<f4'", "False", "(x,)", ""), FailsWith("malformed"));
  EXPECT_THAT(ReadArray("'|O'", "False", "()", ""), FailsWith("pickled"));
  EXPECT_THAT(ReadArray("'<M8[D]'", "False", "()", ""), FailsWith("no type for numpy's '<M8[D]'"));
  EXPECT_THAT(ReadArray("[('a', '<f4')]", "False", "()", ""), FailsWith("records"));
}

TEST_F(Feeds, NpzRoundTrips) {
  const NamedTensors tensors = {{"/layer/0:out", Ramp(6).Reshaped({2, 3})},
                                {"é", Tensor::Scalar(true)},
                                {"empty", Tensor::Vector({})},
                                {"words", Tensor::Of<std::string>({3}, {"", "naïve", "€😀"})}};
  ASSERT_THAT(SaveTensors(tensors, At("a.npz")), Succeeds());
  const NamedTensors loaded = Must(LoadTensors(At("a.npz"), "input", {}));
  ASSERT_EQ(loaded.size(), tensors.size());
  for (size_t i = 0; i < loaded.size(); ++i) {
    EXPECT_EQ(loaded[i].first, tensors[i].first);
    EXPECT_TRUE(Identical(loaded[i].second, tensors[i].second)) << loaded[i].first;
  }
  // The first entry's time and date are midnight on 1 January 1980.
  EXPECT_EQ(Read("a.npz").substr(10, 4), "\0\0\x21\0"s);
  ASSERT_THAT(SaveTensors({}, At("none.npz")), Succeeds());
  EXPECT_TRUE(Must(LoadTensors(At("none.npz"), "input", {})).empty());
}

TEST_F(Feeds, RefusesDamagedArchivesAndTypesThatNumpyLacks) {
  ASSERT_THAT(SaveTensors({{"x", Ramp(100)}}, At("a.npz")), Succeeds());
  std::string bytes = Read("a.npz");
  EXPECT_THAT(LoadTensors(Write("b.npz", bytes.substr(0, 300)), "input", {}),
              FailsWith("b.npz: the file is not"));
  bytes[300] ^= 1;
  EXPECT_THAT(LoadTensors(Write("b.npz", bytes), "input", {}), FailsWith("array 'x': it is damaged"));
  const Tensor bfloat16(DataType::kBfloat16, {1}, Ramp(1).storage());
  EXPECT_THAT(SaveTensors({{"x", bfloat16}}, At("c.npz")), FailsWith("numpy has no type for bfloat16"));
}

TEST_F(Feeds, ReadsATestDataFolderByNameOrPosition) {
  const auto write = [&](const std::string& file, const std::string& name, float value) {
    Write(file, TensorHead(name, DataType::kFloat, {1}) + Field(9, BytesOf(Ramp(1, value))));
  };
  write("input_0.pb", "c", 0);
  write("input_1.pb", "", 1);
  write("output_0.pb", "y", 2);
  const std::string names[] = {"a", "b", "c"};
  const NamedTensors loaded = Must(LoadTensors(At(""), "input", names));
  ASSERT_EQ(loaded.size(), 2);
  EXPECT_EQ(loaded[0].first, "c");
  EXPECT_EQ(loaded[1].first, "b");
  EXPECT_TRUE(Identical(loaded[1].second, Ramp(1, 1)));
  write("input_10.pb", "", 3);
  EXPECT_THAT(LoadTensors(At(""), "input", names), FailsWith("input_10.pb: it is one too many"));
}

}  // namespace
}  // namespace onnxopt::io_test
