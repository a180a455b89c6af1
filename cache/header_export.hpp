// A cache's best cuDNN choices as a C++ header, made from choices.hpp.in.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "cache/entry.hpp"

namespace convtune {

struct HeaderExport {
  std::string text;
  std::size_t legacy_choices = 0;
  std::size_t graph_choices = 0;
  std::size_t entries_without = 0;  ///< that have neither
  std::size_t indescribable = 0;    ///< entries whose problem the header's own Problem cannot hold
  // Valid cuDNN candidates within the limits that were left out:
  std::size_t several_calls = 0;
  std::size_t unknown_forms = 0;  ///< of the configuration, the provider or its version
};

/// For each entry and API, the best candidate within `limits` that is one call to cuDNN. Only parsed numbers reach the
/// text, and the GPU's name with all but plain characters escaped.
HeaderExport export_header(std::span<const CacheEntry> entries, const Limits& limits);

}  // namespace convtune
