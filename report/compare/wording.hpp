// What a comparison says, whichever format it is written in.
#pragma once

#include <string>
#include <vector>

#include "report/analysis/comparison.hpp"

namespace convtune {

/// Plain text, not yet escaped. A cell with nothing to say is empty.
struct ComparedRow {
  const ComparedProblem* problem = nullptr;
  std::string layer;
  std::string shape;   ///< unless it is the layer's name
  std::string device;  ///< if the new run has several
  std::string count;
  std::string before;
  std::string after;
  std::string change;  ///< `+12%`
  std::string lost;
  std::string choice;  ///< the provider, and what became of it
};

/// Names that a user gave, after a lead-in of ours.
struct NamedList {
  std::string lead;
  std::vector<std::string> names;
};

struct ComparisonWording {
  std::string old_run;  ///< its file, devices and versions
  std::string new_run;
  std::string headline;
  std::string tally;
  std::vector<ComparedRow> rows;
  std::vector<NamedList> uncompared;
  std::string method;
};

/// `time_text` is format_time or typeset_time. The wording points into `comparison`.
ComparisonWording word_comparison(const RunComparison& comparison, std::string_view old_name, std::string_view new_name,
                                  std::string (*time_text)(double));

}  // namespace convtune
