// Between Python's objects and the library's options, values and errors.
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
NamedValues ValuesOf(const nb::dict& values);
nb::dict DictOf(const NamedValues& values);

// Reads keyword arguments. One that is absent or None leaves its target as it is.
class Keywords {
 public:
  explicit Keywords(nb::kwargs all) : all_(std::move(all)) {}

  template <typename T>
  void Read(const char* name, T& target) const {
    if (const nb::object value = Find(name); !value.is_none() && !nb::try_cast(value, target)) Refuse(name);
  }
  void Read(const char* name, std::optional<ValueSource>& target) const;
  void Read(const char* name, std::vector<ValueSource>& target) const;
  void Read(const char* name, std::function<void(std::string_view)>& target) const;

  // `words` follows the order of the enumeration.
  template <typename Enum>
  void ReadChoice(const char* name, const std::vector<std::string>& words, Enum& target) const {
    if (!Find(name).is_none()) target = static_cast<Enum>(IndexOf(name, words));
  }

 private:
  nb::object Find(const char* name) const;
  size_t IndexOf(const char* name, const std::vector<std::string>& words) const;
  [[noreturn]] void Refuse(const char* name) const;

  nb::kwargs all_;
};

}  // namespace onnxopt::python
