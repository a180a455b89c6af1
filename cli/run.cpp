#include "cli/run.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include "bench/stopwatch.hpp"
#include "cache/cache.hpp"
#include "cli/entry.hpp"
#include "core/error.hpp"
#include "core/problem_text.hpp"
#include "formats/results_csv.hpp"
#include "report/figures.hpp"
#include "report/progress.hpp"
#include "report/ranking.hpp"
#include "report/summary.hpp"
#include "report/table.hpp"
#include "tuner/decisions.hpp"
#include "tuner/worker_testbed.hpp"

namespace convtune {
namespace {

// Enough to keep all cores compiling while the GPU measures.
constexpr std::size_t kLayersAhead = 6;

constexpr const char* kConfigNeedsProvider = "--config needs --providers to name its one provider";

bool is_same_file(const std::filesystem::path& a, const std::filesystem::path& b) {
  std::error_code error;
  return std::filesystem::equivalent(a, b, error) ||
         std::filesystem::weakly_canonical(std::filesystem::absolute(a), error) ==
             std::filesystem::weakly_canonical(std::filesystem::absolute(b), error);
}

void check_csv_path(const RunOptions& options) {
  const std::string& path = *options.csv;
  if (path.empty() || path == "-") throw InputError("--csv takes a file's name: the tables go to standard output");
  const auto overwrites = [&](const std::string& input) {
    const std::filesystem::path file = input == "-" ? "/dev/stdin" : input;
    return std::filesystem::is_regular_file(file) && is_same_file(file, path);
  };
  const bool is_a_cache = path.ends_with(".jsonl") || (options.cache && is_same_file(*options.cache, path));
  if (is_a_cache || std::ranges::any_of(options.input.inputs, overwrites)) {
    throw InputError(fmt::format("{}: the results would overwrite an input or a cache: name another file", path));
  }
  check_writable(path);
}

/// Grows layer by layer, so a run that is stopped keeps what it has. An older file stays until there is a valid result.
class ResultsFile {
 public:
  explicit ResultsFile(std::string path) : path_(std::move(path)) {}

  bool is_written() const { return static_cast<bool>(file_); }

  void add(const LayerResult& result) {
    unwritten_ += results_rows(result);
    if (!file_ && winner_of(result) == nullptr && std::filesystem::is_regular_file(path_)) return;
    if (!file_) file_ = FileDescriptor(open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
    if (!file_ || !write_all(file_.get(), std::exchange(unwritten_, ""))) throw_write_error(path_, errno);
  }

 private:
  std::string path_;
  std::string unwritten_ = results_header();
  FileDescriptor file_;
};

/// On a terminal, one line that is written over; in a log, a line a layer.
class ProgressLine {
 public:
  void show(const Progress& progress, std::string_view name) {
    if (is_terminal_) {
      fmt::print(stderr, "{}", shorten(progress.line(name), 79));
      is_shown_ = true;
    } else if (progress.total > 1) {
      fmt::print(stderr, "{}\n", progress.line(name));
    }
  }

  void clear() {
    if (std::exchange(is_shown_, false)) fmt::print(stderr, "\r\033[K");
  }

 private:
  bool is_terminal_ = isatty(STDERR_FILENO) != 0;
  bool is_shown_ = false;
};

class Run {
 public:
  Run(const RunOptions& options, std::vector<Layer> layers, std::optional<Cache> cache)
      : options_(options), layers_(std::move(layers)), cache_(std::move(cache)), device_(open_device(options.device)) {
    device_.search.configs = options.configs;
    if (!options.configs.empty() && device_.search.providers.size() != 1) throw InputError(kConfigNeedsProvider);
    if (options.csv) csv_.emplace(*options.csv);
  }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() { line_.clear(); }

  ExitStatus run() {
    print_cache_warnings();
    // Layers that the cache holds take no time, so they are left out of the progress.
    std::vector<std::optional<LayerResult>> cached;
    for (const Layer& layer : layers_) {
      cached.push_back(from_cache(layer));
      if (!cached.back()) pending_.push_back(&layer);
    }
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      if (cached[i] && options_.list_all) print_output(format_ranking(*cached[i], detail()) + "\n");
      keep(cached[i] ? std::move(*cached[i]) : measure(layers_[i]));
    }
    if (cache_) cache_->compact();
    print_cache_warnings();
    print_ending();
    return status_;
  }

 private:
  Search request() const { return {.providers = device_.search.providers, .effort = device_.search.effort}; }

  Search completed_search(const LayerResult& result) const {
    Search search = request();
    std::erase_if(search.providers,
                  [&](const ProviderInfo& provider) { return was_cut_short(result.candidates, provider); });
    return search;
  }

  RankingDetail detail() const {
    return options_.list_all || !options_.configs.empty() ? RankingDetail::all : RankingDetail::finalists;
  }

  std::optional<LayerResult> from_cache(const Layer& layer) const {
    if (!cache_ || options_.retune) return std::nullopt;
    const CacheEntry* entry = cache_->find(make_key(layer.problem, device_.environment, device_.search.l2));
    if (entry == nullptr || !covers(*entry, request())) return std::nullopt;
    return to_result(*entry, layer, request());
  }

  LayerResult measure(const Layer& layer) {
    line_.show({.done = started_, .total = pending_.size(), .elapsed_s = stopwatch_.elapsed_s()}, layer.name);
    ++started_;
    if (const auto reason = find_unimplemented(layer.problem))
      return refusal(layer, Status::unsupported, *reason, ExitStatus::failed);
    try {
      for (; anticipated_ < std::min(started_ + kLayersAhead, pending_.size()); ++anticipated_) {
        anticipate(*device_.testbed, pending_[anticipated_]->problem, device_.search);
      }
      LayerResult result = search(*device_.testbed, layer, device_.environment, device_.search);
      line_.clear();
      const bool has_verdict =
          std::ranges::any_of(result.candidates, [](const Measurement& m) { return m.verified.has_value(); });
      if (cache_ && has_verdict) cache_->add(make_entry(result, completed_search(result)));
      print_output(format_ranking(result, detail()) + "\n");
      if (winner_of(result) == nullptr) {
        fail(layer, "no candidate is valid", ExitStatus::failed);
      } else if (!options_.configs.empty() && !std::ranges::all_of(result.candidates, is_timed_ok)) {
        fail(layer, "not every --config is valid", ExitStatus::failed);
      }
      ++measured_;
      return result;
    } catch (const OutOfMemory& error) {
      return refusal(layer, Status::over_limit, error.what(), ExitStatus::machine_lacks);
    } catch (const ProblemLost& error) {
      return refusal(layer, Status::crashed, error.what(), ExitStatus::failed);
    } catch (const DeviceFault& error) {
      return refusal(layer, Status::crashed, error.what(), ExitStatus::failed);
    }
  }

  /// The result of a layer that no provider was asked about. The run goes on.
  LayerResult refusal(const Layer& layer, Status status, const std::string& reason, ExitStatus exit_status) {
    fail(layer, reason, exit_status);
    LayerResult result{.layer = layer, .environment = device_.environment, .l2 = device_.search.l2};
    for (const auto& provider : device_.search.providers)
      result.candidates.push_back({.provider = provider.name, .status = status, .reason = reason});
    return result;
  }

  void fail(const Layer& layer, std::string_view reason, ExitStatus exit_status) {
    line_.clear();
    const std::string text = to_text(layer.problem);
    print_error(fmt::format("{}: {}", layer.name == text ? text : layer.name + " (" + text + ")", reason));
    status_ = std::max(status_, exit_status);
  }

  /// The summary needs only the finalists, and a long sweep has hundreds of other candidates a layer.
  void keep(LayerResult result) {
    if (csv_) csv_->add(result);
    std::erase_if(result.candidates, [](const Measurement& m) { return m.stage != Stage::final && m.roles.empty(); });
    result.candidates.shrink_to_fit();
    results_.push_back(std::move(result));
  }

  void print_cache_warnings() {
    for (; cache_ && warned_ < cache_->warnings().size(); ++warned_)
      fmt::print(stderr, "warning: {}\n", printable(cache_->warnings()[warned_]));
  }

  void print_ending() const {
    if (csv_ && !csv_->is_written())
      fmt::print(stderr, "note: with no valid result, {} is left as it was\n", printable(*options_.csv));
    if (std::ranges::none_of(results_, [](const LayerResult& result) { return winner_of(result) != nullptr; })) return;
    print_output(format_summary(results_));
    std::string line = fmt::format("Measured {} in {}.", count_of(static_cast<double>(measured_), "layer"),
                                   format_duration(stopwatch_.elapsed_s()));
    if (started_ < layers_.size())
      line += fmt::format(" The cache already held {}; --retune measures again.", layers_.size() - started_);
    if (cache_) line += fmt::format(" Cache: {}", *options_.cache);
    if (csv_) line += fmt::format("{} Results: {}", cache_ ? " " : "", *options_.csv);
    fmt::print(stderr, "{}\n", printable(line));
  }

  const RunOptions& options_;
  Stopwatch stopwatch_;
  std::vector<Layer> layers_;
  std::optional<Cache> cache_;
  OpenDevice device_;
  std::optional<ResultsFile> csv_;
  ProgressLine line_;
  std::vector<const Layer*> pending_;
  std::size_t started_ = 0;
  std::size_t measured_ = 0;
  std::size_t anticipated_ = 0;
  std::size_t warned_ = 0;
  std::vector<LayerResult> results_;
  ExitStatus status_ = ExitStatus::done;
};

}  // namespace

ExitStatus run_layers(const RunOptions& options) {
  // Every mistake in the arguments shows before the device is started.
  auto layers = load_layers(options.input);
  if (options.csv) check_csv_path(options);
  if (!options.configs.empty() && options.device.providers.empty()) throw InputError(kConfigNeedsProvider);
  if (options.cache == "-") throw InputError("--cache takes a file's name");
  auto cache = options.cache ? std::optional(Cache::open(*options.cache)) : std::nullopt;
  return Run(options, std::move(layers), std::move(cache)).run();
}

}  // namespace convtune
