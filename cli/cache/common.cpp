#include "cli/cache/common.hpp"

#include <fmt/format.h>

#include "cli/messages.hpp"
#include "core/device.hpp"
#include "core/error.hpp"
#include "providers/providers.hpp"

namespace convtune {

void add_cache_argument(CLI::App& command, std::string& path) {
  path = kDefaultCacheName;
  CLI::Option* positional = command.add_option("CACHE", path, "The cache file")->capture_default_str();
  command.add_option("--cache", path, "The same, as a flag")->type_name("FILE")->excludes(positional);
}

void add_lookup_limits(CLI::App& command, SearchFlags& flags) {
  add_search_flags(command, flags);
  command.get_option("--objective")->group("Limits");
  for (const char* name : {"--time-budget", "--skip-excluded"}) command.remove_option(command.get_option(name));
}

Criteria read_lookup_criteria(const SearchFlags& flags) {
  Criteria criteria = read_criteria(flags);
  if (!criteria.limits.denied.empty()) resolve_denied(criteria.limits, installed_providers());
  return criteria;
}

void report_damage(const Cache& cache) {
  for (const std::string& warning : cache.warnings()) print_line("warning: {}", warning);
}

std::vector<ProviderInfo> installed_providers() {
  std::vector<ProviderInfo> installed;
  for (const Device& device : {Device{}, Device{.gpu_index = 0, .capability = 90}}) {
    Compiler compiler(device.capability, {});
    for (const auto& provider : make_providers(device, compiler)) installed.push_back(provider->info());
  }
  return installed;
}

std::set<GpuModel> models_named(const std::set<GpuModel>& models, const std::string& text) {
  std::set<GpuModel> named = models;
  std::erase_if(named, [&](const GpuModel& model) {
    return text.empty() || lower_case(to_text(model)).find(lower_case(text)) == std::string::npos;
  });
  if (named.empty()) {
    throw InputError(fmt::format("no GPU in the cache has '{}' in its name: {}", text, describe_models(models)));
  }
  return named;
}

GpuModel model_of_device(const std::string& device) {
  const Device found = query_device(parse_device(lower_case(device)));
  return {found.name, found.multiprocessors};
}

std::string count_entries(std::size_t count) { return fmt::format("{} {}", count, count == 1 ? "entry" : "entries"); }

}  // namespace convtune
