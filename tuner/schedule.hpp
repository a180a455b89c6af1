// Which layers go first, and which go to which shard. It needs no device, so every machine comes to the same answer.
#pragma once

#include <span>
#include <vector>

#include "core/problem.hpp"
#include "tuner/shard.hpp"

namespace convtune {

/// One call's time on a nominal data-centre GPU. Only its ratio to another problem's means anything.
double nominal_time_us(const Problem& problem);

/// What tuning the problem would take there.
double nominal_tuning_s(const Problem& problem);

/// Whether `a` takes more of its model's time than `b`, its count included.
bool is_costlier(const Layer& a, const Layer& b);

/// For each layer its shard, of `count` that take about equally long to tune. It depends on the set of problems alone,
/// not on their order, names or counts.
std::vector<int> assign_shards(std::span<const Layer> layers, int count);

std::vector<Layer> layers_of_shard(std::vector<Layer> layers, const Shard& shard);

/// The layers' places: costliest first under a time budget, and otherwise as given.
std::vector<std::size_t> tuning_order(std::span<const Layer> layers, bool has_budget);

}  // namespace convtune
