// A node's attributes, apart from its subgraphs.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/weight.h"

namespace onnxopt {

// Inside a function: stands for the caller's attribute of this name.
struct AttributeReference {
  std::string name;
  int32_t type = 0;  // AttributeProto.AttributeType
  bool operator==(const AttributeReference&) const = default;
};

// A kind of attribute that is not modelled (types, sparse tensors, tensor lists): the serialized
// AttributeProto, without its name.
struct OpaqueAttribute {
  std::string serialized;
  bool operator==(const OpaqueAttribute&) const = default;
};

using AttributeValue = std::variant<int64_t, float, std::string, Weight, Ints, std::vector<float>,
                                    std::vector<std::string>, AttributeReference, OpaqueAttribute>;

struct Attribute {
  std::string name;
  AttributeValue value;
  std::string unmodelled;  // the AttributeProto's other fields, serialized
};

class Attributes {
 public:
  Attributes() = default;
  Attributes(std::initializer_list<Attribute> attributes) : all_(attributes) {}

  const Attribute* Find(std::string_view name) const;
  bool Has(std::string_view name) const { return Find(name) != nullptr; }
  // Null when it is absent or of another kind.
  template <typename T>
  const T* Get(std::string_view name) const {
    const Attribute* attribute = Find(name);
    return attribute ? std::get_if<T>(&attribute->value) : nullptr;
  }
  int64_t Int(std::string_view name, int64_t fallback = 0) const { return Or(name, fallback); }
  float Float(std::string_view name, float fallback = 0) const { return Or(name, fallback); }
  std::string String(std::string_view name, const std::string& fallback = "") const {
    return Or(name, fallback);
  }
  Ints IntList(std::string_view name, const Ints& fallback = {}) const { return Or(name, fallback); }

  // Adds it, or replaces the one of that name.
  void Set(Attribute attribute);
  void Set(std::string name, AttributeValue value) { Set({std::move(name), std::move(value)}); }
  void Remove(std::string_view name);

  size_t size() const { return all_.size(); }
  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }

 private:
  template <typename T>
  T Or(std::string_view name, const T& fallback) const {
    const T* value = Get<T>(name);
    return value ? *value : fallback;
  }

  std::vector<Attribute> all_;
};

// The same names with the same bits, in any order.
bool Identical(const Attributes& a, const Attributes& b);

}  // namespace onnxopt
