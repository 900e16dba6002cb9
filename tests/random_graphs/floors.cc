#include "tests/random_graphs/floors.h"

#include <fstream>
#include <sstream>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "graph/status.h"

namespace onnxopt::random_graphs {
namespace {

absl::StatusOr<Rates> ReadFloors(const std::filesystem::path& file) {
  std::ifstream in(file);
  if (!in) return Invalid("it cannot be read");
  Rates floors;
  for (std::string line; std::getline(in, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    std::string pass;
    double least = 0;
    std::istringstream words(line);
    if (!(words >> pass >> least) || least <= 0) return Invalid("'", line, "' is no pass and floor above 0");
    floors[pass] = least;
  }
  return floors;
}

}  // namespace

absl::Status CheckFloors(const Rates& rates, const std::filesystem::path& file) {
  ABSL_ASSIGN_OR_RETURN(const Rates floors, Within(file.string(), ReadFloors(file)));
  std::vector<std::string> faults;
  for (const auto& [pass, rate] : rates) {
    if (rate == 0) {
      faults.push_back(absl::StrCat(pass, " never fires; it needs a recipe that makes its pattern"));
    } else if (!floors.contains(pass)) {
      faults.push_back(absl::StrFormat("%s has no floor; add the line '%s %.1f'", pass, pass, rate / 3));
    } else if (rate < floors.at(pass)) {
      faults.push_back(absl::StrFormat("%s fires in %.1f of 1,000 graphs, and its floor is %g", pass, rate,
                                       floors.at(pass)));
    }
  }
  for (const auto& [pass, least] : floors) {
    if (!rates.contains(pass))
      faults.push_back(absl::StrCat(pass, " has a floor, but is no pass that rewrites; remove its line"));
  }
  if (faults.empty()) return absl::OkStatus();
  return Invalid(file.string(), ":\n  ", absl::StrJoin(faults, "\n  "));
}

}  // namespace onnxopt::random_graphs
