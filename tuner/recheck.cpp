#include "tuner/recheck.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <thread>

#include "bench/statistics.hpp"
#include "cache/freshness.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "tuner/trial.hpp"
#include "tuner/worker_testbed.hpp"

namespace convtune {
namespace {

constexpr int kSamplesPerTry = 9;
// The shortest kernels take little more than a launch, whose cost differs between drivers and hosts.
constexpr double kLaunchSlackUs = 0.5;

void add_finding(CheckedEntry& checked, CheckStatus status, std::string finding) {
  checked.status = std::max(checked.status, status);
  checked.findings.push_back(std::move(finding));
}

/// Returns the least of the tries' medians.
double time_again(Testbed& testbed, const Measurement& choice, int operand_sets, const CheckOptions& options,
                  CheckedEntry& checked) {
  const int launches = launches_for(choice.time_us(), kFinalSampleUs, operand_sets);
  std::string disturbance;
  double now_us = std::numeric_limits<double>::infinity();
  for (int done = 0; done < options.tries; ++done) {
    if (done > 0) std::this_thread::sleep_for(std::chrono::duration<double>(std::ldexp(options.pause_s, done - 1)));
    testbed.sample_us(id_of(choice), launches, 2);  // not counted: they build the graph and raise the clock
    const std::vector<double> samples_us = testbed.sample_us(id_of(choice), launches, kSamplesPerTry);
    disturbance = testbed.disturbance();
    now_us = std::min(now_us, summarize(samples_us).time_us);
    if (!is_slower_than(*choice.timing, samples_us, options.tolerance)) return now_us;
  }
  add_finding(checked, CheckStatus::slower,
              fmt::format("{} {} takes {} its stored time, at the best of {} tries{}", choice.provider, choice.config,
                          format_ratio(now_us / choice.time_us()), options.tries,
                          disturbance.empty() ? "" : " (" + disturbance + ")"));
  return now_us;
}

/// A lookup under --deterministic trusts the stored claim, so that is held to as well.
void verify_again(Testbed& testbed, const Measurement& stored, Measurement& now) {
  verify(testbed, now);
  if (now.status != Status::ok || !stored.plan || !stored.plan->deterministic) return;
  check_determinism(testbed, now);
  if (now.plan->deterministic) return;
  now.status = Status::wrong;
  now.reason = "it is stored as deterministic, and is not";
}

}  // namespace

bool is_slower_than(const Timing& stored, std::span<const double> samples_us, double tolerance) {
  return std::ranges::min(samples_us) > std::max(stored.time_us, stored.high_us) * (1 + tolerance) + kLaunchSlackUs;
}

CheckedEntry recheck(Testbed& testbed, const CacheEntry& entry, std::span<const ProviderInfo> installed,
                     const CheckOptions& options) {
  CheckedEntry checked;
  for (std::string& why : describe_stale(entry, installed)) add_finding(checked, CheckStatus::stale, std::move(why));
  // The winner may be that of a search under limits, which a program that states none does not run.
  const Measurement* unlimited = lookup(entry, installed);
  const Measurement* choice = find_role(entry.candidates, Role::winner);
  if (choice == nullptr || !choice->is_ok_finalist() || !choice->timing || !is_fresh(entry, *choice, installed))
    choice = unlimited;
  if (choice == nullptr) {
    if (checked.findings.empty()) add_finding(checked, CheckStatus::failed, "no stored candidate is valid");
    return checked;
  }
  checked.stored_us = choice->time_us();
  const LoadedProblem loaded = testbed.load(entry.problem, entry.l2);

  std::map<std::string, std::vector<std::string>> configs;
  std::vector<const Measurement*> usable;
  for (const Measurement& stored : entry.candidates) {
    if (!stored.is_ok_finalist() || !is_fresh(entry, stored, installed)) continue;
    usable.push_back(&stored);
    configs[stored.provider].push_back(stored.config);
  }
  for (const auto& batch : configs) {
    Measurement ignored;  // each is planned again by itself, and the one at fault shows
    attempt(ignored, [&] { testbed.prepare(batch.first, batch.second); });
  }
  for (const Measurement* stored : usable) {
    Measurement now{.provider = stored->provider, .config = stored->config};
    attempt(now, [&] {
      now.plan = testbed.plan(id_of(now));
      // Timed first, so that the recording which was timed is verified too.
      if (stored == choice) checked.now_us = time_again(testbed, *stored, loaded.operand_sets, options, checked);
      if (stored != choice && stored == unlimited) time_again(testbed, *stored, loaded.operand_sets, options, checked);
      verify_again(testbed, *stored, now);
    });
    if (now.status == Status::ok) continue;
    add_finding(checked, now.status == Status::wrong ? CheckStatus::wrong : CheckStatus::failed,
                fmt::format("{} {}: {}: {}", now.provider, now.config, name_of(now.status), now.reason));
  }
  return checked;
}

std::vector<CheckedEntry> recheck_all(Testbed& testbed, std::span<const CacheEntry> entries, CheckOptions options,
                                      const std::function<void(std::size_t)>& on_start) {
  const std::vector<ProviderInfo> installed = testbed.inventory().providers;
  std::vector<CheckedEntry> checked;
  int slower = 0;
  for (const CacheEntry& entry : entries) {
    on_start(checked.size());
    try {
      checked.push_back(recheck(testbed, entry, installed, options));
    } catch (const OutOfMemory& error) {
      checked.push_back({CheckStatus::failed, {error.what()}});
    } catch (const ProblemLost& error) {
      checked.push_back({CheckStatus::failed, {error.what()}});
    } catch (const DeviceFault& error) {
      checked.push_back({CheckStatus::failed, {error.what()}});
    }
    // So many are no passing disturbance, and waiting one out for each would take minutes.
    if (checked.back().status == CheckStatus::slower && ++slower == 3) options.pause_s /= 10;
  }
  return checked;
}

}  // namespace convtune
