#include "kernels/family.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"

namespace convtune {
namespace {

/// How many of the fastest candidates have their neighbours tried in this round.
std::size_t climbers(Effort effort, int round) {
  if (effort == Effort::exhaustive) return round < 6 ? 4 : 0;
  return effort == Effort::normal && round == 0 ? 2 : 0;
}

constexpr std::size_t kRelaunchedCandidates = 2;

}  // namespace

void require_planar_forward(const Problem& problem) {
  if (problem.pass != Pass::fwd) throw Unsupported(fmt::format("has no kernel for {}", name_of(problem.pass)));
  if (problem.is_3d()) throw Unsupported("has no kernel for three dimensions");
}

KernelFamily::KernelFamily(std::string name, int revision, Device device, Compiler& compiler)
    : name_(std::move(name)), revision_(revision), device_(std::move(device)), compiler_(compiler) {}

ProviderInfo KernelFamily::info() const {
  std::string sources;
  for (const auto& file : kernel_sources()) {
    const auto is_in = [&](const std::string& folder) { return file.path.starts_with("kernels/" + folder + "/"); };
    if (is_in("device") || is_in("steps") || is_in(name_)) sources += file.text;
  }
  return {.name = name_,
          .versions = {{name_, fmt::format("{}.{:.8}", revision_, digest(sources))}, {"nvrtc", nvrtc_version()}}};
}

std::vector<Proposal> KernelFamily::propose(const Problem& problem, Effort effort) {
  std::vector<Proposal> proposals;
  for (auto& config : rank(problem, first_round_size(problem, effort)))
    proposals.push_back({.config = std::move(config)});
  return proposals;
}

std::vector<Proposal> KernelFamily::refine(const Problem& problem, Effort effort, const Feedback& feedback,
                                           TrialMemory& /*memory*/) {
  std::vector<const Measurement*> fastest;
  std::set<std::string> tried;
  for (const auto& candidate : feedback.measured) {
    tried.insert(candidate.config);
    if (candidate.status == Status::ok) fastest.push_back(&candidate);
  }
  std::ranges::sort(fastest, {}, &Measurement::time_us);

  std::vector<Proposal> proposals;
  const auto add_for_fastest = [&](std::size_t count, const auto& variations_of) {
    for (const auto* candidate : std::span(fastest).first(std::min(count, fastest.size()))) {
      for (auto& config : variations_of(candidate->config)) {
        if (tried.insert(config).second) proposals.push_back({.config = std::move(config)});
      }
    }
  };
  add_for_fastest(climbers(effort, feedback.round), [&](const auto& config) { return neighbours(problem, config); });
  add_for_fastest(kRelaunchedCandidates, [&](const auto& config) { return launch_variants(config); });
  return proposals;
}

void KernelFamily::start_compiling(const Problem& problem, std::span<const std::string> configs, Need need) {
  for (const auto& config : configs) {
    try {
      compiler_.start(source(problem, config), need);
      if (&config == &configs.front()) {
        if (const auto step = step_source(problem)) compiler_.start(*step, need);
      }
    } catch (const Unsupported&) {
      continue;  // plan says why
    }
  }
}

void KernelFamily::anticipate(const Problem& problem, Effort effort) {
  start_compiling(problem, rank(problem, first_round_size(problem, effort)), Need::later);
}

void KernelFamily::prepare(const Problem& problem, std::span<const std::string> configs) {
  start_compiling(problem, configs, Need::soon);
}

std::unique_ptr<Plan> KernelFamily::plan(const Problem& problem, const std::string& config) {
  return make_plan(problem, config, compiler_.compile(source(problem, config)));
}

}  // namespace convtune
