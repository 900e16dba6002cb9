#include "graph/type.h"

#include "absl/strings/str_cat.h"

namespace onnxopt {

std::string ToString(const Type& type) {
  std::string text = absl::StrCat(NameOf(type.element), type.shape ? ToString(*type.shape) : "[...]");
  for (auto container = type.containers.rbegin(); container != type.containers.rend(); ++container) {
    if (*container == Container::kOther) {
      text = "map or opaque";
    } else {
      text = absl::StrCat(*container == Container::kSequence ? "seq(" : "optional(", text, ")");
    }
  }
  return text;
}

Declaration DeclarationOf(const Type& type) {
  Declaration declaration{.element = type.element, .containers = type.containers};
  if (!type.shape) return declaration;
  declaration.shape.emplace();
  for (const Dim& dim : *type.shape) {
    const Symbol* symbol = dim.symbol();
    declaration.shape->push_back({dim.constant(), symbol ? symbol->name : ""});
  }
  return declaration;
}

}  // namespace onnxopt
