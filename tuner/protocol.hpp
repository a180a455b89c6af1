// What the parent and its worker say to each other. A request is one line of JSON, [method, arguments...], naming a
// method of Testbed. The answer is {"result": ...}, or {"error": kind, "message": ...} for an exception.
#pragma once

#include "bench/testbed.hpp"
#include "core/json.hpp"

namespace convtune {

enum class ErrorKind { unsupported, out_of_memory, machine, hang, fault };
constexpr auto enum_names(ErrorKind /*tag*/) {
  return std::array{"unsupported", "out_of_memory", "machine", "hang", "fault"};
}

// Both ends are the same program, so these forms can change freely.
inline void to_json(Json& json, const CandidateId& candidate) {
  json = Json::array({candidate.provider, candidate.config});
}
inline void from_json(const Json& json, CandidateId& candidate) { candidate = {json.at(0), json.at(1)}; }

inline void to_json(Json& json, const Inventory& inventory) {
  json = Json::array({inventory.environment, inventory.providers, inventory.warning});
}
inline void from_json(const Json& json, Inventory& inventory) {
  json.at(0).get_to(inventory.environment);
  json.at(1).get_to(inventory.providers);
  json.at(2).get_to(inventory.warning);
}

inline void to_json(Json& json, const LoadedProblem& loaded) {
  json = Json::array({loaded.ceilings, loaded.operand_sets});
}
inline void from_json(const Json& json, LoadedProblem& loaded) {
  json.at(0).get_to(loaded.ceilings);
  json.at(1).get_to(loaded.operand_sets);
}

inline void to_json(Json& json, const Feedback& feedback) { json = Json::array({feedback.round, feedback.measured}); }
inline void from_json(const Json& json, Feedback& feedback) {
  json.at(0).get_to(feedback.round);
  json.at(1).get_to(feedback.measured);
}

inline void to_json(Json& json, const Proposal& proposal) {
  json["config"] = proposal.config;
  json["roles"] = proposal.roles;
  json["why_unknown"] = proposal.why_unknown;
  put_optional(json, "claimed_us", proposal.claimed_us);
}
inline void from_json(const Json& json, Proposal& proposal) {
  json.at("config").get_to(proposal.config);
  json.at("roles").get_to(proposal.roles);
  json.at("why_unknown").get_to(proposal.why_unknown);
  get_optional(json, "claimed_us", proposal.claimed_us);
}

inline void to_json(Json& json, const Verdict& verdict) {
  json["fault"] = verdict.fault;
  json["coverage"] = verdict.coverage;
  put_optional(json, "error", verdict.error);
}
inline void from_json(const Json& json, Verdict& verdict) {
  json.at("fault").get_to(verdict.fault);
  json.at("coverage").get_to(verdict.coverage);
  get_optional(json, "error", verdict.error);
}

}  // namespace convtune
