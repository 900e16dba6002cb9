// Shortens the graphs of pass tests.
#pragma once

#include <string>

#include "absl/strings/str_cat.h"

namespace onnxopt {

// Puts the small constants that most graphs need between the signature and the nodes.
inline std::string With(std::string_view signature, std::string_view nodes) {
  return absl::StrCat("g ", signature, R"( <int64 i0 = {0}, int64 i1 = {1}, int64 i2 = {2}, int64[1] v0 = {0},
      int64[1] v1 = {1}, int64[1] v2 = {2}, int64[1] v4 = {4}, int64[1] minus = {-1}, float zero = {0},
      int64[1] last = {9223372036854775807}, float one = {1}, bool yes = {1}, bool no = {0}> {)",
                      nodes, "}");
}

}  // namespace onnxopt
