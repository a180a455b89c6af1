#include "kernels/family.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "core/tensors.hpp"

namespace convtune {
namespace {

/// How many of the fastest candidates have their neighbours tried in this round.
std::size_t climbers(Effort effort, int round) {
  if (effort == Effort::exhaustive) return round < 6 ? 4 : 0;
  return effort == Effort::normal && round == 0 ? 2 : 0;
}

constexpr std::size_t kRelaunchedCandidates = 2;
// One in so many of the first round is tried for any size, if it is among the fastest.
constexpr std::size_t kCandidatesPerAnySize = 4;

}  // namespace

std::optional<std::string> find_pass_or_rank_obstacle(const Problem& problem) {
  if (problem.pass != Pass::fwd) return fmt::format("has no kernel for {}", name_of(problem.pass));
  if (problem.is_3d()) return "has no kernel for three dimensions";
  return std::nullopt;
}

void require_wide_type(const Problem& problem) {
  if (has_eight_bits(problem.dtype)) throw Unsupported(fmt::format("has no kernel for {}", name_of(problem.dtype)));
}

void require_fusable(const Problem& problem) {
  if (problem.prologue != Prologue{}) throw Unsupported("fuses no prologue");
  for (const Tensor tensor : {Tensor::x, Tensor::y, Tensor::residual}) {
    const TensorShape shape = shape_of(problem, tensor);
    const std::int64_t piece = std::gcd(shape.channels, 16 / element_bytes(type_of(problem, tensor)));
    if (problem.layout == Layout::nhwc && shape.pitch() % piece != 0)
      throw Unsupported(fmt::format("needs {}_channels to be a multiple of {}", name_of(tensor), piece));
  }
}

KernelFamily::KernelFamily(std::string name, int revision, Device device, Compiler& compiler,
                           std::vector<std::string> step_files)
    : name_(std::move(name)),
      revision_(revision),
      files_(std::move(step_files)),
      device_(std::move(device)),
      compiler_(compiler) {
  files_.push_back("kernels/" + name_ + "/" + name_ + ".cuh");
}

ProviderInfo KernelFamily::info() const {
  return {
      .name = name_,
      .versions = {{name_, fmt::format("{}.{}", revision_, kernel_code_version(files_))}, {"nvrtc", nvrtc_version()}}};
}

std::vector<std::string> KernelFamily::any_size_variants(const Problem& problem, const std::string& config) const {
  if (is_for_any_size(config)) return {};
  const std::string variant = generalised(problem, config) + std::string(kAnySizeSetting);
  try {
    source(problem, variant);
    return {variant};
  } catch (const Unsupported&) {
    return {};
  }
}

std::vector<std::string> KernelFamily::first_round(const Problem& problem, Effort effort) const {
  std::vector<std::string> configs = rank(problem, first_round_size(problem, effort));
  std::ranges::copy(any_size_variants(problem, configs.at(0)), std::back_inserter(configs));
  return configs;
}

std::vector<Proposal> KernelFamily::propose(const Problem& problem, Effort effort) {
  std::vector<Proposal> proposals;
  for (const auto& config : first_round(problem, effort)) proposals.push_back({.config = config});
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
  add_for_fastest(effort == Effort::quick ? 0 : first_round_size(problem, effort) / kCandidatesPerAnySize,
                  [&](const auto& config) { return any_size_variants(problem, config); });
  return proposals;
}

void KernelFamily::start_compiling(const Problem& problem, std::span<const std::string> configs, Need need) {
  for (const auto& config : configs) {
    try {
      compiler_.start(source(problem, config), need);
      for (const std::string& step : step_sources(problem, config)) compiler_.start(step, need);
    } catch (const Unsupported&) {
      continue;  // plan says why
    }
  }
}

void KernelFamily::anticipate(const Problem& problem, Effort effort) {
  start_compiling(problem, first_round(problem, effort), Need::later);
}

void KernelFamily::prepare(const Problem& problem, std::span<const std::string> configs) {
  start_compiling(problem, configs, Need::soon);
}

std::unique_ptr<Plan> KernelFamily::plan(const Problem& problem, const std::string& config) {
  return make_plan(problem, config, source(problem, config));
}

}  // namespace convtune
