#include "cli/run/run.hpp"

#include <fmt/format.h>

#include "cache/shards.hpp"
#include "cli/entry.hpp"
#include "cli/messages.hpp"
#include "cli/run/cache.hpp"
#include "cli/run/files.hpp"
#include "cli/run/progress_line.hpp"
#include "cli/run/results.hpp"
#include "core/error.hpp"
#include "core/problem_text.hpp"
#include "report/figures.hpp"
#include "tuner/caching.hpp"
#include "tuner/schedule.hpp"

namespace convtune {
namespace {

constexpr const char* kConfigNeedsProvider = "--config needs --providers to name its one provider";

/// All that the arguments say, checked as far as that needs no device.
struct RunPlan {
  RunOptions options;
  std::vector<Layer> layers;
  Criteria criteria;
  std::optional<double> budget_s;
  std::optional<double> sustained_s;
  std::optional<RunCache> cache;
  std::vector<std::string> devices;
};

void mark_shard_unfinished(const RunOptions& options, bool is_unfinished) {
  for (const auto& path : {options.cache, options.csv}) {
    if (path) set_unfinished(*path, is_unfinished);
  }
}

RunPlan plan_run(const RunOptions& asked) {
  const auto shard = asked.shard ? std::optional(parse_shard(*asked.shard, std::getenv)) : std::nullopt;
  RunPlan plan{.layers = load_permitted_layers(asked.input),
               .criteria = read_criteria(asked.search),
               .budget_s = read_duration_s("--time-budget", asked.search.time_budget),
               .sustained_s = read_duration_s("--sustained", asked.sustained)};
  plan.options = with_output_paths(asked, shard);
  if (!asked.configs.empty() && asked.device.providers.empty()) throw InputError(kConfigNeedsProvider);
  if (asked.cache) plan.cache.emplace(*plan.options.cache, shard ? asked.cache : std::nullopt);
  mark_shard_unfinished(plan.options, true);  // before the device, which may be slow to open, or missing
  plan.devices = list_devices(asked.device.device);
  if (!shard) return plan;
  // A launcher that gives each rank a GPU of its own shows it only that one.
  if (!asked.names_device && shard->local_rank > 0) plan.devices = {std::to_string(shard->local_rank % gpu_count())};
  const std::string all = count_of(plan.layers.size(), "layer");
  plan.layers = layers_of_shard(std::move(plan.layers), *shard);
  print_line("Shard {} of {} has {} of {}.", shard->index, shard->count, plan.layers.size(), all);
  return plan;
}

Crew crew_for(const RunPlan& plan, const Deadline& deadline) {
  Crew crew = open_crew(plan.options.device, plan.devices, deadline);
  SearchOptions& search = crew.search;
  search.configs = plan.options.configs;
  if (!search.configs.empty() && search.providers.size() != 1) throw InputError(kConfigNeedsProvider);
  search.skips_excluded = plan.options.search.skip_excluded;
  search.criteria = plan.criteria;
  search.sustained_s = plan.sustained_s;
  Limits& limits = search.criteria.limits;
  if (!limits.denied.empty()) resolve_denied(limits, crew.testbeds.front()->inventory().providers);
  if (std::ranges::all_of(search.providers,
                          [&](const auto& provider) { return limits.denied.contains(provider.name); }))
    throw InputError("--deny leaves no provider that may win");
  return crew;
}

class Run : private CrewListener {
 public:
  explicit Run(RunPlan plan)
      : plan_(std::move(plan)),
        deadline_(plan_.budget_s),
        crew_(crew_for(plan_, deadline_)),
        results_(plan_.options, crew_.search.criteria.limits) {}
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() override { line_.clear(); }

  ExitStatus run() {
    for (const std::size_t place : tuning_order(plan_.layers, plan_.budget_s.has_value())) enlist(place);
    if (plan_.cache) plan_.cache->print_warnings();

    run_jobs(crew_, jobs_, deadline_, *this);
    line_.clear();
    pass_on_hits(plan_.layers.size());
    if (plan_.cache) {
      plan_.cache->finish();
      plan_.cache->print_warnings();
    }
    const std::vector<LayerResult> layers = results_.finish();
    mark_shard_unfinished(plan_.options, measured_ < jobs_.size());
    if (results_.print_summary(layers)) print_tally();
    if (cut_short_ + unreached_ > 0) print_budget_note();
    return status_;
  }

 private:
  struct Hit {
    LayerResult result;
    bool has_excluded;
  };

  /// Layers that the cache holds take no time, so they are no jobs, and are left out of the progress.
  void enlist(std::size_t place) {
    Job job{plan_.layers[place]};
    if (const CacheEntry* entry = plan_.cache ? plan_.cache->find(job.layer, crew_) : nullptr) {
      if (!plan_.options.retune && covers(*entry, request_of(crew_.search))) {
        hits_.emplace(place, Hit{recall(*entry, job.layer, crew_.search), knows_excluded(*entry, crew_.search)});
        return;
      }
      job.precedent = precedent_in(*entry, crew_.search);
    }
    jobs_.push_back(std::move(job));
    places_.push_back(place);
  }

  /// Those before `place`, so that a run which measures in the inputs' order writes its results in that order.
  void pass_on_hits(std::size_t place) {
    for (; !hits_.empty() && hits_.begin()->first < place; hits_.erase(hits_.begin())) {
      auto& [its_place, hit] = *hits_.begin();
      results_.add(its_place, std::move(hit.result), hit.has_excluded, plan_.options.list_all);
    }
  }

  void end_job(std::size_t job) {
    line_.clear();
    ++ended_;
    pass_on_hits(places_[job]);
  }

  void on_start(std::size_t job) override {
    line_.show({.done = ended_, .total = jobs_.size(), .elapsed_s = deadline_.elapsed_s(), .budget_s = plan_.budget_s},
               jobs_[job].layer.name);
  }

  void on_result(std::size_t job, LayerResult result) override {
    line_.clear();
    if (plan_.cache) plan_.cache->add(result, crew_);
    end_job(job);
    const bool is_cut_short = ran_out_of_time(result.candidates);
    const auto failure = is_cut_short ? std::nullopt : find_failure(result, crew_.search);
    ++(is_cut_short ? cut_short_ : measured_);
    results_.add(places_[job], std::move(result), !crew_.search.skips_excluded, true);
    if (failure) fail(job, *failure, ExitStatus::failed);
  }

  void on_refusal(std::size_t job, Status status, const std::string& reason) override {
    end_untried(job, status, reason);
    fail(job, reason, status == Status::over_limit ? ExitStatus::machine_lacks : ExitStatus::failed);
  }

  void on_unreached(std::size_t job) override {
    ++unreached_;
    end_untried(job, Status::over_limit, std::string(kOutOfTime));
  }

  void on_device_lost(std::size_t device, const std::string& reason) override {
    line_.clear();
    print_line("warning: going on without device {}: {}", plan_.devices[device], reason);
  }

  /// For a layer that no provider was asked about.
  void end_untried(std::size_t job, Status status, const std::string& reason) {
    end_job(job);
    LayerResult result{.layer = jobs_[job].layer,
                       .environment = crew_.environment,
                       .l2 = crew_.search.l2,
                       .objective = crew_.search.criteria.objective};
    for (const auto& provider : crew_.search.providers)
      result.candidates.push_back({.provider = provider.name, .status = status, .reason = reason});
    results_.add(places_[job], std::move(result), false, false);
  }

  void fail(std::size_t job, std::string_view reason, ExitStatus exit_status) {
    const Layer& layer = jobs_[job].layer;
    const std::string text = to_text(layer.problem);
    print_error(fmt::format("{}: {}", layer.name == text ? text : layer.name + " (" + text + ")", reason));
    status_ = std::max(status_, exit_status);
  }

  void print_tally() const {
    const RunOptions& options = plan_.options;
    std::string line =
        fmt::format("Measured {} in {}.", count_of(measured_, "layer"), format_duration(deadline_.elapsed_s()));
    if (const std::size_t held = plan_.layers.size() - jobs_.size(); held > 0)
      line += fmt::format(" The cache already held {}; --retune measures again.", held);
    const char* gap = " ";
    for (const auto& [label, path] :
         {std::pair{"Cache", options.cache}, {"Results", options.csv}, {"Report", options.html}}) {
      if (path) line += fmt::format("{}{}: {}", std::exchange(gap, "  "), label, *path);
    }
    print_line("{}", line);
  }

  void print_budget_note() const {
    const char* none_fitted = crew_.search.effort == Effort::quick
                                  ? " No layer fitted: allow more."
                                  : " No layer fitted: allow more, or use --effort quick.";
    const char* advice = measured_ == 0                         ? none_fitted
                         : plan_.cache && !plan_.options.retune ? " The same command goes on with those."
                                                                : "";
    print_line("note: --time-budget ran out, with {} of {} unfinished{}.{}", cut_short_ + unreached_,
               count_of(plan_.layers.size(), "layer"), plan_.cache ? " and not cached" : "", advice);
  }

  RunPlan plan_;
  Deadline deadline_;
  Crew crew_;
  RunResults results_;
  ProgressLine line_;
  std::map<std::size_t, Hit> hits_;  ///< by place among the inputs
  std::vector<Job> jobs_;
  std::vector<std::size_t> places_;  ///< of the jobs
  std::size_t ended_ = 0;
  std::size_t measured_ = 0;
  std::size_t cut_short_ = 0;
  std::size_t unreached_ = 0;
  ExitStatus status_ = ExitStatus::done;
};

}  // namespace

ExitStatus run_layers(const RunOptions& asked) { return Run(plan_run(asked)).run(); }

}  // namespace convtune
