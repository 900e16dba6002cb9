// Reads the words of flags into options, and declares the flags that several commands share.
#pragma once

#include <limits>
#include <map>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "graph/status.h"
#include "onnxopt/values.h"
#include "tools/command_line.h"

namespace onnxopt {

inline constexpr const char* kFeedHelp = "Inputs: an .npz file, or a folder of input_N.pb";

// Into a string or a path.
template <typename Text>
Take TakeText(Text& text) {
  return [&text](const std::string& word) {
    text = word;
    return absl::OkStatus();
  };
}

// Into an integer of that type, or an optional one.
template <typename Integer, typename Target>
Take TakeNumber(Target& target, Integer least = std::numeric_limits<Integer>::min(),
                Integer most = std::numeric_limits<Integer>::max()) {
  return [&target, least, most](const std::string& word) {
    Integer number = 0;
    if (!absl::SimpleAtoi(word, &number)) return Invalid("'", word, "' is not a whole number");
    if (number < least || number > most) return Invalid(word, " is not between ", least, " and ", most);
    target = number;
    return absl::OkStatus();
  };
}

template <typename Choice>
Take TakeChoice(Choice& choice, std::vector<std::pair<std::string, Choice>> choices) {
  return [&choice, choices](const std::string& word) {
    std::vector<std::string> names;
    for (const auto& [name, value] : choices) {
      names.push_back(name);
      if (name != word) continue;
      choice = value;
      return absl::OkStatus();
    }
    return Invalid("'", word, "' is not one of ", absl::StrJoin(names, ", "));
  };
}

// "a,b"
Take TakeList(std::vector<std::string>& list);
Take TakeValuesFile(std::optional<ValueSource>& values);
Take TakeValuesFiles(std::vector<ValueSource>& values);
// "x:1,3,224,224"
Take TakeShape(std::map<std::string, std::vector<int64_t>>& shapes, bool zero_is_dynamic = false);
// "batch=1,seq=128"
Take TakeNamedSizes(std::map<std::string, int64_t>& sizes);

void AddPlanningFlags(CommandLine& line, std::map<std::string, int64_t>& hints, std::optional<int>& max_rank);

}  // namespace onnxopt
