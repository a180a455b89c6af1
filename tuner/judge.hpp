#pragma once

#include "tuner/decisions.hpp"
#include "tuner/limits.hpp"

namespace convtune {

/// What the user wants of a winner.
struct Criteria {
  Limits limits;
  Objective objective = Objective::device;
};

/// Applies the decisions under the user's criteria.
///
/// A candidate's rivals are those that break no limit that it does not break too. So nothing that is excluded prunes
/// what is allowed, and the best that each limit excludes still reaches the finals, to show what the limit costs.
///
/// An eager search keeps what is good by either objective, since its cache entry must answer for both.
class Judge {
 public:
  explicit Judge(Criteria criteria) : criteria_(std::move(criteria)) {}

  const Criteria& criteria() const { return criteria_; }
  LimitSet breaches_of(const Measurement& candidate) const { return breaches(criteria_.limits, candidate); }

  double give_up_us(Measurements all, const Measurement& candidate) const;
  bool deserves_verifying(Measurements all, const Measurement& candidate) const;
  /// Its time over that of its provider's fastest rival, by the objective that favours it. 0 if there is no such rival.
  double slowness(Measurements all, const Measurement& candidate) const;

  bool is_costly_loser(Measurements all, const Measurement& candidate) const;
  bool is_past_hope(Measurements all, std::string_view provider) const;
  /// Whether a family of ours is so far behind another that no variation of its candidates will catch up.
  bool is_outclassed(Measurements all, std::string_view family, std::span<const ProviderInfo> providers) const;

  /// The launches in a finalist's sample.
  int final_launches(Measurements all, int operand_sets) const;
  /// Indices, fastest first.
  std::vector<std::size_t> choose_finalists(Measurements all, Effort effort) const;
  int turns_for(Measurements all, const Measurement& finalist, int launches, Effort effort) const;

  /// Gives `winner` and `cudnn_best` among the verified finalists that the limits allow.
  void award_roles(std::vector<Measurement>& all, std::span<const ProviderInfo> providers) const;

 private:
  std::vector<Objective> objectives() const;
  /// The indices of the verified candidates that break only `tolerated` limits.
  std::vector<std::size_t> entrants(Measurements all, LimitSet tolerated) const;
  /// Copies of those, with their cost by `objective` for a time.
  std::vector<Measurement> rivals(Measurements all, LimitSet tolerated, Objective objective) const;

  Criteria criteria_;
};

}  // namespace convtune
