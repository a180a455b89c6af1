#include "runtime/planner.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/problem_text.hpp"
#include "runtime/plain_kernel.hpp"

namespace convtune {
namespace {

constexpr std::size_t kMostRefusalsNoted = 8;

/// cuDNN's graph API, as a framework would ask it; then its legacy API; then ours, the most specialised first.
std::vector<ProviderInfo> in_guessing_order(std::vector<ProviderInfo> providers) {
  std::erase_if(providers, [](const ProviderInfo& provider) { return provider.name == kRelaidCudnn; });
  std::ranges::reverse(providers);
  std::ranges::stable_partition(providers, &ProviderInfo::vendor);
  return providers;
}

/// With each version that is left empty taken to be the one that the entry was tuned with.
std::vector<ProviderInfo> as_presumed(std::vector<ProviderInfo> outlines, const CacheEntry& entry) {
  for (const ProviderSearch& search : entry.searched) {
    const auto outline = std::ranges::find(outlines, search.provider.name, &ProviderInfo::name);
    if (outline == outlines.end()) continue;
    for (const auto& [component, version] : search.provider.versions) {
      const auto own = outline->versions.find(component);
      if (own != outline->versions.end() && own->second.empty()) own->second = version;
    }
  }
  return outlines;
}

/// Only cuDNN's first suggestion has times on record, so no later one can be expected to beat a tuned candidate.
enum class Guessing { first_suggestion, anything };

class Planner {
 public:
  Planner(const Problem& problem, std::shared_ptr<const LayerEntries> entries, const PlanRequest& request,
          const Device& device, ProviderPool& providers, const CacheNotes& notes)
      : problem_(problem),
        entries_(std::move(entries)),
        request_(request),
        device_(device),
        providers_(providers),
        if_missing_(notes.if_missing),
        notes_(notes.warnings) {}

  /// The tuned choice that is best even if every doubtful rival is fresh, unless its own freshness is in doubt.
  std::optional<ChosenPlan> choose_from_outlines() {
    const auto own = entries_at(*entries_, problem_, request_.l2);
    if (own.empty()) return std::nullopt;
    const auto choices = tuned_choices(*entries_, problem_, as_presumed(providers_.outlines(), *own.front()), request_);
    if (choices.empty() || choices.front().entry != own.front()) return std::nullopt;
    const RecordedChoice& best = choices.front();
    const auto outline = std::ranges::find(providers_.outlines(), best.candidate->provider, &ProviderInfo::name);
    if (std::ranges::any_of(outline->versions, [](const auto& part) { return part.second.empty(); }))
      return std::nullopt;
    for (const CacheEntry* entry : own) note_stale({entry}, as_presumed(providers_.outlines(), *entry));
    auto runner = build_recorded(best);
    if (!runner) return std::nullopt;
    return recorded(std::move(*runner), PlanSource::tuned, best);
  }

  ChosenPlan choose() {
    note_stale(entries_at(*entries_, problem_, request_.l2), installed());
    for (const auto& choice : tuned_choices(*entries_, problem_, installed(), request_)) {
      if (auto runner = build_recorded(choice)) return recorded(std::move(*runner), PlanSource::tuned, choice);
    }
    note_why_not_tuned();
    if (request_.tuned_only) fail();
    note_stale(entries_near(*entries_, problem_, request_.l2), installed());
    if (auto plan = borrow()) return std::move(*plan);
    if (!may_guess()) fail();
    if (auto plan = guess(Guessing::anything)) return std::move(*plan);
    fail();
  }

 private:
  const std::vector<ProviderInfo>& installed() const { return providers_.installed(); }

  /// In 8 bits, no plan says how it sums or saturates. Only the verifier can tell.
  bool runs_only_verified() const { return device_.is_gpu() && has_eight_bits(problem_.dtype); }
  bool may_guess() const { return request_.may_guess && !runs_only_verified(); }

  std::function<Record()> record(std::optional<RecordedChoice> choice) const {
    return [entries = entries_, problem = problem_, &providers = providers_, request = request_, choice] {
      return make_record(*entries, problem, providers.installed(), request, choice);
    };
  }

  /// From another batch or size, or the suggestion that is expected to beat the best of those.
  std::optional<ChosenPlan> borrow() {
    auto choices = nearest_choices(*entries_, problem_, installed(), request_);
    const auto scaling = [&](const RecordedChoice& choice) {
      return providers_.scaling(*provider_of(*choice.entry, *choice.candidate), choice.entry->problem, problem_,
                                choice.candidate->config);
    };
    sort_by_estimate(choices, scaling, request_);
    if (!choices.empty() && !has_same_size(choices.front().entry->problem, problem_)) load_all_lenders();
    bool may_give_way = may_guess();
    for (const RecordedChoice& choice : choices) {
      if (may_give_way && is_expected_to_lose(choice, *entries_, problem_, installed(), scaling, request_)) {
        notes_.push_back(fmt::format("the plan of batch {} is expected to be slower than cuDNN's suggestion here",
                                     choice.entry->problem.n));
        if (auto plan = guess(Guessing::first_suggestion)) return plan;
        may_give_way = false;
      }
      if (auto runner = build_recorded(choice)) return recorded(std::move(*runner), PlanSource::nearest, choice);
    }
    return std::nullopt;
  }

  /// The next size may suit another of them, and should wait for no compiler.
  void load_all_lenders() {
    if (!providers_.is_first_at_another_size(problem_)) return;
    std::vector<ProviderPool::Wanted> lenders;
    for (const CacheEntry& entry : *entries_) {
      for (const Measurement& candidate : entry.candidates) {
        const ProviderInfo* provider = provider_of(entry, candidate);
        if (!candidate.second_size.empty() && !provider->vendor && is_fresh(entry, candidate, installed()))
          lenders.push_back({*provider, entry.problem, candidate.config});
      }
    }
    providers_.load_kernels(lenders);
  }

  /// `batch 32`, or `size 56x56 and batch 32`.
  std::string place_of(const CacheEntry& entry) const {
    if (has_same_size(entry.problem, problem_)) return fmt::format("batch {}", entry.problem.n);
    return fmt::format("size {} and batch {}", size_text(entry.problem), entry.problem.n);
  }

  std::optional<ChosenPlan> guess(Guessing guessing) {
    for (const ProviderInfo& provider : in_guessing_order(installed())) {
      if (guessing == Guessing::first_suggestion && !provider.vendor) break;
      for (const Proposal& proposal : suggestions_of(provider)) {
        if (auto runner = attempt(provider, proposal.config, nullptr)) {
          return finish(
              {std::move(*runner), PlanSource::heuristic, provider.name, proposal.config, record(std::nullopt)},
              provider.vendor ? "from cuDNN's heuristic, unmeasured" : "from our own estimate, unmeasured");
        }
        if (guessing == Guessing::first_suggestion) return std::nullopt;
      }
    }
    return std::nullopt;
  }

  void note_stale(const std::vector<const CacheEntry*>& entries, std::span<const ProviderInfo> current) {
    for (const CacheEntry* entry : entries) {
      for (const std::string& line : describe_stale(*entry, current)) {
        notes_.push_back(fmt::format("at {}, {}: tune it again", place_of(*entry), line));
        has_met_stale_ = true;
      }
    }
  }

  void note_why_not_tuned() {
    const AnswerStatus status = make_record(*entries_, problem_, installed(), request_, std::nullopt).entry;
    if (status == AnswerStatus::missing) notes_.push_back(if_missing_);
    if (status == AnswerStatus::over_limit) notes_.emplace_back("no tuned candidate is within the limits");
    if (status == AnswerStatus::none_valid) notes_.emplace_back("no tuned candidate is valid");
  }

  void note_refusal(const std::string& what, const Unsupported& cause) {
    lacks_kernel_ = lacks_kernel_ || dynamic_cast<const NotCompiled*>(&cause) != nullptr;
    if (refusals_++ < kMostRefusalsNoted) notes_.push_back(fmt::format("passed over {}: {}", what, cause.what()));
  }

  std::vector<Proposal> suggestions_of(const ProviderInfo& provider) {
    try {
      auto proposals = providers_.propose(provider, problem_);
      std::erase_if(proposals, [](const Proposal& proposal) { return !proposal.is_fit_to_guess; });
      std::ranges::stable_partition(proposals, [](const Proposal& proposal) { return !proposal.roles.empty(); });
      return proposals;
    } catch (const Unsupported& refusal) {
      if (provider.vendor) note_refusal(provider.name, refusal);
      return {};
    }
  }

  /// Nothing, with a note, if the configuration is refused. `verified` is its record on this very problem, or null.
  std::optional<Runner> attempt(const ProviderInfo& provider, const std::string& config, const Measurement* verified) {
    try {
      const Caveats caveats =
          verified != nullptr ? Caveats{.compiles = verified->has_note(kCompiledNote)} : caveats_of(provider, config);
      if (!caveats.doubt.empty()) throw Unsupported(caveats.doubt);
      if (caveats.compiles && !request_.may_compile) throw NotCompiled("cuDNN compiles it, and compiling is forbidden");
      return build(provider, config);
    } catch (const Unsupported& refusal) {
      note_refusal(fmt::format("{} '{}'", provider.name, config), refusal);
      return std::nullopt;
    }
  }

  std::optional<Runner> build_recorded(const RecordedChoice& choice) {
    const auto& [entry, candidate] = choice;
    return attempt(*provider_of(*entry, *candidate), candidate->config,
                   entry->problem == problem_ ? candidate : nullptr);
  }

  Caveats caveats_of(const ProviderInfo& provider, const std::string& config) {
    if (was_found_wrong(*entries_, provider.name, config, Where::at_any_size))
      return {.doubt = "the cache has found it wrong"};
    return provider.vendor ? providers_.caveats(provider, problem_, config) : Caveats{};
  }

  Runner build(const ProviderInfo& provider, const std::string& config) {
    Runner runner(problem_, device_, providers_.plan(provider, problem_, config));
    if (request_.limits.deterministic_only && !runner.info().deterministic)
      throw Unsupported("it is not deterministic");
    const auto limit = request_.limits.max_workspace_bytes;
    if (!limit || runner.workspace_bytes() <= *limit) return runner;
    if (!device_.is_gpu() || runner.info().workspace_bytes > *limit) {
      throw Unsupported(fmt::format("it needs {} bytes of workspace",
                                    device_.is_gpu() ? runner.info().workspace_bytes : runner.workspace_bytes()));
    }
    runner.forgo_copies(runs_only_verified() ? nullptr : make_plain_plan(problem_, providers_.compiler()));
    notes_.push_back(fmt::format("the limit leaves no room to copy under-aligned operands, so they {}",
                                 runs_only_verified() ? "are refused" : "get a plain, slow kernel"));
    return runner;
  }

  ChosenPlan recorded(Runner runner, PlanSource source, const RecordedChoice& choice) {
    const auto& [entry, candidate] = choice;
    return finish(
        {std::move(runner), source, candidate->provider, candidate->config, record(choice)},
        fmt::format("tuned {}, with a {} L2",
                    source == PlanSource::tuned ? "on this problem" : "at " + place_of(*entry), name_of(entry->l2)));
  }

  ChosenPlan finish(ChosenPlan plan, const std::string& origin) {
    notes_.insert(notes_.begin(), origin);
    plan.notes = fmt::format("{}", fmt::join(notes_, "; "));
    plan.passed_over_stale = has_met_stale_;
    return plan;
  }

  [[noreturn]] void fail() const {
    const auto message = [&](std::string_view what, std::string_view way_out) {
      return fmt::format("{}: {} ({}): {}", to_text(problem_), what, fmt::join(notes_, "; "), way_out);
    };
    if (lacks_kernel_) {
      throw NotCompiled(
          message("no plan without compiling",
                  "allow it, or tune the problem and open what `convtune cache export --format bundle` writes"));
    }
    if (request_.tuned_only || !may_guess()) throw NotTuned(message("no tuned plan", "run `convtune tune` on it"));
    throw Unsupported(
        message("no plan", "`convtune bench` shows what each provider makes of it, and within what limits"));
  }

  const Problem& problem_;
  std::shared_ptr<const LayerEntries> entries_;  ///< a plan's record points into them
  const PlanRequest& request_;
  const Device& device_;
  ProviderPool& providers_;
  std::string if_missing_;
  std::vector<std::string> notes_;
  std::size_t refusals_ = 0;
  bool has_met_stale_ = false;
  bool lacks_kernel_ = false;
};

}  // namespace

ChosenPlan choose_plan(const Problem& problem, LayerEntries entries, const PlanRequest& request, const Device& device,
                       ProviderPool& providers, const CacheNotes& notes) {
  const auto kept = std::make_shared<const LayerEntries>(std::move(entries));
  if (auto plan = Planner(problem, kept, request, device, providers, notes).choose_from_outlines())
    return std::move(*plan);
  return Planner(problem, kept, request, device, providers, notes).choose();
}

}  // namespace convtune
