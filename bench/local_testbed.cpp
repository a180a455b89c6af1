#include "bench/local_testbed.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "bench/statistics.hpp"
#include "bench/stopwatch.hpp"
#include "core/error.hpp"

namespace convtune {
namespace {

// The finalists' graphs stay; the hundreds that are screened need not.
constexpr std::size_t kMaxRecordings = 64;

// A wait on the host is too coarse a timer for anything shorter: it may hold another process's turn of 2 ms.
constexpr double kShortestHostTimingUs = 5000;
// A run this long is not repeated for a rough time, whatever its rivals take.
constexpr double kLongestProbeUs = 100'000;
// What such a wait may add to the device's own time.
constexpr double kWakingUs = 200;

// A call that keeps the host this long launches hundreds of kernels, as one of cuDNN's engines does with many groups.
// Their graph would take seconds to build, and could not make up this factor.
constexpr double kLongCallUs = 2000;
constexpr double kMostGraphGain = 20;
// Where a call launches tens of thousands, as FFT tiling does with a large filter, a graph saves only part of each
// launch.
constexpr double kMostHugeGraphGain = 4;
// On a slow layer, a first call that takes longer is not put down to the loading of its kernels, and is not repeated.
constexpr double kLongestLoadingUs = 3e6;
// Nor is a later call this long put down to a stall on the host.
constexpr double kLongestRetakenCallUs = 500'000;

// A kernel that hangs mostly does so at once. Seeing that here is quicker than the parent's deadline, which must allow
// for compiling.
constexpr double kFirstRunPatienceS = 2;

}  // namespace

double slowest_run_s(const Problem& problem, bool on_gpu) {
  return (problem.flops() + 4 * problem.traffic_bytes()) / (on_gpu ? 5e10 : 2e7);
}

int launches_for(double time_us, double sample_us, int operand_sets) {
  return static_cast<int>(std::clamp<double>(sample_us / time_us, 1, std::min(operand_sets, kMaxLaunches)));
}

LocalTestbed::LocalTestbed(Device device, const ProviderFactory& make_providers, OuterCompiler compile)
    : device_(std::move(device)),
      compiler_(device_.capability, default_kernel_cache_folder(), bench_sources(), {.outer = std::move(compile)}) {
  for (auto& provider : make_providers(device_, compiler_)) {
    auto name = provider->info().name;
    providers_.emplace_back(std::move(name), std::move(provider));
  }
}

Inventory LocalTestbed::inventory() {
  Inventory inventory{{.gpu = device_.name,
                       .multiprocessors = device_.multiprocessors,
                       .driver = device_.is_gpu() ? driver_version() : "",
                       .convtune = std::string(version())}};
  for (const auto& [name, provider] : providers_) {
    inventory.providers.push_back(provider->info());
    const Versions& versions = inventory.providers.back().versions;
    if (versions.contains("cudnn")) inventory.environment.cudnn = versions.at("cudnn");
  }
  if (device_.is_under_mps) {
    inventory.warning =
        "this GPU is shared through MPS. A candidate that faults or hangs, or a run that is stopped, can harm "
        "its other clients: tune on a GPU that serves nothing else";
  }
  return inventory;
}

Backend& LocalTestbed::backend() {
  if (backend_) return *backend_;
  backend_ = device_.is_gpu() ? make_gpu_backend(device_, compiler_) : make_cpu_backend(device_);
  if (device_.is_gpu() && std::getenv("CONVTUNE_NO_MONITOR") == nullptr)
    guard_ = SampleGuard(start_monitor([uuid = gpu_uuid(*device_.gpu_index)] { return open_nvml_probe(uuid); }));
  return *backend_;
}

void LocalTestbed::check_health() {
  if (backend_) backend_->synchronize();
}

Provider& LocalTestbed::provider_named(const std::string& name) {
  const auto found = std::ranges::find_if(providers_, [&](const auto& provider) { return provider.first == name; });
  if (found == providers_.end()) throw Unsupported("no provider is named " + name);
  return *found->second;
}

void LocalTestbed::anticipate(const std::string& provider, const Problem& problem, Effort effort) {
  if (device_.is_gpu()) {
    using enum Task::Kind;
    for (const auto kind : {fill, reference, find_not_byte, find_altered, compare, fingerprint})
      compiler_.start(task_source(problem.dtype, kind), Need::soon);
  }
  backend();  // makes the right GPU current
  provider_named(provider).anticipate(problem, effort);
}

LoadedProblem LocalTestbed::load(const Problem& problem, L2Mode l2) {
  if (with_permitted_type(problem) != problem)
    throw MachineError("NVIDIA_TF32_OVERRIDE=0 is set, so a tf32 problem cannot be timed as one: unset it");
  recordings_.clear();
  uncaptured_.clear();
  fingerprints_.clear();
  plans_.clear();
  prepared_for_.reset();
  if (!ceilings_.contains(problem.dtype)) {
    arena_.reset();
    ceilings_[problem.dtype] = backend().measure_ceilings(problem.dtype);
  }
  const Ceilings& ceilings = ceilings_.at(problem.dtype);
  // Twice what the limit asks for: Winograd and FFT can beat it.
  const int sets = launches_for(limit_us(problem, ceilings).value_or(1), 2 * kFinalSampleUs, kMaxLaunches);
  if (!arena_) arena_.emplace(backend());
  arena_->load(problem, l2 == L2Mode::cold ? sets : 1);
  verifier_.emplace(backend(), *arena_);
  l2_ = l2;
  return {ceilings, l2 == L2Mode::cold ? arena_->sets() : kMaxLaunches};
}

std::vector<Proposal> LocalTestbed::propose(const std::string& provider, Effort effort) {
  return provider_named(provider).propose(problem(), effort);
}

std::vector<Proposal> LocalTestbed::refine(const std::string& provider, Effort effort, const Feedback& feedback) {
  return provider_named(provider).refine(problem(), effort, feedback, *this);
}

void LocalTestbed::prepare(const std::string& provider, const std::vector<std::string>& configs) {
  provider_named(provider).prepare(problem(), configs);
}

Operands LocalTestbed::lend(std::int64_t workspace_bytes) {
  backend().synchronize();
  arena_->reserve_workspace(workspace_bytes);
  return arena_->operands(0);
}

const Plan& LocalTestbed::plan_of(const CandidateId& candidate) {
  if (!plans_.contains(candidate))
    plans_.emplace(candidate, provider_named(candidate.provider).plan(problem(), candidate.config));
  return *plans_.at(candidate);
}

const Plan& LocalTestbed::runnable(const CandidateId& candidate) {
  const Plan& plan = plan_of(candidate);
  arena_->reserve_for(plan.info());
  if (plan.info().prepared_bytes > 0 && std::exchange(prepared_for_, candidate) != candidate) {
    for (int set = 0; set < arena_->sets(); ++set) plan.prepare_filter(arena_->operands(set), backend().stream());
  }
  return plan;
}

PlanInfo LocalTestbed::plan(const CandidateId& candidate) {
  PlanInfo info = plan_of(candidate).info();
  if (uncaptured_.contains(candidate))
    info.notes += std::string(info.notes.empty() ? "" : "; ") + "timed outside a CUDA graph";
  return info;
}

std::vector<double> LocalTestbed::scalings(const CandidateId& candidate, const std::vector<Problem>& others) {
  std::vector<double> factors;
  for (const Problem& other : others)
    factors.push_back(provider_named(candidate.provider).scaling(problem(), other, candidate.config).value_or(0));
  return factors;
}

double LocalTestbed::probe_us(const CandidateId& candidate, double give_up_us) {
  const Plan& plan = runnable(candidate);
  Stopwatch stopwatch;
  plan.launch(arena_->operands(0), backend().stream());
  double call_us = stopwatch.elapsed_us();
  // On the GPU the first call's own time goes to loading kernels, so only the wait after it counts.
  if (device_.is_gpu()) stopwatch = {};
  const double patience_s = kFirstRunPatienceS + slowest_run_s(problem(), device_.is_gpu());
  // Only time after which the device was still seen busy counts: this thread may be kept waiting itself.
  double waited_us = stopwatch.elapsed_us();
  for (double asked_us = waited_us; !backend().is_idle(); asked_us = stopwatch.elapsed_us()) {
    waited_us = asked_us;
    if (waited_us > patience_s * 1e6) throw Hang(fmt::format("still running after {:.3g} s", patience_s));
  }
  backend().synchronize();
  const double hopeless_call_us =
      std::max({kLongCallUs, std::min(kMostGraphGain * give_up_us, kLongestProbeUs), kMostHugeGraphGain * give_up_us});
  if (device_.is_gpu() && give_up_us > kLongestProbeUs && call_us > std::max(kLongestLoadingUs, hopeless_call_us))
    return call_us + waited_us;
  if (waited_us > std::clamp(2 * give_up_us, kShortestHostTimingUs, kLongestProbeUs)) return waited_us;
  for (int retakes = 0; device_.is_gpu() && call_us > hopeless_call_us; ++retakes) {
    if (retakes > 0 && call_us > kLongestRetakenCallUs) return call_us;
    if (retakes == 2)
      return backend().time_us([&] { plan.launch(arena_->operands(0), backend().stream()); }, 1, l2_).front();
    call_us = host_us(candidate, 1);
  }
  // A stall on the host can pass for device time. So a slow sample is taken again, unless the wait was as slow.
  const double first_us = sample_us(candidate, 1, 1).front();
  return first_us > give_up_us && waited_us < give_up_us + kWakingUs
             ? std::min(first_us, std::ranges::min(sample_us(candidate, 1, 2)))
             : first_us;
}

double LocalTestbed::load_us(int calls) const {
  const double tflops = ceilings_.at(problem().dtype).tflops;
  return device_.is_gpu() && tflops > 0 ? calls * problem().flops() / (tflops * 1e6) : 0;
}

std::vector<double> LocalTestbed::paced_times_us(const Recording& recording, int launches, int count) {
  const double sample_load_us = load_us(l2_ == L2Mode::warm ? 2 * launches : launches);
  std::vector<double> times_us;
  while (std::ssize(times_us) < count) {
    const int burst = samples_per_burst(sample_load_us, count - static_cast<int>(times_us.size()));
    pacer_.run(burst * sample_load_us,
               [&] { std::ranges::copy(backend().time_us(recording, burst, l2_), std::back_inserter(times_us)); });
  }
  return times_us;
}

const Recording& LocalTestbed::recording_of(const CandidateId& candidate, int launches) {
  const Plan& plan = runnable(candidate);
  if (recordings_.size() >= kMaxRecordings && !recordings_.contains(candidate)) recordings_.clear();
  Recorded& recorded = recordings_[candidate];
  if (recorded.launches != launches || recorded.moves != arena_->moves()) {
    const auto launch_all = [this, &plan, launches] {
      for (int i = 0; i < launches; ++i) plan.launch(arena_->operands(i % arena_->sets()), backend().stream());
    };
    recorded = {launches, arena_->moves(), backend().record(launch_all)};
    if (!recorded.recording) {
      recorded.recording = launch_all;  // as its users would have to
      uncaptured_.insert(candidate);
    }
  }
  return recorded.recording;
}

std::vector<double> LocalTestbed::sample_us(const CandidateId& candidate, int launches, int count) {
  const Recording& recording = recording_of(candidate, launches);
  auto samples = guard_.take([&] { return paced_times_us(recording, launches, count); });
  for (double& sample : samples) sample /= launches;
  return samples;
}

double LocalTestbed::burst_us(const CandidateId& candidate, int launches, int replays) {
  const Recording& recording = recording_of(candidate, launches);
  const auto replay_all = [&] {
    for (int i = 0; i < replays; ++i) recording();
  };
  return backend().time_us(replay_all, 1, L2Mode::cold).front() / replays / launches;
}

Verdict LocalTestbed::verify(const CandidateId& candidate) {
  const Plan& plan = runnable(candidate);
  const auto recorded = recordings_.find(candidate);
  const bool is_recorded = recorded != recordings_.end() && recorded->second.moves == arena_->moves();
  Verdict verdict = verifier_.value().verify(plan, is_recorded ? recorded->second.recording : Recording());
  fingerprints_[candidate] = verdict.fingerprint;
  return verdict;
}

bool LocalTestbed::is_repeatable(const CandidateId& candidate, int runs) {
  return verifier_.value().is_repeatable(runnable(candidate), runs, fingerprints_[candidate]);
}

double LocalTestbed::host_us(const CandidateId& candidate, int calls) {
  const Plan& plan = runnable(candidate);
  std::vector<double> times_us;
  pacer_.run(load_us(calls), [&] {
    for (int i = 0; i < calls; ++i) {
      const Operands operands = arena_->operands(i % arena_->sets());
      const Stopwatch stopwatch;
      plan.launch(operands, backend().stream());
      times_us.push_back(stopwatch.elapsed_us());
    }
    backend().synchronize();
  });
  return summarize(times_us).time_us;
}

}  // namespace convtune
