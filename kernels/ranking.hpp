#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "core/config.hpp"

namespace convtune {

/// A configuration and its cost model's verdict. Only the order of estimates matters.
template <class Config>
struct Estimated {
  double cost;
  Config config;
};

/// The texts of the `count` cheapest, in order.
template <class Config>
std::vector<std::string> cheapest(std::vector<Estimated<Config>> all, std::size_t count) {
  std::ranges::stable_sort(all, {}, &Estimated<Config>::cost);
  std::vector<std::string> texts;
  for (const auto& one : std::span(all).first(std::min(count, all.size()))) texts.push_back(format_config(one.config));
  return texts;
}

}  // namespace convtune
