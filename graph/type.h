// What is known about a value before it is computed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/data_type.h"
#include "graph/dim.h"

namespace onnxopt {

// kOther stands for maps, sparse tensors and opaque types, whose insides are not modelled.
enum class Container { kSequence, kOptional, kOther };

// What inference has proved.
struct Type {
  DataType element = DataType::kUndefined;
  // Null when the rank is unknown. Inside a container, only its constant sizes mean anything.
  std::optional<Shape> shape;
  // The elements of a small integer or bool tensor, in row-major order.
  std::optional<std::vector<Dim>> contents;
  // Outermost first; empty for a tensor.
  std::vector<Container> containers;

  bool is_tensor() const { return containers.empty(); }
  bool operator==(const Type&) const = default;
};

// What the model's file says. Exporters record wrong sizes, so only a graph input's are taken on trust.
struct Declaration {
  struct Size {
    std::optional<int64_t> value;  // null also where the file holds a negative number
    std::string name;              // empty also where the file holds "?"
    bool operator==(const Size&) const = default;
  };
  DataType element = DataType::kUndefined;
  std::optional<std::vector<Size>> shape;
  std::vector<Container> containers;
  // The ValueInfoProto as it was read. Saving starts from it, and changes only what differs above.
  std::string serialized;
};

// "float[batch,128]"
std::string ToString(const Type& type);
// States the constant sizes, and the names of input sizes.
Declaration DeclarationOf(const Type& type);

}  // namespace onnxopt
