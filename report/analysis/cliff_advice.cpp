#include <fmt/format.h>

#include <algorithm>

#include "report/analysis/advice.hpp"
#include "report/analysis/change.hpp"
#include "report/analysis/sweeps.hpp"
#include "report/figures.hpp"

namespace convtune {
namespace {

constexpr std::size_t kMostCliffs = 4;
constexpr double kLeastCliffDrop = 0.1;  ///< by which the larger size is faster
constexpr double kLeastCliffRise = 1.3;  ///< of the growth in time over the growth in work

struct SizeCliff {
  const SweptAxis* axis = nullptr;
  std::size_t smaller = 0;
  std::size_t larger = 0;
  double growth = 0;       ///< of the time
  double work_growth = 0;  ///< of the operations or of the bytes, whichever grows more

  double steepness() const { return growth < 1 ? 1 / growth : growth / work_growth; }
};

std::optional<SizeCliff> cliff_between(const LayerRefs& layers, const SweptAxis& axis, std::size_t smaller,
                                       std::size_t larger) {
  const Problem& a = layers[smaller]->layer.problem;
  const Problem& b = layers[larger]->layer.problem;
  if (axis.value_in(b) > 2 * axis.value_in(a)) return std::nullopt;
  const Timing& before = *winner_of(*layers[smaller])->timing;
  const Timing& after = *winner_of(*layers[larger])->timing;
  const double work_growth = std::max(b.flops() / a.flops(), b.traffic_bytes() / a.traffic_bytes());
  const bool drops = is_clearly_faster(after, before, kLeastCliffDrop);
  const bool rises = after.low_us > kLeastCliffRise * work_growth * before.high_us;
  if (!drops && !rises) return std::nullopt;
  return SizeCliff{&axis, smaller, larger, after.time_us / before.time_us, work_growth};
}

Advice describe_cliff(const SizeCliff& cliff, const LayerRefs& layers) {
  const auto size_of = [&](std::size_t index) {
    return fmt::format("{}={}", cliff.axis->symbols, cliff.axis->value_in(layers[index]->layer.problem));
  };
  const auto time_of = [&](std::size_t index) { return typeset_time(winner_of(*layers[index])->time_us()); };
  const std::string facts =
      fmt::format("With {}, one call goes from {} to {} for {} more work.",
                  shared_fields_text(layers, {cliff.smaller, cliff.larger}), time_of(cliff.smaller),
                  time_of(cliff.larger), format_share(cliff.work_growth - 1));
  const std::string smaller = size_of(cliff.smaller);
  const std::string larger = size_of(cliff.larger);
  if (cliff.growth < 1) {
    return {Advice::Kind::gain,
            fmt::format("A cliff: {} is {} as fast as {}", larger, typeset_ratio(1 / cliff.growth), smaller),
            facts + " The larger size is cheaper, if your model can use it or pad to it.",
            {cliff.smaller, cliff.larger}};
  }
  return {Advice::Kind::gain,
          fmt::format("A cliff: {} takes {} as long as {}", larger, typeset_ratio(cliff.growth), smaller),
          facts + " Stay at the smaller size if your model can.",
          {cliff.larger, cliff.smaller}};
}

}  // namespace

std::vector<Advice> advise_on_cliffs(const LayerRefs& layers) {
  std::vector<SizeCliff> cliffs;
  for (const SweepLine& line : find_neighbours(layers)) {
    for (std::size_t i = 1; i < line.layers.size() && line.axis->kind == SweptAxis::Kind::size; ++i) {
      if (const auto cliff = cliff_between(layers, *line.axis, line.layers[i - 1], line.layers[i]))
        cliffs.push_back(*cliff);
    }
  }
  std::ranges::stable_sort(cliffs, std::greater{}, &SizeCliff::steepness);
  std::vector<Advice> advice;
  for (std::size_t i = 0; i < std::min(cliffs.size(), kMostCliffs); ++i)
    advice.push_back(describe_cliff(cliffs[i], layers));
  if (cliffs.size() > kMostCliffs) {
    Advice rest{.kind = Advice::Kind::note,
                .title = count_of(cliffs.size() - kMostCliffs, "more cliff"),
                .text = "These layers are on the slow side of a lesser step between neighbouring sizes."};
    std::set<std::size_t> listed;
    for (const SizeCliff& cliff : std::span(cliffs).subspan(kMostCliffs)) {
      const std::size_t slow = cliff.growth < 1 ? cliff.smaller : cliff.larger;
      if (listed.insert(slow).second) rest.layers.push_back(slow);
    }
    advice.push_back(std::move(rest));
  }
  return advice;
}

}  // namespace convtune
