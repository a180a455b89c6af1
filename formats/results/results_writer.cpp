#include "formats/problems/problem_csv.hpp"
#include "formats/results/result_columns.hpp"
#include "formats/results/results_csv.hpp"

namespace convtune {
namespace {

template <class Struct, class Value>
std::optional<Value> member_of(const std::optional<Struct>& whole, Value Struct::* member) {
  return whole ? std::optional((*whole).*member) : std::nullopt;
}

template <class Value>
std::optional<Value> unless_zero(Value value) {
  return value > 0 ? std::optional(value) : std::nullopt;
}

std::string roles_text(const std::set<Role>& roles) {
  std::string text;
  for (const Role role : roles) text.append(text.empty() ? "" : "+").append(name_of(role));
  return text;
}

/// `candidate` is null in the one row of a layer on which nothing was tried.
std::string result_row(const LayerResult& result, const Measurement* candidate) {
  const Measurement none;
  const Measurement& m = candidate != nullptr ? *candidate : none;
  const Problem& problem = result.layer.problem;
  const auto per_us = [&](double amount) {
    return m.timing && m.time_us() > 0 ? std::optional(amount / m.time_us()) : std::nullopt;
  };
  CsvLine line = problem_cells(result.layer);
  line.text(m.provider).text(m.config).text(candidate != nullptr ? name_of(m.status) : "").text(m.reason);
  for (const auto time : {&Timing::time_us, &Timing::low_us, &Timing::high_us}) line.time(member_of(m.timing, time));
  line.integer(member_of(m.timing, &Timing::samples));
  line.text(candidate != nullptr ? name_of(m.stage) : "").text(name_of(result.l2)).time(m.host_us);
  line.integer(member_of(m.plan, &PlanInfo::workspace_bytes)).boolean(member_of(m.plan, &PlanInfo::deterministic));
  line.real(m.error, 3).text(m.verified ? name_of(*m.verified) : "");
  line.real(per_us(problem.flops() / 1e6), 4).real(per_us(problem.traffic_bytes() / 1e3), 5);
  line.time(limit_us(problem, result.ceilings)).text(roles_text(m.roles));
  const Environment& environment = result.environment;
  line.text(environment.gpu).text(environment.driver).text(environment.cudnn).text(environment.convtune);
  line.time(m.claimed_us).text(m.plan ? name_of(m.plan->numerics) : "");
  line.integer(member_of(m.plan, &PlanInfo::alignment_bytes)).boolean(member_of(m.plan, &PlanInfo::dependent_launch));
  line.text(member_of(m.plan, &PlanInfo::notes).value_or(""));
  line.integer(unless_zero(environment.multiprocessors));
  line.real(unless_zero(result.ceilings.tflops), 5).real(unless_zero(result.ceilings.gbps), 5);
  line.time(unless_zero(result.ceilings.launch_us));
  line.integer(is_in_first_formats(problem) ? kFirstResultsFormat : kResultsFormat).text(name_of(result.objective));
  line = with_closing_cells(line, problem);
  line.integer(member_of(m.plan, &PlanInfo::prepared_bytes)).boolean(member_of(m.plan, &PlanInfo::any_size));
  return line.text(m.second_size).time(m.sustained_us).str();
}

}  // namespace

std::string results_header() {
  CsvLine line = problem_header_cells();
  for (const char* name : enum_names(ResultColumn{})) {
    if (name == name_of(ResultColumn::prepared_bytes)) line = with_closing_headings(line);
    line.text(name);
  }
  return line.str();
}

std::string results_rows(const LayerResult& result) {
  if (result.candidates.empty()) return result_row(result, nullptr);
  std::string rows;
  for (const Measurement& candidate : result.candidates) rows += result_row(result, &candidate);
  return rows;
}

}  // namespace convtune
