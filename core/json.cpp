#include "core/json.hpp"

#include "core/problem_text.hpp"

namespace convtune {

std::string to_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

void to_json(Json& json, const Problem& problem) { json = to_text(problem); }

void from_json(const Json& json, Problem& problem) {
  problem = parse_problem(json.get_ref<const std::string&>()).problem;
}

void to_json(Json& json, const Timing& timing) {
  json["time_us"] = timing.time_us;
  json["low_us"] = timing.low_us;
  json["high_us"] = timing.high_us;
  json["samples"] = timing.samples;
}

void from_json(const Json& json, Timing& timing) {
  json.at("time_us").get_to(timing.time_us);
  json.at("low_us").get_to(timing.low_us);
  json.at("high_us").get_to(timing.high_us);
  json.at("samples").get_to(timing.samples);
}

void to_json(Json& json, const PlanInfo& plan) {
  json["workspace_bytes"] = plan.workspace_bytes;
  json["alignment_bytes"] = plan.alignment_bytes;
  json["numerics"] = plan.numerics;
  json["deterministic"] = plan.deterministic;
  if (plan.dependent_launch) json["dependent_launch"] = true;
  if (!plan.notes.empty()) json["notes"] = plan.notes;
  if (plan.prepared_bytes > 0) json["prepared_bytes"] = plan.prepared_bytes;
  if (plan.any_size) json["any_size"] = true;
}

void from_json(const Json& json, PlanInfo& plan) {
  json.at("workspace_bytes").get_to(plan.workspace_bytes);
  json.at("alignment_bytes").get_to(plan.alignment_bytes);
  json.at("numerics").get_to(plan.numerics);
  json.at("deterministic").get_to(plan.deterministic);
  plan.dependent_launch = json.value("dependent_launch", false);
  plan.notes = json.value("notes", "");
  plan.prepared_bytes = json.value("prepared_bytes", std::int64_t{0});
  plan.any_size = json.value("any_size", false);
}

void to_json(Json& json, const Measurement& measurement) {
  json["provider"] = measurement.provider;
  json["config"] = measurement.config;
  json["status"] = measurement.status;
  if (!measurement.reason.empty()) json["reason"] = measurement.reason;
  json["stage"] = measurement.stage;
  json["roles"] = measurement.roles;
  put_optional(json, "timing", measurement.timing);
  put_optional(json, "host_us", measurement.host_us);
  put_optional(json, "claimed_us", measurement.claimed_us);
  put_optional(json, "error", measurement.error);
  put_optional(json, "verified", measurement.verified);
  if (!measurement.second_size.empty()) json["second_size"] = measurement.second_size;
  put_optional(json, "plan", measurement.plan);
}

void from_json(const Json& json, Measurement& measurement) {
  json.at("provider").get_to(measurement.provider);
  json.at("config").get_to(measurement.config);
  json.at("status").get_to(measurement.status);
  measurement.reason = json.value("reason", "");
  json.at("stage").get_to(measurement.stage);
  json.at("roles").get_to(measurement.roles);
  get_optional(json, "timing", measurement.timing);
  get_optional(json, "host_us", measurement.host_us);
  get_optional(json, "claimed_us", measurement.claimed_us);
  get_optional(json, "error", measurement.error);
  get_optional(json, "verified", measurement.verified);
  measurement.second_size = json.value("second_size", "");
  get_optional(json, "plan", measurement.plan);
}

void to_json(Json& json, const Ceilings& ceilings) {
  json["tflops"] = ceilings.tflops;
  json["gbps"] = ceilings.gbps;
  json["launch_us"] = ceilings.launch_us;
}

void from_json(const Json& json, Ceilings& ceilings) {
  json.at("tflops").get_to(ceilings.tflops);
  json.at("gbps").get_to(ceilings.gbps);
  json.at("launch_us").get_to(ceilings.launch_us);
}

void to_json(Json& json, const Environment& environment) {
  json["gpu"] = environment.gpu;
  json["multiprocessors"] = environment.multiprocessors;
  json["driver"] = environment.driver;
  json["cudnn"] = environment.cudnn;
  json["convtune"] = environment.convtune;
}

void from_json(const Json& json, Environment& environment) {
  json.at("gpu").get_to(environment.gpu);
  json.at("multiprocessors").get_to(environment.multiprocessors);
  json.at("driver").get_to(environment.driver);
  json.at("cudnn").get_to(environment.cudnn);
  json.at("convtune").get_to(environment.convtune);
}

void to_json(Json& json, const ProviderInfo& provider) {
  json["name"] = provider.name;
  json["vendor"] = provider.vendor;
  json["versions"] = provider.versions;
}

void from_json(const Json& json, ProviderInfo& provider) {
  json.at("name").get_to(provider.name);
  json.at("vendor").get_to(provider.vendor);
  json.at("versions").get_to(provider.versions);
}

}  // namespace convtune
