// One fuzz target for each parser. scripts/fuzz runs them under libFuzzer, and the tests replay their seeds.
#pragma once

#include <span>
#include <string_view>

namespace convtune {

struct FuzzTarget {
  std::string_view name;  ///< also its folder in seeds/
  /// Refusing the input is throwing InputError or Unsupported. Any other exception is a fault.
  void (*run)(std::string_view input);
};

std::span<const FuzzTarget> fuzz_targets();

/// Whether the parser took the input.
bool run_fuzz_target(const FuzzTarget& target, std::string_view input);

}  // namespace convtune
