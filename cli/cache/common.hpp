// What the subcommands of `convtune cache` share.
#pragma once

#include "cache/cache.hpp"
#include "cache/models.hpp"
#include "cli/options/search.hpp"

namespace convtune {

/// In the order of the help.
#define CONVTUNE_CACHE_COMMANDS \
  add_cache_list, add_cache_query, add_cache_merge, add_cache_prune, add_cache_check, add_cache_export
AddCommand CONVTUNE_CACHE_COMMANDS;

/// Adds CACHE and --cache, which name the same thing, and sets the default. `path` must outlive the parsing.
void add_cache_argument(CLI::App& command, std::string& path);

/// Adds those of `tune`'s limits that can apply to stored candidates, and --objective.
void add_lookup_limits(CLI::App& command, SearchFlags& flags);

/// Throws InputError.
Criteria read_lookup_criteria(const SearchFlags& flags);

/// Warns on standard error of the damaged lines met so far.
void report_damage(const Cache& cache);

/// Every provider of this program, the CPU's and the GPU's, at the versions of the libraries that it loaded. They are
/// the same for all GPUs, and known without one.
std::vector<ProviderInfo> installed_providers();

/// Those whose text contains `text`, in any letter case. Throws InputError, naming the models, if there is none.
std::set<GpuModel> models_named(const std::set<GpuModel>& models, const std::string& text);

/// Of this machine's device, as --device names it. Throws InputError or MachineError.
GpuModel model_of_device(const std::string& device);

/// `1 entry`, `2 entries`.
std::string count_entries(std::size_t count);

}  // namespace convtune
