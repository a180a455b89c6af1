// Where to look in an engine's knob space, which can have 10^10 points, most of them invalid.
#pragma once

#include "providers/cudnn/engine_config.hpp"

namespace convtune {

/// Whether each split-K knob of `config` has one of a few sensible values, or the one in `proven`. Their ranges run
/// into the hundreds, and some engines hang when given more slices than the depth has steps.
bool has_sensible_split(const EngineConfig& config, std::int64_t depth, const EngineConfig& proven = {});

/// For an engine with no suggestion to start from: its whole space if that has at most `count` points, else its
/// defaults and a fixed random sample.
std::vector<EngineConfig> sample_knobs(EngineId engine, const std::vector<KnobRange>& knobs, std::size_t count,
                                       std::int64_t depth = 0);

/// All that differ from `start` in one knob. The smallest changes to every knob come first, so a budget cuts the rest.
std::vector<EngineConfig> knob_neighbours(const EngineConfig& start, const std::vector<KnobRange>& knobs);

struct ClimbStart {
  EngineConfig config;
  double time_us = 0;
};

/// The fastest configuration of each engine that is within reach of the best, fastest first.
std::vector<ClimbStart> climb_starts(const std::vector<Measurement>& measured);

/// How many configurations one round may propose; 0 ends the climb.
std::size_t climb_budget(Effort effort, int round, double best_us);

}  // namespace convtune
