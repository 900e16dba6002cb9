// How often each pass must fire, so that a rule or a recipe that has mostly stopped matching shows.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "absl/status/status.h"

namespace onnxopt::random_graphs {

// For each pass that rewrites, in how many of 1,000 graphs it changes something.
using Rates = std::map<std::string, double>;

// Fails with a line for each pass that is below its floor, that has no floor, or that is gone. The file has
// the form of floors.txt.
absl::Status CheckFloors(const Rates& rates, const std::filesystem::path& file);

}  // namespace onnxopt::random_graphs
