#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "bench/stopwatch.hpp"
#include "cli/cache/common.hpp"
#include "cli/entry.hpp"
#include "cli/messages.hpp"
#include "cli/options/search.hpp"
#include "core/problem_text.hpp"
#include "formats/text/cell_text.hpp"
#include "report/figures.hpp"
#include "report/terminal/progress.hpp"
#include "report/terminal/table.hpp"
#include "tuner/recheck.hpp"
#include "tuner/worker_testbed.hpp"

namespace convtune {
namespace {

struct CacheCheckOptions {
  std::string cache;
  std::string device = "0";
  std::optional<std::string> tolerance;
};

double read_tolerance(const CacheCheckOptions& options, bool is_gpu) {
  if (!options.tolerance) return is_gpu ? CheckOptions{}.tolerance : kCpuCheckTolerance;
  std::string_view text = *options.tolerance;
  if (text.ends_with('%')) text.remove_suffix(1);
  const double percent = read_real("--tolerance", text, DecimalMark::point);
  if (std::isnan(percent) || percent < 0) throw InputError("--tolerance takes a percentage of 0 or more, such as 25");
  return percent / 100;
}

bool has_passed(std::span<const CheckedEntry> checks) {
  return std::ranges::all_of(checks, [](const CheckedEntry& checked) { return checked.findings.empty(); });
}

std::string check_text(std::span<const CacheEntry> entries, std::span<const CheckedEntry> checks) {
  std::vector<TableRow> rows;
  std::string findings;
  std::map<CheckStatus, int> counts;
  for (const CacheEntry& entry : entries) {
    const CheckedEntry& checked = checks[rows.size()];
    const std::string problem = to_text(entry.problem);
    const bool is_warm = entry.l2 == L2Mode::warm;
    rows.push_back({entry.name == problem ? "" : entry.name, problem, is_warm ? "warm" : "",
                    std::string(name_of(checked.status)), checked.stored_us ? format_time(*checked.stored_us) : "",
                    checked.now_us ? format_time(*checked.now_us) : ""});
    for (const std::string& finding : checked.findings)
      findings += wrap(fmt::format("{}{}: {}", problem, is_warm ? " (warm)" : "", finding));
    ++counts[checked.status];
  }
  std::vector<std::string> tally;
  for (const auto& [status, count] : counts) tally.push_back(fmt::format("{} {}", count, name_of(status)));
  const std::vector<Column> columns{{"name", Align::left, 20}, {"problem"},          {"L2"}, {"status"},
                                    {"stored", Align::right},  {"now", Align::right}};
  return fmt::format("{}\n{}Checked {}: {}.{}\n", format_table(columns, rows), findings, count_entries(rows.size()),
                     fmt::join(tally, ", "), has_passed(checks) ? "" : " `convtune tune --retune` replaces an entry.");
}

ExitStatus check_cache(const CacheCheckOptions& options) {
  const std::string device = lower_case(options.device);
  const CheckOptions check{.tolerance = read_tolerance(options, parse_device(device).has_value())};
  const Cache cache = Cache::read(options.cache);
  std::vector<CacheEntry> entries = cache.entries();
  report_damage(cache);
  const auto testbed = make_worker_testbed({.device = device});
  const GpuModel here = model_of(testbed->inventory().environment);
  const auto others = std::erase_if(entries, [&](const CacheEntry& e) { return model_of(e.environment) != here; });
  if (entries.empty()) {
    print_error(fmt::format("{}: nothing to check: it has no entry for {}, and {}", options.cache, to_text(here),
                            describe_models(models_in(cache))));
    return ExitStatus::failed;
  }
  if (others > 0) print_line("note: left out {} of other devices", count_entries(others));

  const Stopwatch stopwatch;
  const std::vector<CheckedEntry> checks = recheck_all(*testbed, entries, check, [&](std::size_t done) {
    const Progress progress{.done = done, .total = entries.size(), .elapsed_s = stopwatch.elapsed_s()};
    if (entries.size() > 1) print_line("{}", progress.line(entries[done].name));
  });
  print_output(check_text(entries, checks));
  const bool is_damaged = !cache.warnings().empty();
  if (is_damaged) print_error(fmt::format("{}: its damaged lines could not be checked", options.cache));
  return has_passed(checks) && !is_damaged ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace

void add_cache_check(CLI::App& cache, Action& action) {
  CLI::App& command = *cache.add_subcommand("check", "Verify and time a device's entries again. Changes nothing");
  CacheCheckOptions& options = run_if_chosen(command, action, check_cache);
  add_cache_argument(command, options.cache);
  command.add_option("--device", options.device, "A GPU's number, or cpu")->type_name("DEVICE")->capture_default_str();
  add_optional_text(command, "--tolerance", options.tolerance,
                    "How much slower than stored a winner may be: by default 15, or 150 on the CPU")
      ->type_name("PERCENT");
  command.footer(R"(Examples:
  convtune cache check h100.jsonl
  convtune cache check --device 1 --tolerance 25

Exit status 1 if an entry is wrong, stale, slower or cannot run, a line is damaged, or no entry is for this device.)");
}

}  // namespace convtune
