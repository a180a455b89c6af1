// What a model's convolutions take under each way of choosing, and what that means. Times are weighted by count.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/analysis/devices.hpp"

namespace convtune {

/// A way of choosing that takes at most this much longer than the winners is good enough.
inline constexpr double kGoodEnoughWithin = 0.05;

/// One way of choosing, over the layers where it has a valid time.
struct ChoiceTotal {
  double time_us = 0;
  double winners_us = 0;  ///< on the same layers
  std::size_t layers = 0;
  const LayerResult* worst = nullptr;  ///< where it is furthest behind the winner, if anywhere
  double worst_ratio = 1;

  /// Both times are of one call.
  void add(const LayerResult& result, double own_us, double winner_us);
  double ratio() const { return time_us / winners_us; }
};

struct ModelTotals {
  std::map<Role, ChoiceTotal> by_role;  ///< only roles with a valid time somewhere
  ChoiceTotal relaid_cudnn;
  ChoiceTotal limit;
  ChoiceTotal without_overlap;  ///< the fastest candidates that use no dependent launch
  ChoiceTotal without_limits;   ///< on the layers where a limit excludes a faster finalist
  std::size_t solved = 0;

  /// What a program gets without tuning: the graph heuristic, or else the first of cuDNN's choices that was measured.
  std::optional<Role> baseline() const;
};

ModelTotals total_up(const LayerRefs& layers);

struct ModelVerdict {
  ModelTotals totals;
  std::string headline;
  std::vector<std::string> findings;
  std::vector<std::string> caveats;
};

ModelVerdict judge_model(const LayerRefs& layers);

/// The layers of one type, layout and batch.
struct ModelVariant {
  std::string title;
  LayerRefs layers;
};

/// None, unless a layer was measured in several types, layouts or batches, so that the total adds up alternatives.
std::vector<ModelVariant> split_by_variant(const LayerRefs& layers);

}  // namespace convtune
