// A model: its graph, its local functions and what surrounds them.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "graph/graph.h"
#include "graph/size_facts.h"

namespace onnxopt {

struct OpsetImport {
  std::string domain;  // empty for ONNX's own
  int version = 0;
};

// 0 when the domain is not imported.
int VersionOf(const std::vector<OpsetImport>& imports, std::string_view domain);

struct Function {
  std::string domain, name, overload;
  std::vector<OpsetImport> opsets;
  std::vector<std::string> attributes_without_default;
  Attributes defaults;
  Graph body;
  std::string unmodelled;  // the FunctionProto's other fields, serialized
};

// A model's local functions, in the file's order. They never change, so copies of a model share them.
class Functions {
 public:
  // False when one of that domain, name and overload exists.
  bool Add(std::shared_ptr<const Function> function);
  void RemoveIf(const std::function<bool(const Function&)>& unwanted);
  // The function that this operation calls, or null.
  const Function* Find(const Operation& call) const;

  bool empty() const { return all_.empty(); }
  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }

 private:
  using Key = std::tuple<std::string_view, std::string_view, std::string_view>;
  std::vector<std::shared_ptr<const Function>> all_;
  std::map<Key, const Function*> index_;
};

struct Model {
  int64_t ir_version = 0;
  std::vector<OpsetImport> opsets;
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  Functions functions;
  SizeFacts sizes;
  std::string unmodelled;  // the ModelProto's other fields, serialized
  // The files that it was read from: the model's own, then its external data.
  std::vector<std::filesystem::path> source_files;

  int opset() const { return VersionOf(opsets, ""); }
};

}  // namespace onnxopt
