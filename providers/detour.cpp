#include "providers/detour.hpp"

#include <algorithm>
#include <map>

#include "core/config.hpp"
#include "core/error.hpp"
#include "kernels/family.hpp"

namespace convtune {
namespace {

/// The word of the route that takes no detour.
constexpr std::string_view kDirect;

bool is_rationed(const Route& route, Effort effort) { return route.is_long_shot && effort != Effort::exhaustive; }

class DetouredMemory : public TrialMemory {
 public:
  DetouredMemory(const Detour& detour, const Trip& trip, TrialMemory& memory)
      : detour_(detour), trip_(trip), memory_(memory) {}

  Operands lend(std::int64_t workspace_bytes) override { return detour_.lend(trip_, memory_, workspace_bytes); }

 private:
  const Detour& detour_;
  const Trip& trip_;
  TrialMemory& memory_;
};

class DetouringProvider : public Provider {
 public:
  /// With a name of its own, it has no direct route.
  DetouringProvider(std::string own_name, std::unique_ptr<Provider> provider, std::unique_ptr<Detour> detour)
      : own_name_(std::move(own_name)), provider_(std::move(provider)), detour_(std::move(detour)) {}

  ProviderInfo info() const override { return with_own_version(provider_->info()); }
  ProviderInfo outline() const override { return with_own_version(provider_->outline()); }

  /// The detour's own kernels are not in the provider's estimate. Between sizes that is still the best guide there is.
  std::optional<double> scaling(const Problem& problem, const Problem& other, const std::string& whole) const override {
    std::string config = whole;
    const std::string word = take_own_word(config);
    std::optional<double> factor;
    if (word == kDirect || !has_same_size(problem, other))
      ignoring_refusal([&] { factor = provider_->scaling(inner(problem, word), inner(other, word), config); });
    return factor;
  }

  Caveats caveats(const Problem& problem, const std::string& whole) override {
    std::string config = whole;
    const std::string word = take_own_word(config);
    return provider_->caveats(inner(problem, word), config);
  }

  std::vector<Proposal> propose(const Problem& problem, Effort effort) override {
    std::vector<Proposal> proposals;
    for_routes(problem, effort, [&](const std::string& word, Effort own_effort) {
      const Trip trip{problem, inner(problem, word)};
      append(proposals, trip, word, provider_->propose(trip.inner, own_effort));
    });
    return proposals;
  }

  std::vector<Proposal> refine(const Problem& problem, Effort effort, const Feedback& feedback,
                               TrialMemory& memory) override {
    std::map<std::string, Feedback> by_word;
    for (Measurement candidate : feedback.measured) {
      if (candidate.config.empty()) continue;
      Feedback& route = by_word[take_own_word(candidate.config)];
      route.round = feedback.round;
      route.measured.push_back(std::move(candidate));
    }
    for (const Route& route : detour_->routes_for(problem)) {
      if (is_rationed(route, effort) && by_word.contains(route.word) &&
          best_time_us(by_word.at(route.word).measured) > best_time_us(feedback.measured))
        by_word.erase(route.word);
    }
    std::vector<Proposal> proposals;
    for (const auto& [word, own] : by_word) {
      const Trip trip{problem, inner(problem, word)};
      DetouredMemory detoured(*detour_, trip, memory);
      append(proposals, trip, word, provider_->refine(trip.inner, effort, own, word == kDirect ? memory : detoured));
    }
    return proposals;
  }

  void anticipate(const Problem& problem, Effort effort) override {
    for_routes(problem, effort, [&](const std::string& word, Effort own_effort) {
      provider_->anticipate(inner(problem, word), own_effort);
      if (word == kDirect) return;
      for (const bool any_size : {false, true})
        detour_->prepare({problem, inner(problem, word), any_size}, Need::later);
    });
  }

  void prepare(const Problem& problem, std::span<const std::string> configs) override {
    std::map<std::pair<std::string, bool>, std::vector<std::string>> batches;
    for (std::string config : configs) {
      const std::string word = take_own_word(config);
      batches[{word, is_for_any_size(config)}].push_back(std::move(config));
    }
    for (const auto& batch : batches) {
      ignoring_refusal([&] {
        const auto& [word, any_size] = batch.first;
        provider_->prepare(inner(problem, word), batch.second);
        if (word != kDirect) detour_->prepare({problem, inner(problem, word), any_size}, Need::soon);
      });
    }
  }

  std::unique_ptr<Plan> plan(const Problem& problem, const std::string& whole) override {
    std::string config = whole;
    const std::string word = take_own_word(config);
    const Trip trip{problem, inner(problem, word), is_for_any_size(config)};
    if (word == kDirect) return provider_->plan(problem, config);
    return detour_->plan(trip, [&](const Problem& asked) { return provider_->plan(asked, config); });
  }

 private:
  /// `plan` will say why.
  static void ignoring_refusal(const std::function<void()>& work) {
    try {
      work();
    } catch (const Unsupported&) {
      return;
    }
  }

  ProviderInfo with_own_version(ProviderInfo info) const {
    if (!own_name_.empty()) info.name = own_name_;
    if (const auto files = detour_->files(); !files.empty())
      info.versions[std::string(kDetourComponent).append(detour_->name())] = kernel_code_version(files);
    return info;
  }

  Problem inner(const Problem& problem, const std::string& word) const {
    if (word != kDirect) return detour_->inner(problem, word);
    if (!own_name_.empty()) throw Unsupported("takes only what the " + std::string(detour_->name()) + " detour suits");
    return problem;
  }

  /// Does `work` for each route that a search tries. Throws the last refusal if all are refused.
  void for_routes(const Problem& problem, Effort effort,
                  const std::function<void(const std::string& word, Effort own_effort)>& work) const {
    std::vector<Route> routes = detour_->routes_for(problem);
    routes.insert(routes.begin(), {std::string(kDirect)});
    bool is_served = false;
    for (const Route& route : routes) {
      try {
        if (route.is_last_resort && !own_name_.empty()) throw Unsupported("would run the same as without its detour");
        if (!is_served || !route.is_last_resort)
          work(route.word, is_served && is_rationed(route, effort) ? Effort::quick : effort);
        is_served = true;
      } catch (const Unsupported&) {
        if (!is_served && &route == &routes.back()) throw;
      }
    }
  }

  /// A role goes to a detour only where no earlier route has a choice to give it to. A choice that was made for
  /// another type of output gets none: cuDNN's legacy API is some 20 times slower from int8 to fp32 than to int8.
  void append(std::vector<Proposal>& all, const Trip& trip, const std::string& word, std::vector<Proposal> more) const {
    const bool may_have_roles = own_name_.empty() && trip.inner.output_type() == trip.problem.output_type();
    for (Proposal& proposal : more) {
      if (word != kDirect) {
        std::erase_if(proposal.roles, [&](Role role) {
          return !may_have_roles ||
                 std::ranges::any_of(all, [&](const Proposal& other) { return other.roles.contains(role); });
        });
        if (!proposal.config.empty()) proposal.config.insert(0, word + " ");
      }
      all.push_back(std::move(proposal));
    }
  }

  std::string take_own_word(std::string& config) const {
    std::string_view rest = config;
    std::string word(take_word(rest));
    if (word.substr(0, word.find('=')) != detour_->name()) return std::string(kDirect);
    config = std::string(rest);
    return word;
  }

  std::string own_name_;
  std::unique_ptr<Provider> provider_;
  std::unique_ptr<Detour> detour_;
};

}  // namespace

std::unique_ptr<Provider> with_detour(std::unique_ptr<Provider> provider, std::unique_ptr<Detour> detour) {
  return only_by_detour("", std::move(provider), std::move(detour));
}

std::unique_ptr<Provider> only_by_detour(std::string name, std::unique_ptr<Provider> provider,
                                         std::unique_ptr<Detour> detour) {
  return std::make_unique<DetouringProvider>(std::move(name), std::move(provider), std::move(detour));
}

}  // namespace convtune
