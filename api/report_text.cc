#include <algorithm>
#include <bit>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "api/guard.h"
#include "api/table.h"
#include "onnxopt/report.h"

namespace onnxopt {
namespace {

std::string SummarizeOperators(const Report& report) {
  std::map<std::string, std::pair<int64_t, int64_t>> counts;
  for (const auto& [op, count] : report.operators_before) counts[op].first = count;
  for (const auto& [op, count] : report.operators_after) counts[op].second = count;
  counts.erase("Constant");
  std::vector<Row> rows = {{"", "before", "after"}};
  int64_t before = 0, after = 0, unchanged = 0;
  for (const auto& [op, count] : counts) {
    before += count.first;
    after += count.second;
    if (count.first == count.second) {
      unchanged += count.first;
    } else {
      rows.push_back({op, absl::StrCat(count.first), absl::StrCat(count.second)});
    }
  }
  if (unchanged > 0 && rows.size() > 1)
    rows.push_back({"others", absl::StrCat(unchanged), absl::StrCat(unchanged)});
  rows.push_back({"total", absl::StrCat(before), absl::StrCat(after)});
  return "Operators\n" + FormatTable(rows, "lrr");
}

// Three digits, and the first of the units that leaves fewer than four before the point.
std::string WithUnit(double number, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; number >= 999.5 && unit + 1 != units.end(); ++unit) number /= 1000;
  return absl::StrFormat("%.3g%s", number, *unit);
}

std::string SummarizeEstimates(const Report& report) {
  std::vector<Row> rows = {{""}, {"multiply-adds"}, {"bytes moved"}, {"time on one thread"}};
  rows[0].insert(rows[0].end(), {"before", "after"});
  for (const WorkEstimate& estimate : {report.estimate_before, report.estimate_after}) {
    rows[1].push_back(WithUnit(estimate.multiply_adds, {"", " k", " M", " G", " T"}));
    rows[2].push_back(WithUnit(estimate.bytes_moved, {" B", " kB", " MB", " GB", " TB"}));
    rows[3].push_back(WithUnit(estimate.seconds * 1e6, {" us", " ms", " s"}));
  }
  return "Estimate for one run, not measured\n" + FormatTable(rows, "lrr");
}

// One line for the nodes that share an equation and a fate. Each kept node gets its own, to be found by name.
std::string SummarizeEinsums(const std::vector<EinsumReport>& einsums) {
  if (einsums.empty()) return "Einsum: none found\n";
  std::vector<std::pair<Row, int>> groups;
  std::map<Row, size_t> positions;
  for (const EinsumReport& einsum : einsums) {
    std::string fate = einsum.status;
    if (einsum.status == "decomposed")
      fate = einsum.ops.empty() ? "-> its operand" : "-> " + absl::StrJoin(einsum.ops, ", ");
    if (einsum.status == "decomposed" && !einsum.reason.empty())
      absl::StrAppend(&fate, " (", einsum.reason, ")");
    if (einsum.status == "kept") fate = absl::StrCat("KEPT '", einsum.name, "': ", einsum.reason);
    const auto [position, is_new] = positions.try_emplace({einsum.equation, fate}, groups.size());
    if (is_new) groups.emplace_back(position->first, 0);
    ++groups[position->second].second;
  }
  std::vector<Row> rows;
  for (const auto& [key, count] : groups) rows.push_back({absl::StrCat(count, " x"), key[0], key[1]});
  std::string text = absl::StrCat("Einsum: ", einsums.size(), " found");
  for (const std::string_view status : {"decomposed", "folded", "removed", "kept"}) {
    const int64_t count = std::ranges::count(einsums, status, &EinsumReport::status);
    if (count > 0 || status == "kept") absl::StrAppend(&text, ", ", count, " ", status);
  }
  return absl::StrCat(text, "\n", FormatTable(rows, "rll"));
}

// The length of the printable character at the front, or 0.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead == '\n' || absl::ascii_isprint(lead);
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = std::countl_one(lead);
  const auto continues = [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; };
  if (length > text.size() || !std::ranges::all_of(text.substr(1, length - 1), continues)) return 0;
  const bool is_control = lead == 0xC2 && static_cast<unsigned char>(text[1]) < 0xA0;
  return is_control ? 0 : length;
}

std::string Escaped(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    printable += length > 0 ? std::string(text.substr(0, length))
                            : absl::StrFormat("\\x%02x", static_cast<unsigned char>(text[0]));
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return printable;
}

// Its lines start with `indent`, apart from the first.
std::string TextOf(const BackendReport& backend, std::string_view indent) {
  std::string text = absl::StrCat("ran on ", backend.description, ", precision ", backend.precision);
  if (backend.name == "cpu") return text;
  absl::StrAppend(&text, "\n", indent, "nodes on the device: ", backend.device_nodes,
                  "; shape arithmetic: ", backend.shape_nodes, "; on the host: ");
  const auto count = [](std::string* out, const auto& entry) {
    absl::StrAppend(out, entry.second, " x ", entry.first);
  };
  return text + (backend.host_nodes.empty() ? "none" : absl::StrJoin(backend.host_nodes, ", ", count));
}

std::string TextOf(const VerificationReport& verification) {
  std::string text =
      absl::StrCat("Verification: ", verification.status == "failed" ? "FAILED" : verification.status);
  if (verification.status != "failed" && !verification.runs.empty()) {
    absl::StrAppendFormat(&text, ", largest error %.2g", verification.max_error);
    if (verification.max_error > 0)
      absl::StrAppendFormat(&text, " in values up to %.3g", verification.magnitude);
    std::vector<std::string> sizes;
    for (const std::string& run : verification.runs) {
      if (!run.empty() && std::ranges::count(sizes, run) == 0) sizes.push_back(run);
    }
    const size_t runs = verification.runs.size();
    absl::StrAppend(&text, "\n  ", runs, runs == 1 ? " run" : " runs", sizes.empty() ? "" : ": ",
                    absl::StrJoin(sizes, " | "));
    if (const int64_t cases = verification.further_cases; cases > 0)
      absl::StrAppend(&text, "\n  ", cases, cases == 1 ? " further case" : " further cases",
                      " at thresholds and extremes");
  }
  if (verification.status != "skipped" && !verification.backend.name.empty())
    absl::StrAppend(&text, "\n  ", TextOf(verification.backend, "  "));
  if (!verification.reason.empty()) absl::StrAppend(&text, "\n  ", verification.reason);
  for (const std::string& note : verification.notes) absl::StrAppend(&text, "\n  note: ", note);
  if (!verification.saved_inputs.empty())
    absl::StrAppend(&text, "\n  to replay it, pass --input ", verification.saved_inputs);
  return text + "\n";
}

std::string TextOf(const Report& report) {
  std::string text =
      SummarizeOperators(report) + SummarizeEstimates(report) + SummarizeEinsums(report.einsums);
  for (const std::string& note : report.notes) absl::StrAppend(&text, "Note: ", note, "\n");
  return text + TextOf(report.verification);
}

}  // namespace

std::string Printable(std::string_view text) {
  return TextOrNothing([&] { return Escaped(text); });
}

std::string Summarize(const VerificationReport& verification) {
  return TextOrNothing([&] { return Escaped(TextOf(verification)); });
}

std::string Summarize(const BackendReport& backend) {
  return TextOrNothing([&] { return Escaped(TextOf(backend, "") + "\n"); });
}

std::string Summarize(const Report& report) {
  return TextOrNothing([&] { return Escaped(TextOf(report)); });
}

}  // namespace onnxopt
