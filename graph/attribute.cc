#include "graph/attribute.h"

#include <algorithm>
#include <bit>

namespace onnxopt {
namespace {

template <typename T>
bool Same(const T& a, const T& b) {
  return a == b;
}
bool Same(float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); }
bool Same(const Weight& a, const Weight& b) { return Identical(a, b); }
bool Same(const std::vector<float>& a, const std::vector<float>& b) {
  return std::ranges::equal(a, b, [](float x, float y) { return Same(x, y); });
}

}  // namespace

const Attribute* Attributes::Find(std::string_view name) const {
  const auto found = std::ranges::find(all_, name, &Attribute::name);
  return found == all_.end() ? nullptr : &*found;
}

void Attributes::Set(Attribute attribute) {
  const auto found = std::ranges::find(all_, attribute.name, &Attribute::name);
  if (found == all_.end()) {
    all_.push_back(std::move(attribute));
  } else {
    *found = std::move(attribute);
  }
}

void Attributes::Remove(std::string_view name) {
  std::erase_if(all_, [&](const Attribute& attribute) { return attribute.name == name; });
}

bool Identical(const Attributes& a, const Attributes& b) {
  return a.size() == b.size() && std::ranges::all_of(a, [&](const Attribute& attribute) {
           return std::visit(
               [&]<typename T>(const T& value) {
                 const T* other = b.Get<T>(attribute.name);
                 return other && Same(value, *other);
               },
               attribute.value);
         });
}

}  // namespace onnxopt
