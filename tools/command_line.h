// Declares and parses a command's flags. Only its source file includes CLI11, which costs seconds in each.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tools/flag_values.h"

namespace CLI {
class App;
}

namespace onnxopt {

enum ExitStatus { kDone = 0, kDiffers = 1, kBadInput = 2 };

// Both print to standard error.
int Fail(std::string_view message, ExitStatus status = kBadInput);
void Warn(std::string_view message);

class CommandLine {
 public:
  CommandLine(const std::string& name, const std::string& description, const std::string& footer = "");
  ~CommandLine();

  // `names` is like "-o,--output". A name without a dash is positional. `words` overrides the type's own way.
  template <typename Value>
  void Add(const char* names, Value&& value, const char* help, std::optional<Words> words = std::nullopt) {
    FlagReader reader = ReaderOf(std::forward<Value>(value));
    if (words) reader.words = *words;
    AddReader(names, reader, help);
  }
  // A flag for each row of a struct in onnxopt/options.h.
  void AddAll(auto& options) {
    options.Describe(
        [this](const char* names, auto&& value, const char* help) { this->Add(names, value, help); });
  }
  // The flags that follow stand under this heading in the help.
  void StartGroup(const std::string& heading);

  // Null where the command should go on, and otherwise its exit status.
  std::optional<int> Parse(int argc, char** argv);

 private:
  void AddReader(const std::string& names, const FlagReader& reader, const std::string& help);

  std::unique_ptr<CLI::App> app_;
};

}  // namespace onnxopt
