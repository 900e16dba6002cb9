// What the tests of graph/io share: a scratch folder, and messages written by hand, since protobuf's headers
// are slow to compile.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <set>
#include <sstream>
#include <string>

#include "graph/io/model_io.h"
#include "tests/support/testing.h"

namespace onnxopt::io_test {

namespace fs = std::filesystem;

inline std::string WithHeader(std::string_view text) {
  return absl::StrCat(R"(<ir_version: 10, opset_import: ["" : 18, "local" : 1]> )", text);
}

inline absl::StatusOr<Model> Parse(std::string_view text) { return ParseModelText(WithHeader(text)); }

inline std::vector<std::string> Lines(const Graph& graph) {
  std::vector<std::string> lines;
  for (const Node& node : graph.nodes()) lines.push_back(PrintNode(node));
  return lines;
}

inline const Weight& FirstWeight(const Model& model) { return *model.graph->initializers().front().weight; }

inline Tensor Ramp(int64_t size, float start = 0) {
  std::vector<float> values(size);
  std::iota(values.begin(), values.end(), start);
  return Tensor::Of({size}, values);
}

inline std::string BytesOf(const Tensor& tensor) {
  return std::string(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
}

// y = Identity(w)
inline Model ModelWith(Weight weight) {
  Model model = Must(Parse("g () => (y) <float w = {0}> { y = Identity(w) }"));
  model.graph->initializers().front().weight = std::move(weight);
  return model;
}

// Protobuf's wire format. The field numbers are those of onnx.proto.
inline std::string Varint(uint64_t number) {
  std::string bytes;
  for (; number >= 128; number >>= 7) bytes += static_cast<char>(number | 128);
  return bytes + static_cast<char>(number);
}
inline std::string Number(int field, int64_t number) { return Varint(field << 3) + Varint(number); }
inline std::string Field(int field, const std::string& bytes) {
  return Varint(field << 3 | 2) + Varint(bytes.size()) + bytes;
}
inline std::string Entry(int field, const std::string& key, const std::string& value) {
  return Field(field, Field(1, key) + Field(2, value));
}
inline std::string TensorHead(const std::string& name, DataType type, const Ints& shape) {
  std::string bytes;
  for (int64_t size : shape) bytes += Number(1, size);
  return bytes + Number(2, static_cast<int>(type)) + Field(8, name);
}
// A model whose graph has these fields, and the output w.
inline std::string ModelBytes(const std::string& graph_fields) {
  return Number(1, 10) + Field(7, Field(2, "g") + graph_fields + Field(12, Field(1, "w"))) +
         Field(8, Number(2, 18));
}

class FolderTest : public testing::Test {
 protected:
  FolderTest() {
    std::string pattern = fs::temp_directory_path() / "onnx-opt-test-XXXXXX";
    folder_ = fs::canonical(mkdtemp(pattern.data()));
  }
  ~FolderTest() override { fs::remove_all(folder_); }

  fs::path At(const std::string& name) const { return folder_ / name; }

  fs::path Write(const std::string& name, const std::string& bytes) const {
    fs::create_directories(At(name).parent_path());
    std::ofstream(At(name), std::ios::binary) << bytes;
    return At(name);
  }

  std::string Read(const std::string& name) const {
    return (std::ostringstream() << std::ifstream(At(name), std::ios::binary).rdbuf()).str();
  }

  std::set<std::string> Files() const {
    std::set<std::string> names;
    for (const auto& entry : fs::directory_iterator(folder_)) names.insert(entry.path().filename());
    return names;
  }

 private:
  fs::path folder_;
};

}  // namespace onnxopt::io_test
