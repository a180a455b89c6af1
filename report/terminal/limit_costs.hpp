#pragma once

#include "tuner/limits.hpp"

namespace convtune {

/// What each limit costs: the winners' time, against that of those who would win without it.
class LimitCosts {
 public:
  explicit LimitCosts(Limits limits);

  /// For a layer whose candidates were all measured, within the limits or not, and none yet excluded.
  void add(const LayerResult& result);

  /// A part of the summary of `layers` layers; empty if there are no limits.
  std::string format(std::size_t layers) const;

 private:
  struct Row {
    std::string name;
    LimitSet lifted;
    double with_us = 0;
    double without_us = 0;
    int changed = 0;
    int emptied = 0;  ///< layers that have a valid candidate only without it
  };

  Limits limits_;
  std::vector<Row> rows_;
  std::set<std::string> idle_words_;  ///< denied, but met in no candidate
  std::size_t known_ = 0;
};

}  // namespace convtune
