#include "cli/results/files.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "cache/contents.hpp"
#include "cache/shards.hpp"
#include "cli/messages.hpp"
#include "cli/outputs.hpp"
#include "core/error.hpp"
#include "formats/results/results_csv.hpp"
#include "formats/text/cell_text.hpp"
#include "formats/text/text_file.hpp"
#include "report/analysis/devices.hpp"
#include "report/figures.hpp"

namespace convtune {
namespace {

std::vector<LayerResult> results_in_cache(std::string text, const std::string& source) {
  if (!text.ends_with('\n')) text += '\n';
  CacheContents contents;
  try {
    contents.read(std::move(text));
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("{}: {}. Results come from a cache, or from a CSV such as `convtune cache export "
                    "--format csv` writes",
                    source, error.what()));
  }
  std::vector<LayerResult> results;
  contents.for_each([&](const CacheEntry& entry, std::string_view /*line*/) { results.push_back(to_result(entry)); });
  for (const DamagedLine& line : contents.damaged()) {
    print_line("warning: {}:{}: damaged line skipped ({})", source, line.number, line.cause);
  }
  print_line("note: {} is a cache, which keeps no counts: each layer counts once", source);
  return results;
}

std::vector<LayerResult> results_in_file(const std::string& path) {
  std::string text = read_text_file(path);
  const std::size_t first = text.find_first_not_of(" \t\n");
  if (first != std::string::npos && text[first] == '{' && !is_results_csv(text))
    return results_in_cache(std::move(text), source_name(path));
  std::vector<std::string> notes;
  std::vector<LayerResult> results = parse_results(text, source_name(path), &notes);
  for (const std::string& note : notes) print_line("note: {}", note);
  return results;
}

}  // namespace

std::vector<LayerResult> load_result_files(const std::vector<std::string>& paths) {
  if (std::ranges::count(paths, "-") > 1) throw InputError("standard input can be read only once: name a file");
  if (const auto unfinished = describe_unfinished(paths))
    print_line("warning: {}: the totals are of what is there", *unfinished);
  std::vector<LayerResult> results;
  for (const std::string& path : without_side_files(paths))
    std::ranges::move(results_in_file(path), std::back_inserter(results));
  if (results.empty()) {
    throw InputError(fmt::format("{}: no results: write some with `convtune tune --csv` or `convtune bench --csv`",
                                 fmt::join(paths, ", ")));
  }
  for (const MissingShards& run : find_missing_shards(paths, {}))
    print_line("warning: {}: the totals are of the others", describe_missing(run));
  if (const std::size_t repeats = drop_repeats(results); repeats > 0) {
    print_line("note: left out {}: a layer counts once on a device, as last given",
               count_of(repeats, "repeated layer"));
  }
  return results;
}

void check_report_extension(std::string_view flag, const std::string& output,
                            const std::vector<std::string_view>& extensions) {
  // `report --svg *.csv` takes the first of the results for the output.
  const std::string extension = lower_case(std::filesystem::path(output).extension().string());
  if (!extension.empty() && std::ranges::find(extensions, extension) == extensions.end()) {
    throw InputError(fmt::format("{}: {} names the file to write, not results: give it a {} file", output, flag,
                                 extensions.front()));
  }
}

void check_report_output(std::string_view flag, const std::string& output,
                         const std::vector<std::string_view>& extensions, const std::vector<std::string>& inputs) {
  if (output.empty() || output == "-")
    throw InputError(fmt::format("{} needs a file: the summary goes to standard output", flag));
  check_output(flag, output, inputs);
  check_report_extension(flag, output, extensions);
}

}  // namespace convtune
