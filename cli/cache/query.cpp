#include <fmt/format.h>

#include "cache/freshness.hpp"
#include "cli/cache/common.hpp"
#include "cli/entry.hpp"
#include "cli/options/inputs.hpp"
#include "core/error.hpp"
#include "core/json.hpp"
#include "core/problem_text.hpp"
#include "core/text.hpp"
#include "report/figures.hpp"
#include "report/labels.hpp"
#include "report/terminal/table.hpp"

namespace convtune {
namespace {

struct CacheQueryOptions {
  std::string cache{kDefaultCacheName};
  InputRequest input;
  std::optional<std::string> device;
  std::optional<std::string> gpu;
  std::string providers;
  bool warm = false;
  SearchFlags limits;
  std::string format = "text";
};

struct QueryRow {
  Layer layer;
  CacheKey key;
  Answer answer;
};

std::set<GpuModel> queried_models(const CacheQueryOptions& options, const Cache& cache) {
  if (options.gpu) return models_named(models_in(cache), *options.gpu);
  if (options.device || machine_has_gpu()) return {model_of_device(options.device.value_or("0"))};
  const std::set<GpuModel> models = models_in(cache);
  return models.empty() ? std::set<GpuModel>{{}} : models;
}

std::string query_json(const std::vector<QueryRow>& rows) {
  Json json{{"format", "convtune-cache-query"}, {"version", 1}, {"answers", Json::array()}};
  for (const auto& [layer, key, answer] : rows) {
    Json item{{"name", layer.name},     {"problem", key.problem},
              {"gpu", key.gpu},         {"multiprocessors", key.multiprocessors},
              {"l2", key.l2},           {"status", answer.status},
              {"reason", answer.reason}};
    put_optional(item, "choice", answer.choice);
    put_optional(item, "stale_choice", answer.stale_choice);
    json["answers"].push_back(std::move(item));
  }
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

/// A table for each GPU model. A reason is mostly the same for many layers, so it is given once, below.
std::string query_table(std::span<const QueryRow> rows, const GpuModel& model) {
  LayerLabels labels;
  for (const QueryRow& row : rows) labels.add(row.layer);
  std::vector<TableRow> table;
  std::map<std::pair<AnswerStatus, std::string>, int> reasons;
  for (const auto& [layer, key, answer] : rows) {
    if (GpuModel{key.gpu, key.multiprocessors} != model) continue;
    const auto& shown = answer.choice ? answer.choice : answer.stale_choice;
    table.push_back({labels.of(layer), std::string(name_of(answer.status)), shown ? format_time(shown->time_us()) : "",
                     shown && shown->plan ? format_bytes(static_cast<double>(shown->plan->workspace_bytes)) : "",
                     shown ? shown->provider : "", shown ? shown->config : ""});
    if (!answer.reason.empty()) ++reasons[{answer.status, answer.reason}];
  }
  std::string text = model.name.empty() ? "" : wrap(to_text(model));
  text += format_table(
      {{"layer"}, {"status"}, {"time", Align::right}, {"workspace", Align::right}, {"provider"}, {"config"}}, table);
  for (const auto& [why, count] : reasons) {
    text += wrap(fmt::format("{}, {}: {}", name_of(why.first), count_of(count, "layer"), why.second));
  }
  return text;
}

std::string query_tables(std::span<const QueryRow> rows, const std::set<GpuModel>& models) {
  std::string text;
  for (const GpuModel& model : models) text += (text.empty() ? "" : "\n") + query_table(rows, model);
  return text;
}

ExitStatus query_cache(const CacheQueryOptions& options) {
  const std::vector<Layer> layers = load_permitted_layers(options.input);
  const auto [limits, objective] = read_lookup_criteria(options.limits);
  const Cache cache = Cache::read(options.cache);
  const std::vector<ProviderInfo> installed = installed_providers();
  const std::vector<ProviderInfo> wanted =
      options.providers.empty() ? std::vector<ProviderInfo>{} : read_providers(options.providers, installed);
  const std::set<GpuModel> models = queried_models(options, cache);

  std::vector<QueryRow> rows;
  for (const GpuModel& model : models) {
    for (const Layer& layer : layers) {
      const CacheKey key{layer.problem, model.name, model.multiprocessors, options.warm ? L2Mode::warm : L2Mode::cold};
      rows.push_back({layer, key, answer_among(cache.find(key), wanted, installed, limits, objective)});
    }
  }
  report_damage(cache);
  print_output(options.format == "json" ? query_json(rows) : query_tables(rows, models));

  const auto unanswered = std::ranges::count_if(rows, [](const QueryRow& row) { return !row.answer.choice; });
  if (unanswered == 0) return ExitStatus::done;
  const std::set<GpuModel> held = models_in(cache);
  print_error(fmt::format("{}: no fresh choice for {} of {}{}: run `convtune tune` on the same input", options.cache,
                          unanswered, rows.size(),
                          std::ranges::includes(held, models) ? "" : " (" + describe_models(held) + ")"));
  return ExitStatus::failed;
}

}  // namespace

void add_cache_query(CLI::App& cache, Action& action) {
  CLI::App& command = *cache.add_subcommand("query", "Show the stored choice for each problem, within limits");
  CacheQueryOptions& options = run_if_chosen(command, action, query_cache);
  add_input_options(command, options.input);
  command.add_option("--cache", options.cache, "The cache file")->type_name("FILE")->capture_default_str();
  CLI::Option* device =
      add_optional_text(command, "--device", options.device, "For this device: a GPU's number, or cpu")
          ->type_name("DEVICE");
  add_optional_text(command, "--gpu", options.gpu, "For the cache's GPU models with this in their name, such as H100")
      ->type_name("NAME")
      ->excludes(device);
  command.add_option("--providers", options.providers, "Only these, such as cudnn")->type_name("LIST")->join(',');
  command.add_flag("--warm", options.warm, "The entries of tune --warm");
  add_lookup_limits(command, options.limits);
  command.add_option("--format", options.format, "The form of the output")
      ->transform(CLI::IsMember({"text", "json"}, CLI::ignore_case))
      ->capture_default_str();
  command.footer(R"(Examples:
  convtune cache query layers.csv
  convtune cache query layers.csv --cache h100.jsonl --max-workspace 64MiB --deterministic --format json

By default it answers for GPU 0 or, on a machine with none, for each GPU model in the cache.
Exit status 1 if a problem has no fresh choice.)");
}

}  // namespace convtune
