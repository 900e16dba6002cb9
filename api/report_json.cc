#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/guard.h"
#include "onnxopt/report.h"

namespace onnxopt {
namespace {

using Json = nlohmann::ordered_json;

Json JsonOf(const BackendReport& backend) {
  return {{"name", backend.name},
          {"description", backend.description},
          {"precision", backend.precision},
          {"device_nodes", backend.device_nodes},
          {"shape_nodes", backend.shape_nodes},
          {"host_nodes", backend.host_nodes}};
}

Json JsonOf(const VerificationReport& verification) {
  Json json = {{"status", verification.status},
               {"reason", verification.reason},
               {"notes", verification.notes},
               {"runs", verification.runs},
               {"further_cases", verification.further_cases},
               {"max_error", verification.max_error},
               {"magnitude", verification.magnitude},
               {"backend", JsonOf(verification.backend)}};
  if (verification.status == "failed") {
    json["failure"] = {{"value", verification.value},     {"node", verification.node},
                       {"op_type", verification.op_type}, {"pass", verification.pass},
                       {"cause", verification.cause},     {"inputs", verification.saved_inputs}};
  }
  return json;
}

Json JsonOf(const std::vector<EinsumReport>& einsums) {
  Json json = {{"found", einsums.size()}};
  for (const char* status : {"decomposed", "folded", "removed", "kept"}) {
    json[status] = std::ranges::count(einsums, status, &EinsumReport::status);
  }
  json["nodes"] = Json::array();
  for (const EinsumReport& einsum : einsums) {
    json["nodes"].push_back({{"name", einsum.name},
                             {"equation", einsum.equation},
                             {"status", einsum.status},
                             {"reason", einsum.reason},
                             {"ops", einsum.ops},
                             {"exact_check", einsum.exact_check}});
  }
  return json;
}

Json JsonOf(const WorkEstimate& estimate) {
  return {{"multiply_adds", estimate.multiply_adds},
          {"bytes_moved", estimate.bytes_moved},
          {"seconds", estimate.seconds}};
}

Json JsonOf(const Report& report) {
  return {
      {"written", report.written},
      {"refusal", report.refusal},
      {"operators", {{"before", report.operators_before}, {"after", report.operators_after}}},
      {"estimate", {{"before", JsonOf(report.estimate_before)}, {"after", JsonOf(report.estimate_after)}}},
      {"passes", report.passes},
      {"einsum", JsonOf(report.einsums)},
      {"verification", JsonOf(report.verification)},
      {"notes", report.notes}};
}

// Names in a model may be any bytes.
std::string Dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

}  // namespace

std::string ToJson(const Report& report) {
  return TextOrNothing([&] { return Dump(JsonOf(report)); });
}

std::string ToJson(const VerificationReport& verification) {
  return TextOrNothing([&] { return Dump({{"verification", JsonOf(verification)}}); });
}

}  // namespace onnxopt
