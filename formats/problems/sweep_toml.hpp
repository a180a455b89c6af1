#pragma once

#include <functional>

#include "formats/problems/sweep.hpp"

namespace convtune {

/// Whether it opens by setting a field, or has a sweep's table or its `c`.
bool looks_like_toml(std::string_view text);

/// Calls `visit` for each `[[sweep]]` table, which the top-level keys fill; with no table, those are the one sweep.
/// Throws InputError, with `source` and the line.
void for_each_toml_sweep(std::string_view text, std::string_view source,
                         const std::function<void(const Sweep&)>& visit);

}  // namespace convtune
