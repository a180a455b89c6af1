#pragma once

#include <numeric>

#include "kernels/arguments.hpp"

namespace convtune {

/// As `Walk` in device/thread_tile.cuh.
struct ThreadWalk {
  std::int64_t gap = 1;
  std::int64_t outputs;
  std::int64_t inputs;
  std::int64_t tiles;

  ThreadWalk(const Problem& problem, const Axis& axis, int tile) {
    const TapWalk walk = tap_walk(problem, axis);
    outputs = std::int64_t{tile} * walk.phases();
    if (walk.is_backwards) {
      inputs = tile + walk.most_offset() - walk.least_offset();
      tiles = ceil_div(axis.size, outputs);
    } else {
      gap = axis.dilation / std::gcd(axis.stride, axis.dilation);
      inputs = (tile - 1) * gap * axis.stride / axis.dilation + axis.taps;
      tiles = gap * ceil_div(axis.output(), gap * tile);
    }
  }
};

inline std::optional<std::string> find_thread_walk_obstacle(const Problem& problem) {
  if (problem.pass != Pass::dgrad) return std::nullopt;
  if (problem.h.dilation > 1 || problem.w.dilation > 1) return "takes no dgrad with dilation";
  if (problem.h.stride * problem.w.stride > 64) return "takes a dgrad of up to 64 phases in a plane";
  return std::nullopt;
}

}  // namespace convtune
