// convtune-gbench: the candidates as Google Benchmark rows, measured by convtune's own timer in its worker process.
#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <cstdlib>
#include <deque>

#include "cache/cache.hpp"
#include "cli/entry.hpp"
#include "cli/options/devices.hpp"
#include "cli/outputs.hpp"
#include "core/problem_text.hpp"
#include "providers/providers.hpp"
#include "report/figures.hpp"
#include "tuner/trial.hpp"
#include "tuner/worker.hpp"

namespace convtune {
namespace {

// Only the calls count towards the minimum, not the flush before each sample, so the usual half second would take ten.
#ifdef CONVTUNE_MIN_TIME_HAS_UNIT
constexpr const char* kDefaultMinTime = "--benchmark_min_time=0.01s";
#else
constexpr const char* kDefaultMinTime = "--benchmark_min_time=0.01";
#endif

struct GbenchOptions {
  InputRequest input;
  DeviceOptions device;
  std::string cache;
  std::string output;  ///< Google Benchmark's
};

/// The file that Google Benchmark will write, or nothing. It keeps its flags to itself.
std::string benchmark_output(const std::vector<char*>& arguments) {
  constexpr std::string_view flag = "--benchmark_out=";
  const char* variable = std::getenv("BENCHMARK_OUT");
  std::string output = variable == nullptr ? "" : variable;
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(flag)) output = argument.substr(flag.size());
  }
  return output;
}

class Rows {
 public:
  explicit Rows(OpenDevice device) : device_(std::move(device)) {}

  const Environment& environment() const { return device_.environment; }
  ExitStatus status() const { return status_; }

  /// A row for each candidate of the search's first round, and of the cache, that can be planned.
  void add(const Layer& layer, const Cache* cache) {
    const std::size_t before = candidates_.size();
    if (Measurement loading; !attempt(loading, [&] { load(layer.problem); })) {
      fail(layer.name, loading.reason,
           loading.status == Status::over_limit ? ExitStatus::machine_lacks : ExitStatus::failed);
      return;
    }
    const CacheEntry* entry =
        cache == nullptr ? nullptr : cache->find(make_key(layer.problem, environment(), device_.search.l2));
    for (const auto& provider : device_.search.providers) {
      for (const auto& config : configs_of(provider, entry))
        add_row(layer.problem, {.provider = provider.name, .config = config});
    }
    if (candidates_.size() == before) fail(layer.name, "no candidate is valid", ExitStatus::failed);
  }

 private:
  void fail(std::string_view name, std::string_view reason, ExitStatus status) {
    print_error(fmt::format("{}: {}", name, reason));
    status_ = std::max(status_, status);
  }

  void load(const Problem& problem) {
    if (loaded_ == problem) return;
    loaded_.reset();
    const LoadedProblem loaded = device_.testbed->load(problem, device_.search.l2);
    limit_us_ = limit_us(problem, loaded.ceilings).value_or(0);
    launches_ = launches_for(limit_us_, kFinalSampleUs, loaded.operand_sets);
    loaded_ = problem;
  }

  std::vector<std::string> configs_of(const ProviderInfo& provider, const CacheEntry* entry) {
    std::vector<std::string> configs;
    const auto add_new = [&](const std::string& config) {
      if (std::ranges::count(configs, config) == 0) configs.push_back(config);
    };
    Measurement asking;
    attempt(asking, [&] {
      for (const auto& proposal : device_.testbed->propose(provider.name, device_.search.effort))
        add_new(proposal.config);
      if (entry != nullptr) {
        for (const auto& kept : to_result(*entry, {}, {.providers = {provider}}).candidates) add_new(kept.config);
      }
      device_.testbed->prepare(provider.name, configs);
    });
    if (asking.status != Status::unsupported) fail(provider.name, asking.reason, ExitStatus::failed);
    return configs;
  }

  void add_row(const Problem& problem, Measurement planned) {
    const bool can_run = attempt(planned, [&] { planned.plan = device_.testbed->plan(id_of(planned)); });
    if (!can_run && planned.status == Status::unsupported) return;
    Measurement& candidate = candidates_.emplace_back(std::move(planned));
    std::string name = fmt::format("{}/{}/{}", to_text(problem), candidate.provider, candidate.config);
    std::ranges::replace(name, ' ', ',');
    benchmark::RegisterBenchmark(
        name.c_str(), [this, problem, &candidate](benchmark::State& state) { run(state, problem, candidate); })
        ->UseManualTime()
        ->Unit(benchmark::kMicrosecond);
  }

  void run(benchmark::State& state, const Problem& problem, Measurement& candidate) {
    if (candidate.reason.empty()) attempt(candidate, [&] { measure(state, problem, candidate); });
    if (candidate.status == Status::ok) return;
    state.SkipWithError(fmt::format("{}: {}", name_of(candidate.status), candidate.reason).c_str());
    const bool is_at_fault = candidate.status != Status::unsupported && candidate.status != Status::over_limit;
    if (is_at_fault) status_ = std::max(status_, ExitStatus::failed);
  }

  void measure(benchmark::State& state, const Problem& problem, Measurement& candidate) {
    load(problem);
    if (!candidate.verified) {
      device_.testbed->probe_us(id_of(candidate), 0);  // the quickest way to see a hang
      verify(*device_.testbed, candidate);
    }
    if (candidate.status != Status::ok) return;
    double total_us = 0;
    while (state.KeepRunningBatch(launches_)) {
      const double sample_us = launches_ * device_.testbed->sample_us(id_of(candidate), launches_, 1).front();
      state.SetIterationTime(sample_us / 1e6);
      total_us += sample_us;
    }
    const double time_us = total_us / static_cast<double>(state.iterations());
    state.counters["tflops"] = tflops_at(problem, time_us);
    state.counters["gbps"] = gbps_at(problem, time_us);
    state.counters["limit_us"] = limit_us_;
    state.counters["workspace_bytes"] = static_cast<double>(candidate.plan->workspace_bytes);
    state.counters["error"] = candidate.error.value_or(0);
  }

  OpenDevice device_;
  std::deque<Measurement> candidates_;  ///< the rows refer to them
  std::optional<Problem> loaded_;
  double limit_us_ = 0;
  int launches_ = 1;
  ExitStatus status_ = ExitStatus::done;
};

ExitStatus run_benchmarks(const GbenchOptions& options) {
  if (!options.output.empty()) check_output("--benchmark_out", options.output, options.input.inputs);
  const auto layers = load_permitted_layers(options.input);
  const auto cache = options.cache.empty() ? std::nullopt : std::optional(Cache::read(options.cache));
  Rows rows(open_device(options.device));
  for (const auto& layer : layers) rows.add(layer, cache ? &*cache : nullptr);
  const Environment& environment = rows.environment();
  for (const auto& [key, value] : {std::pair{"gpu", environment.gpu},
                                   {"driver", environment.driver},
                                   {"cudnn", environment.cudnn},
                                   {"convtune", environment.convtune}}) {
    if (!value.empty()) benchmark::AddCustomContext(key, value);
  }
  const bool any_matched = benchmark::RunSpecifiedBenchmarks() > 0;
  benchmark::Shutdown();
  return any_matched || rows.status() != ExitStatus::done ? rows.status() : ExitStatus::bad_input;
}

}  // namespace
}  // namespace convtune

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): CLI11 throws here only for a mistake of ours
  using namespace convtune;
  serve_if_worker(argc, argv, make_providers);

  // Google Benchmark takes its own flags out, and a later one overrides our default. The help is ours to print.
  std::string default_min_time = kDefaultMinTime;
  std::vector<char*> arguments(argv, argv + argc);
  GbenchOptions options{.output = benchmark_output(arguments)};
  if (std::ranges::count(arguments, std::string_view("--help")) == 0) {
    arguments.insert(arguments.begin() + 1, default_min_time.data());
    int count = static_cast<int>(arguments.size());
    arguments.push_back(nullptr);
    benchmark::Initialize(&count, arguments.data());
    arguments.resize(static_cast<std::size_t>(count));
  }

  CLI::App app("Runs convtune's candidates under Google Benchmark, with convtune's timer and verifier.",
               "convtune-gbench");
  app.set_version_flag("--version", "convtune-gbench " + std::string(version()));
  add_input_options(app, options.input);
  add_device_options(app, options.device);
  app.add_option("--cache", options.cache, "Also run what this cache chose, which a search may have found late")
      ->type_name("FILE");
  app.footer(R"(All of Google Benchmark's --benchmark_* flags work. Rows are named PROBLEM/PROVIDER/CONFIG.

Examples:
  convtune-gbench n32c64h56w56_k64r3s3_pad1 --benchmark_filter=hopper
  convtune-gbench resnet50 --providers cudnn --benchmark_repetitions=9 --benchmark_out=new.json
  compare.py benchmarks old.json new.json)");
  return parse_and_run(app, static_cast<int>(arguments.size()), arguments.data(),
                       [&] { return run_benchmarks(options); });
}
