// Between the interface's values, in memory or in files, and the runtime's.
#pragma once

#include "graph/io/files/privacy.h"
#include "onnxopt/values.h"
#include "runtime/runtime.h"

namespace onnxopt {

// The values for the model's inputs, checked, or for its outputs. Those in memory are viewed, not copied.
absl::StatusOr<Feed> ReadInputs(const Model& model, const ValueSource& source);
absl::StatusOr<Feed> ReadOutputs(const Model& model, const ValueSource& source);

NamedValues ValuesOf(const Feed& feed);
// As an .npz. A type that numpy lacks is stored as float32, a sequence as "name.0", "name.1" and so on, and
// an empty optional not at all.
absl::Status SaveFeed(const Feed& values, const std::filesystem::path& path, const Privacy& privacy);
absl::Status SaveFeed(const NamedValues& values, const std::filesystem::path& path, const Privacy& privacy);

using Paths = std::vector<std::filesystem::path>;
using Sources = std::vector<const ValueSource*>;

// Of any struct of options: `feed`, and then `feeds` where it has those.
Sources FeedsOf(const auto& options) {
  Sources feeds;
  if (options.feed) feeds.push_back(&*options.feed);
  if constexpr (requires { options.feeds; }) {
    for (const ValueSource& feed : options.feeds) feeds.push_back(&feed);
  }
  return feeds;
}

// `files`, and those that hold these values.
Paths FilesOf(const Sources& sources, Paths files = {});

}  // namespace onnxopt
