#include "providers/detour.hpp"

#include <algorithm>

#include "core/config.hpp"
#include "core/error.hpp"

namespace convtune {
namespace {

/// A role goes to the detour only where the provider has no choice of its own to give it to.
void append_with_word(std::vector<Proposal>& own, const std::string& word, std::vector<Proposal> more) {
  for (Proposal& proposal : more) {
    std::erase_if(proposal.roles, [&](Role role) {
      return std::ranges::any_of(own, [&](const Proposal& other) { return other.roles.contains(role); });
    });
    proposal.config.insert(0, word + " ");
    own.push_back(std::move(proposal));
  }
}

class DetouringProvider : public Provider {
 public:
  DetouringProvider(std::unique_ptr<Provider> provider, std::unique_ptr<Detour> detour)
      : provider_(std::move(provider)), detour_(std::move(detour)) {}

  ProviderInfo info() const override { return provider_->info(); }
  ProviderInfo outline() const override { return provider_->outline(); }

  std::optional<double> scaling(const Problem& problem, const Problem& other,
                                const std::string& config) const override {
    std::string rest = config;
    return take_own_word(rest) ? std::nullopt : provider_->scaling(problem, other, config);
  }

  std::vector<Proposal> propose(const Problem& problem, Effort effort) override {
    const auto word = detour_->word_for(problem);
    if (!word) return provider_->propose(problem, effort);
    std::vector<Proposal> proposals;
    ignoring_refusal([&] { proposals = provider_->propose(problem, effort); });
    try {
      append_with_word(proposals, *word, provider_->propose(detour_->inner(problem, *word), effort));
    } catch (const Unsupported&) {
      if (proposals.empty()) throw;
    }
    return proposals;
  }

  std::vector<Proposal> refine(const Problem& problem, Effort effort, const Feedback& feedback,
                               TrialMemory& memory) override {
    const auto word = detour_->word_for(problem);
    if (!word) return provider_->refine(problem, effort, feedback, memory);
    Feedback own{.round = feedback.round};
    Feedback detoured{.round = feedback.round};
    for (Measurement candidate : feedback.measured) {
      if (candidate.config.empty()) continue;
      Feedback& route = take_own_word(candidate.config) ? detoured : own;
      route.measured.push_back(std::move(candidate));
    }
    std::vector<Proposal> proposals;
    if (!own.measured.empty()) proposals = provider_->refine(problem, effort, own, memory);
    if (!detoured.measured.empty())
      append_with_word(proposals, *word, provider_->refine(detour_->inner(problem, *word), effort, detoured, memory));
    return proposals;
  }

  void anticipate(const Problem& problem, Effort effort) override {
    ignoring_refusal([&] { provider_->anticipate(problem, effort); });
    if (const auto word = detour_->word_for(problem)) {
      provider_->anticipate(detour_->inner(problem, *word), effort);
      detour_->prepare(problem, Need::later);
    }
  }

  void prepare(const Problem& problem, std::span<const std::string> configs) override {
    std::map<std::optional<std::string>, std::vector<std::string>> by_word;
    for (std::string config : configs) {
      const auto word = take_own_word(config);
      by_word[word].push_back(std::move(config));
    }
    for (const auto& route : by_word) {
      ignoring_refusal([&] {
        provider_->prepare(route.first ? detour_->inner(problem, *route.first) : problem, route.second);
        if (route.first) detour_->prepare(problem, Need::soon);
      });
    }
  }

  std::unique_ptr<Plan> plan(const Problem& problem, const std::string& whole) override {
    std::string config = whole;
    const auto word = take_own_word(config);
    if (!word) return provider_->plan(problem, config);
    return detour_->plan(problem, detour_->inner(problem, *word),
                         [&](const Problem& inner) { return provider_->plan(inner, config); });
  }

 private:
  /// The other route may still serve, or `plan` will say why.
  static void ignoring_refusal(const std::function<void()>& work) {
    try {
      work();
    } catch (const Unsupported&) {
      return;
    }
  }

  std::optional<std::string> take_own_word(std::string& config) const {
    std::string_view rest = config;
    std::string word(take_word(rest));
    if (word.substr(0, word.find('=')) != detour_->name()) return std::nullopt;
    config = std::string(rest);
    return word;
  }

  std::unique_ptr<Provider> provider_;
  std::unique_ptr<Detour> detour_;
};

}  // namespace

std::unique_ptr<Provider> with_detour(std::unique_ptr<Provider> provider, std::unique_ptr<Detour> detour) {
  return std::make_unique<DetouringProvider>(std::move(provider), std::move(detour));
}

}  // namespace convtune
