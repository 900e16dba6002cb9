#include "tools/command_line.h"

#include <CLI/CLI.hpp>
#include <iostream>

#include "onnxopt/report.h"

namespace onnxopt {

int Fail(std::string_view message, ExitStatus status) {
  std::cerr << "onnx-opt: " << Printable(message) << "\n";
  return status;
}

void Warn(std::string_view message) { std::cerr << "onnx-opt: warning: " << Printable(message) << "\n"; }

CommandLine::CommandLine(const std::string& name, const std::string& description, const std::string& footer)
    : app_(std::make_unique<CLI::App>(description, name)) {
  app_->footer(footer);
  app_->get_formatter()->enable_footer_formatting(false);
}

CommandLine::~CommandLine() = default;

void CommandLine::AddReader(const std::string& names, const FlagReader& reader, const std::string& help) {
  const auto read = [read_word = reader.read, names](const std::string& word) {
    if (const absl::Status status = read_word(word); !status.ok())
      throw CLI::ValidationError(names.substr(names.rfind(',') + 1), std::string(status.message()));
  };
  const Words words = reader.words;
  if (words == Words::kNone) {
    app_->add_flag_callback(names, [read] { read(""); }, help);
    return;
  }
  const CLI::callback_t read_all = [read](const CLI::results_t& results) {
    std::ranges::for_each(results, read);
    return true;
  };
  CLI::Option* option = app_->add_option(names, read_all, help);
  option->type_name(reader.placeholder)->default_str(reader.default_word);
  if (words == Words::kRequired) option->required();
  if (words == Words::kRepeated) option->take_all();
  if (words == Words::kSeveral || words == Words::kAny)
    option->expected(words == Words::kSeveral ? 1 : 0, -1)->allow_extra_args()->take_all();
}

void CommandLine::StartGroup(const std::string& heading) { app_->option_defaults()->group(heading); }

std::optional<int> CommandLine::Parse(int argc, char** argv) {
  try {
    app_->parse(argc, argv);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return error.get_exit_code() == 0 ? app_->exit(error) : Fail(absl::StrCat(error.what(), "; see --help"));
  }
}

FlagReader ReaderOf(InBytes bytes) {
  const auto read = [bytes](std::string text) {
    absl::Status bad = Invalid("'", text, "' is not a size like 4MB");
    try {
      if (!CLI::AsSizeValue(/*kb_is_1000=*/true)(text).empty()) return bad;
    } catch (const CLI::Error&) {
      return bad;
    }
    return absl::SimpleAtoi(text, &bytes.count.emplace()) ? absl::OkStatus() : bad;
  };
  return {"BYTES", Words::kOne, read};
}

}  // namespace onnxopt
