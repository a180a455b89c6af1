// The problem lists of configs/suites, compiled into the binary.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace convtune {

struct Suite {
  std::string_view name;
  std::string_view alias;  ///< a shorter name, or empty
  std::string_view csv;
};

std::vector<Suite> built_in_suites();

/// By name or alias.
std::optional<Suite> find_suite(std::string_view name);

}  // namespace convtune
