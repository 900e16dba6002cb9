// Between Python's objects and the library's values and errors.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "onnxopt/onnxopt.h"

namespace onnxopt::python {

namespace nb = nanobind;

// Throws the exception that onnx_opt/_errors.py describes for this status.
[[noreturn]] void Raise(const absl::Status& status);

// Calls `work` without the GIL, and gives its value or raises its error.
template <typename Work>
auto Call(const Work& work) {
  auto result = [&] {
    const nb::gil_scoped_release released;
    return work();
  }();
  if constexpr (std::is_same_v<decltype(result), absl::Status>) {
    if (!result.ok()) Raise(result);
  } else {
    if (!result.ok()) Raise(result.status());
    return *std::move(result);
  }
}

// Names in a model may be any bytes. Those that are not UTF-8 survive the round trip, as file names do.
nb::str StrOf(std::string_view text);

// Values cross in the form that onnx_opt/_values.py describes.
ValueSource SourceOf(nb::handle arrays_or_path);
nb::dict DictOf(const NamedValues& values);

}  // namespace onnxopt::python
