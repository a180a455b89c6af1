#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

#include "cache/format.hpp"
#include "cache/header_export.hpp"
#include "cli/cache/common.hpp"
#include "cli/entry.hpp"
#include "cli/messages.hpp"
#include "cli/outputs.hpp"
#include "core/error.hpp"
#include "formats/results/results_csv.hpp"
#include "report/figures.hpp"
#include "runtime/bundle_export.hpp"

namespace convtune {
namespace {

struct CacheExportOptions {
  std::string cache;
  std::string format;
  std::string output = "-";
  SearchFlags limits;
  std::optional<int> capability;
};

std::string export_format(const CacheExportOptions& options) {
  if (!options.format.empty()) return options.format;
  const std::string extension = lower_case(std::filesystem::path(options.output).extension().string());
  if (extension == ".bundle") return "bundle";
  return extension == ".csv" ? "csv" : extension == ".h" || extension == ".hpp" ? "header" : "json";
}

std::string header_with_notes(std::span<const CacheEntry> entries, const Limits& limits) {
  const HeaderExport header = export_header(entries, limits);
  print_line("The header has {} legacy and {} graph choices, from {}.", header.legacy_choices, header.graph_choices,
             count_entries(entries.size() - header.entries_without - header.indescribable));
  const auto note = [](std::size_t count, const std::string& what, std::string_view why) {
    if (count > 0) print_line("note: left out {} {}", what, why);
  };
  note(header.several_calls, count_of(header.several_calls, "candidate"), "that cuDNN cannot run alone in one call");
  note(header.unknown_forms, count_of(header.unknown_forms, "candidate"), "of a form that this version does not know");
  note(header.entries_without, count_entries(header.entries_without), "with no cuDNN candidate to export");
  note(header.indescribable, count_entries(header.indescribable),
       "with steps, slices, a constant filter or 8 bits that the header cannot describe: --format json has them");
  return header.text;
}

std::string bundle_with_notes(const Cache& cache, std::optional<int> capability) {
  BundleExport exported;
  try {
    exported = export_bundle(
        cache.contents(),
        [&](const Environment& environment) { return device_to_compile_for(environment, capability); },
        default_kernel_cache_folder());
  } catch (const Unsupported& error) {
    throw MachineError(fmt::format("a kernel does not compile for this GPU: {}", error.what()));
  }
  report_damage(cache);
  std::string bytes = bundle_bytes(exported.bundle);
  print_line("The bundle has {} and {}, in {}.", count_entries(exported.entries),
             count_of(exported.bundle.cubins.size(), "kernel"), format_bytes(static_cast<double>(bytes.size())));
  if (exported.stale_entries > 0) {
    print_line("warning: stale candidates in {} get no kernels, and will be passed over: tune again first",
               count_entries(exported.stale_entries));
  }
  return bytes;
}

std::string exported_text(const CacheExportOptions& options) {
  const std::string format = export_format(options);
  const Limits limits = read_lookup_criteria(options.limits).limits;
  if (format != "header" && limits != Limits{}) {
    throw InputError(fmt::format("limits apply only to --format header: {} holds every candidate", format));
  }
  if (format != "bundle" && options.capability) throw InputError("--capability applies only to --format bundle");
  if (format == "schema") return std::string(export_schema());
  const Cache cache = Cache::read(options.cache);
  if (format == "bundle") return bundle_with_notes(cache, options.capability);
  const std::vector<CacheEntry> entries = cache.entries();
  report_damage(cache);
  if (format == "json") return export_json(entries);
  if (format == "header") return header_with_notes(entries, limits);
  std::string text = results_header();
  for (const CacheEntry& entry : entries) text += results_rows(to_result(entry));
  return text;
}

ExitStatus export_cache(const CacheExportOptions& options) {
  if (options.output.empty()) throw InputError("--output is empty: name a file, or - for standard output");
  if (options.output == "-") {
    if (export_format(options) == "bundle" && isatty(STDOUT_FILENO) != 0)
      throw InputError("a bundle is not text: name a file with -o");
    print_output(exported_text(options));
    return ExitStatus::done;
  }
  check_output("--output", options.output, {options.cache},
               export_format(options) == "csv" ? TableKind::results : TableKind::none);
  replace_file(options.output, exported_text(options));
  return ExitStatus::done;
}

}  // namespace

void add_cache_export(CLI::App& cache, Action& action) {
  CLI::App& command =
      *cache.add_subcommand("export", "Write a cache as JSON, the results CSV, a C++ header, or a bundle");
  CacheExportOptions& options = run_if_chosen(command, action, export_cache);
  add_cache_argument(command, options.cache);
  command
      .add_option("--format", options.format,
                  "header holds cuDNN's best choices, within any limits; bundle holds the cache and its compiled "
                  "kernels, for libconvtune; schema is the JSON Schema of json. The default "
                  "is csv for an output named *.csv, header for *.h and *.hpp, bundle for *.bundle, else json")
      ->transform(CLI::IsMember({"json", "csv", "header", "bundle", "schema"}, CLI::ignore_case));
  command.add_option("-o,--output", options.output, "Write here, not to standard output")->type_name("FILE");
  command
      .add_option("--capability", options.capability,
                  "For a bundle: the compute capability of a GPU that is neither here nor known by name, as 89 for 8.9")
      ->check(CLI::Range(75, 999))
      ->type_name("N");
  add_lookup_limits(command, options.limits);
  command.remove_option(command.get_option("--objective"));
  command.footer(R"(Examples:
  convtune cache export --format json -o choices.json
  convtune cache export --cache h100.jsonl --format csv > h100.csv
  convtune cache export h100.jsonl --format header --deterministic -o choices.hpp
  convtune cache export h100.jsonl --format bundle -o h100.bundle
  convtune cache export --format schema)");
}

}  // namespace convtune
