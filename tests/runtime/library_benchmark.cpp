// Takes libconvtune's figures through its public API, with the tuner's timer. docs/library.md has the commands.
#include <fmt/format.h>

#include <cmath>

#include "bench/local_testbed.hpp"
#include "bench/statistics.hpp"
#include "bench/stopwatch.hpp"
#include "core/cuda.hpp"
#include "core/problem_text.hpp"
#include "core/text.hpp"
#include "formats/inputs.hpp"
#include "providers/providers.hpp"
#include "runtime/adapters.hpp"

namespace convtune {
namespace {

using NamedCaches = std::map<std::string, api::Cache>;

/// A configuration is the name of a cache.
class CachesProvider : public Provider {
 public:
  explicit CachesProvider(const NamedCaches& caches) : caches_(caches) {}

  ProviderInfo info() const override { return {.name = "library"}; }
  std::vector<Proposal> propose(const Problem& /*problem*/, Effort /*effort*/) override { return {}; }

  std::unique_ptr<Plan> plan(const Problem& problem, const std::string& name) override {
    api::Options options;
    if (name == "direct") options.flags = CONVTUNE_PLAN_TUNED_ONLY;
    return std::make_unique<LibraryPlan>(caches_.at(name).plan(to_text(problem), options), problem);
  }

 private:
  const NamedCaches& caches_;
};

bool meets(bool is_met, const std::string& claim) {
  fmt::print("{}: {}\n", is_met ? "met" : "MISSED", claim);
  std::fflush(stdout);
  return is_met;
}

bool is_in_house(const api::Plan& plan) {
  const convtune_record record = plan.record();
  return record.batch > 0 && record.is_cudnn == 0;
}

/// As a service starts: in a process that has a CUDA context, and has not used cuDNN, cuBLAS or libconvtune.
bool check_start_time(const std::string& bundle, int device, const std::vector<Layer>& layers) {
  if (device != CONVTUNE_DEVICE_CPU) cudaSetDevice(device);
  api::Options options;
  options.flags = CONVTUNE_PLAN_NO_COMPILING | CONVTUNE_PLAN_TUNED_ONLY;
  const Stopwatch stopwatch;
  const api::Cache cache(bundle, device);
  const double open_ms = stopwatch.elapsed_us() / 1e3;
  std::vector<api::Plan> plans;
  for (const Layer& layer : layers) plans.push_back(cache.plan(to_text(layer.problem), options));
  const double all_ms = stopwatch.elapsed_us() / 1e3;
  for (std::size_t i = 0; i < plans.size(); ++i) {
    if (plans[i].record().time_us != cache.lookup(api::Problem(to_text(layers[i].problem))).time_us)
      throw InputError(std::string("the bundle lacks a kernel: ") + plans[i].info().notes);
  }
  return meets(all_ms <= 100,
               fmt::format("{} plans, {} of them in-house, take {:.1f} ms from a bundle, of 100 allowed; "
                           "opening it takes {:.1f} ms of that",
                           plans.size(), std::ranges::count_if(plans, is_in_house), all_ms, open_ms));
}

/// Each layer at each of `batches`, where 0 is its own.
std::vector<Problem> at_batches(const std::vector<Layer>& layers, std::span<const int> batches) {
  std::vector<Problem> problems;
  for (const Layer& layer : layers) {
    for (const int batch : batches) problems.push_back(batch == 0 ? layer.problem : with_batch(layer.problem, batch));
  }
  return problems;
}

/// The tuner verified its own build of each kernel, and only on the problems that it tuned.
bool check_outputs(Testbed& testbed, const api::Cache& cache, const std::vector<Problem>& problems) {
  std::size_t right = 0;
  std::array<int, 3> sources{};
  for (const Problem& problem : problems) {
    ++sources.at(static_cast<std::size_t>(cache.plan(to_text(problem)).info().source));
    testbed.load(problem, L2Mode::cold);
    const std::string fault = testbed.verify({"library", "bundle"}).fault;
    if (fault.empty()) {
      ++right;
    } else {
      fmt::print(stderr, "{} is wrong: {}\n", to_text(problem), fault);
    }
  }
  return meets(right == problems.size(),
               fmt::format("{} of the bundle's {} plans match the reference ({} tuned, {} nearest, {} heuristic)",
                           right, problems.size(), sources[CONVTUNE_SOURCE_TUNED], sources[CONVTUNE_SOURCE_NEAREST],
                           sources[CONVTUNE_SOURCE_HEURISTIC]));
}

bool check_host_time(Testbed& testbed, const api::Cache& cache, const std::vector<Problem>& problems) {
  std::vector<double> times_us;
  for (const Problem& problem : problems) {
    const api::Plan plan = cache.plan(to_text(problem));
    if (!is_in_house(plan)) continue;
    testbed.load(problem, L2Mode::cold);
    times_us.push_back(testbed.host_us({"library", "bundle"}, 301));
    fmt::print(stderr, "{}: {:.2f} us on the host, by {} {}\n", to_text(problem), times_us.back(), plan.info().provider,
               plan.info().config);
  }
  if (times_us.empty()) throw InputError("the bundle has no in-house choice for these layers");
  const double worst_us = std::ranges::max(times_us);
  return meets(worst_us <= 5, fmt::format("of {} in-house plans, a run costs the host {:.2f} us in the median and "
                                          "{:.2f} us in the worst, of 5 allowed",
                                          times_us.size(), summarize(times_us).time_us, worst_us));
}

/// What a framework runs. libconvtune would pass over a doubtful suggestion, and so make the heuristic look slower.
CandidateId heuristic_choice(Testbed& testbed) {
  if (testbed.inventory().environment.cudnn.empty()) return {"library", "empty"};
  for (const Proposal& proposal : testbed.propose("cudnn-graph", Effort::quick)) {
    if (proposal.roles.contains(Role::heuristic)) return {"cudnn-graph", proposal.config};
  }
  throw Unsupported("cuDNN suggests nothing");
}

/// They take turns, since a kernel's time drifts under load.
std::map<std::string, double> time_in_turns(Testbed& testbed, const Problem& problem) {
  const int sets = testbed.load(problem, L2Mode::cold).operand_sets;
  const std::map<std::string, CandidateId> rivals{
      {"bundle", {"library", "bundle"}}, {"direct", {"library", "direct"}}, {"heuristic", heuristic_choice(testbed)}};
  const int launches = launches_for(testbed.probe_us(rivals.at("direct"), 1e9), kFinalSampleUs, sets);
  testbed.probe_us(rivals.at("heuristic"), 1e9);  // loads its kernels
  std::map<std::string, std::vector<double>> samples_us;
  for (int turn = 0; turn < 9; ++turn) {
    for (const auto& [name, rival] : rivals) samples_us[name].push_back(testbed.sample_us(rival, launches, 2).back());
  }
  std::map<std::string, double> times_us;
  for (const auto& [name, samples] : samples_us) times_us[name] = summarize(samples).time_us;
  return times_us;
}

/// Geometric means of the time of a plan from the bundle.
struct Losses {
  double over_direct = 1;
  double over_heuristic = 1;
  double worst_over_direct = 0;  ///< of one layer
};

Losses losses_on(Testbed& testbed, const NamedCaches& caches, const std::vector<Problem>& problems) {
  Losses losses;
  for (const Problem& problem : problems) {
    const auto times_us = time_in_turns(testbed, problem);
    fmt::print(stderr, "{}: {:.2f} us, by {}; tuned directly {:.2f} us; the heuristic {:.2f} us\n", to_text(problem),
               times_us.at("bundle"), caches.at("bundle").plan(to_text(problem)).info().config, times_us.at("direct"),
               times_us.at("heuristic"));
    losses.worst_over_direct = std::max(losses.worst_over_direct, times_us.at("bundle") / times_us.at("direct"));
    const double share = 1 / static_cast<double>(problems.size());
    losses.over_direct *= std::pow(times_us.at("bundle") / times_us.at("direct"), share);
    losses.over_heuristic *= std::pow(times_us.at("bundle") / times_us.at("heuristic"), share);
  }
  return losses;
}

bool check_unseen_batches(Testbed& testbed, const NamedCaches& caches, const std::vector<Layer>& layers) {
  constexpr std::array batches{3, 20, 48, 100};
  bool all_met = check_outputs(testbed, caches.at("bundle"), at_batches(layers, batches));
  double over_direct = 1;
  for (const int batch : batches) {
    const Losses losses = losses_on(testbed, caches, at_batches(layers, {&batch, 1}));
    over_direct *= std::pow(losses.over_direct, 1.0 / batches.size());
    all_met &= meets(losses.over_heuristic <= 1,
                     fmt::format("batch {} takes {:.3f} of the heuristic's time, of 1 allowed, and {:.3f} of the time "
                                 "of tuning it (one layer {:.2f})",
                                 batch, losses.over_heuristic, losses.over_direct, losses.worst_over_direct));
  }
  return meets(over_direct <= 1.1,
               fmt::format("together they take {:.3f} of the time of tuning them, of 1.1 allowed", over_direct)) &&
         all_met;
}

/// Each layer has had the first of the sizes when the clock starts. The kernel cache is empty, and compiling forbidden.
bool check_time_to_plan(const api::Cache& cache, const std::vector<std::vector<Problem>>& sizes) {
  api::Options options;
  options.flags = CONVTUNE_PLAN_NO_COMPILING;
  std::vector<double> times_us;
  std::size_t borrowed = 0;
  for (const auto& problems : sizes) {
    for (const Problem& problem : problems) {
      const api::Problem given(to_text(problem));
      const Stopwatch stopwatch;
      const api::Plan plan = cache.plan(given, options);
      if (&problems == &sizes.front()) continue;
      times_us.push_back(stopwatch.elapsed_us());
      borrowed += plan.info().source == CONVTUNE_SOURCE_NEAREST ? 1 : 0;
    }
  }
  const double worst_us = std::ranges::max(times_us);
  return meets(
      worst_us < 1000 && borrowed == times_us.size(),
      fmt::format("of {} plans for a further size, {} are borrowed without compiling, in {:.0f} us in the median "
                  "and {:.0f} us in the worst, of 1000 allowed",
                  times_us.size(), borrowed, summarize(times_us).time_us, worst_us));
}

bool check_unseen_sizes(Testbed& testbed, const NamedCaches& caches, const std::string& input, std::string_view list) {
  const auto names = split(list, ',');
  if (names.size() < 2) throw InputError("SIZES needs two sizes or more");
  std::vector<std::vector<Problem>> sizes;
  for (const std::string_view name : names)
    sizes.push_back(at_batches(read_inputs({.inputs = {input}, .sizes = std::string(name)}).layers, std::array{0}));
  bool all_met = check_time_to_plan(caches.at("bundle"), sizes);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    all_met &= check_outputs(testbed, caches.at("bundle"), sizes[i]);
    const Losses losses = losses_on(testbed, caches, sizes[i]);
    all_met &=
        meets(losses.over_direct <= 1.1 && 1 / losses.over_heuristic >= 1.12,
              fmt::format("size {} takes {:.3f} of the time of tuning it, of 1.1 allowed (one layer {:.2f}), and is "
                          "{:.3f} times as fast as the heuristic, of 1.12 asked",
                          names[i], losses.over_direct, losses.worst_over_direct, 1 / losses.over_heuristic));
  }
  return all_met;
}

}  // namespace
}  // namespace convtune

int main(int argc, char** argv) try {
  using namespace convtune;
  if (argc < 4 || argc > 6)
    throw InputError("usage: library-benchmark DEVICE INPUT BUNDLE [DIRECTLY_TUNED_BUNDLE [SIZES]]");
  const bool has_other_batches = argc == 5;
  setenv("CONVTUNE_KERNEL_CACHE", "/dev/null", 1);  // so that kernels can come only from the bundle
  const Device device = query_device(parse_device(argv[1]));
  const int number = device.gpu_index.value_or(CONVTUNE_DEVICE_CPU);
  const std::vector<Layer> layers = read_inputs({.inputs = {argv[2]}}).layers;
  fmt::print("{}\n", device.name);
  bool all_met = !has_other_batches || check_start_time(argv[3], number, layers);

  NamedCaches caches;
  caches.emplace("bundle", api::Cache(argv[3], number));
  if (argc > 4) caches.emplace("direct", api::Cache(argv[4], number));
  caches.emplace("empty", api::Cache::empty(number));
  LocalTestbed testbed(device, [&](const Device& /*device*/, Compiler& compiler) {
    Providers providers = make_providers(device, compiler);
    providers.push_back(std::make_unique<CachesProvider>(caches));
    return providers;
  });
  if (argc == 6) return check_unseen_sizes(testbed, caches, argv[2], argv[5]) ? 0 : 1;
  const auto tuned = at_batches(layers, has_other_batches ? std::vector{0, 1} : std::vector{0});
  all_met &= check_host_time(testbed, caches.at("bundle"), tuned);
  all_met &= check_outputs(testbed, caches.at("bundle"), tuned);
  if (has_other_batches) all_met &= check_unseen_batches(testbed, caches, layers);
  return all_met ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "library-benchmark: {}\n", error.what());
  return 2;
}
