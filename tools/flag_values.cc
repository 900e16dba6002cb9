#include "tools/flag_values.h"

#include "absl/strings/str_split.h"

namespace onnxopt {

Take TakeList(std::vector<std::string>& list) {
  return [&list](const std::string& word) {
    for (const std::string_view item : absl::StrSplit(word, ',', absl::SkipEmpty())) list.emplace_back(item);
    return word.empty() ? Invalid("the list is empty") : absl::OkStatus();
  };
}

Take TakeValuesFile(std::optional<ValueSource>& values) {
  return [&values](const std::string& word) {
    values = std::filesystem::path(word);
    return absl::OkStatus();
  };
}

Take TakeValuesFiles(std::vector<ValueSource>& values) {
  return [&values](const std::string& word) {
    values.emplace_back(std::filesystem::path(word));
    return absl::OkStatus();
  };
}

Take TakeShape(std::map<std::string, std::vector<int64_t>>& shapes, bool zero_is_dynamic) {
  return [&shapes, zero_is_dynamic](const std::string& text) {
    // Input names may hold colons themselves.
    const size_t colon = text.rfind(':');
    std::vector<int64_t> sizes;
    for (const std::string_view word :
         absl::StrSplit(std::string_view(text).substr(colon + 1), absl::ByAnyChar(",x"), absl::SkipEmpty())) {
      if (!absl::SimpleAtoi(word == "?" ? "-1" : word, &sizes.emplace_back()))
        return Invalid("'", text, "' is not like x:1,3,224,224");
      if (zero_is_dynamic && sizes.back() == 0) sizes.back() = -1;
    }
    shapes[colon == std::string::npos ? "" : text.substr(0, colon)] = sizes;
    return absl::OkStatus();
  };
}

Take TakeNamedSizes(std::map<std::string, int64_t>& sizes) {
  return [&sizes](const std::string& text) {
    for (const std::string_view pair : absl::StrSplit(text, ',')) {
      const size_t sign = pair.rfind('=');
      if (sign == std::string_view::npos ||
          !absl::SimpleAtoi(pair.substr(sign + 1), &sizes[std::string(pair.substr(0, sign))])) {
        return Invalid("'", text, "' is not like batch=1");
      }
    }
    return absl::OkStatus();
  };
}

void AddPlanningFlags(CommandLine& line, std::map<std::string, int64_t>& hints,
                      std::optional<int>& max_rank) {
  line.Add("--hint", "NAME=SIZE", TakeNamedSizes(hints),
           "Plan Einsums for this typical value of a size that stays dynamic", Words::kRepeated);
  line.Add("--max-rank", "N", TakeNumber<int>(max_rank),
           "Keep the tensors of an Einsum's lowering within N axes");
}

}  // namespace onnxopt
