#include <fmt/format.h>

#include "cache/prune.hpp"
#include "cli/cache/common.hpp"
#include "cli/entry.hpp"
#include "cli/messages.hpp"
#include "cli/options/inputs.hpp"
#include "core/error.hpp"
#include "core/problem_text.hpp"
#include "report/terminal/table.hpp"

namespace convtune {
namespace {

constexpr std::string_view kPrunedSuffix = ".pruned";

struct CachePruneOptions {
  std::string cache;
  bool stale = false;
  std::vector<std::string> devices;
  std::vector<std::string> gpus;
  InputRequest keep;
  bool dry_run = false;
  bool allow_empty = false;
};

PruneRules rules_from(const CachePruneOptions& options, const Cache& cache) {
  PruneRules rules{.installed = installed_providers()};
  const InputRequest& keep = options.keep;
  if (!keep.inputs.empty() || !keep.shape.empty()) {
    rules.problems.emplace();
    for (const Layer& layer : load_layers(keep)) rules.problems->insert(layer.problem);
  } else if (!(keep.dtypes + keep.layouts + keep.passes + keep.batches + keep.sizes).empty()) {
    throw InputError("--dtype, --layout, --pass, --batch and --size apply to the problems of --keep: name some");
  }
  if (!options.devices.empty() || !options.gpus.empty()) rules.models.emplace();
  for (const std::string& device : options.devices) rules.models->insert(model_of_device(device));
  for (const std::string& name : options.gpus) rules.models->merge(models_named(models_in(cache), name));
  rules.stale = options.stale ? StaleRule::remove : default_stale_rule(rules, machine_has_gpu());
  return rules;
}

void print_pruning(const PrunePlan& plan, const CachePruneOptions& options, const std::filesystem::path& aside) {
  std::vector<TableRow> rows;
  for (const PruneStep& step : plan.steps) {
    rows.push_back({step.new_line.empty() ? "remove" : "trim", to_text(step.key.problem), step.key.gpu,
                    step.key.l2 == L2Mode::warm ? "warm" : "", step.reason});
  }
  if (!rows.empty())
    print_output(format_table({{"action"}, {"problem"}, {"GPU", Align::left, 16}, {"L2"}, {"why"}}, rows));
  std::string ending = fmt::format("{} {} of {}.", options.dry_run ? "Would remove" : "Removed", plan.removed,
                                   count_entries(plan.entries));
  if (const std::size_t trimmed = plan.steps.size() - plan.removed; trimmed > 0) {
    ending +=
        fmt::format(" {} the stale part of {}.", options.dry_run ? "Would trim" : "Trimmed", count_entries(trimmed));
  }
  if (!options.dry_run && !rows.empty()) ending += fmt::format(" Their old lines are in {}.", aside.string());
  if (options.dry_run && plan.empties()) ending += " That would leave none, which takes --allow-empty.";
  print_output(wrap(ending));
  if (plan.stale_but_kept > 0) {
    print_line(
        "note: kept {} of GPUs, though stale here: this machine has no GPU, so its libraries may not be those "
        "that the cache is used with. --stale prunes by them all the same",
        count_entries(plan.stale_but_kept));
  }
}

ExitStatus prune_cache(const CachePruneOptions& options) {
  Cache cache = Cache::read(options.cache);
  const PruneRules rules = rules_from(options, cache);
  const std::filesystem::path aside = beside(options.cache, kPrunedSuffix);
  PrunePlan plan;
  if (options.dry_run) {
    plan = plan_pruning(cache.contents(), rules);
  } else {
    check_replaceable(options.cache);
    cache.rewrite([&](CacheContents& contents) {
      plan = plan_pruning(contents, rules);
      if (plan.empties() && !options.allow_empty) {
        throw InputError(
            fmt::format("{}: no entry would be left, so none is removed: --dry-run shows why, and "
                        "--allow-empty goes ahead",
                        options.cache));
      }
      carry_out(plan, rules, contents, aside);
    });
  }
  report_damage(cache);
  print_pruning(plan, options, aside);
  return ExitStatus::done;
}

}  // namespace

void add_cache_prune(CLI::App& cache, Action& action) {
  CLI::App& command = *cache.add_subcommand("prune", "Remove stale entries, or those of other GPUs or problems");
  CachePruneOptions& options = run_if_chosen(command, action, prune_cache);
  add_cache_argument(command, options.cache);
  command.add_flag("--stale", options.stale,
                   "Remove what was measured at other versions than this program's. The default, with no --keep flag");
  const auto add_keep = [&](const char* flag, std::vector<std::string>& values, const char* type, const char* help) {
    command.add_option(flag, values, help)->type_name(type)->allow_extra_args(false);
  };
  add_keep("--keep-device", options.devices, "DEVICE", "Keep only the entries for this device: a GPU's number, or cpu");
  add_keep("--keep-gpu", options.gpus, "NAME", "Keep only the GPU models with this in their name, such as H100");
  add_keep("--keep", options.keep.inputs, "INPUT", "Keep only the problems of this input, as tune reads it");
  command.add_flag("--dry-run", options.dry_run, "Show what would go, and change nothing");
  command.add_flag("--allow-empty", options.allow_empty, "Go ahead even if no entry is left");
  add_input_options(command, options.keep);
  command.remove_option(command.get_option("INPUT"));
  command.footer(R"(Examples:
  convtune cache prune --dry-run
  convtune cache prune h100.jsonl --stale
  convtune cache prune --keep layers.csv --keep resnet50 --dtype fp16,bf16

Each --keep flag may be repeated. What is removed is kept in CACHE.pruned, which `cache merge` can bring back.)");
}

}  // namespace convtune
