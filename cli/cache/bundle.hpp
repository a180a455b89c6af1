#pragma once

#include <optional>

#include "cache/cache.hpp"

namespace convtune {

/// The bytes of `cache export --format bundle`, with notes on standard error. `capability` is for the GPU models that
/// are neither in this machine nor known by name. Throws InputError if it is needed and missing.
std::string bundle_with_notes(const Cache& cache, std::optional<int> capability);

}  // namespace convtune
