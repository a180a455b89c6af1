#pragma once

#include <cstdint>

#include "core/problem.hpp"

namespace convtune {

/// Element `index` of a tensor in host memory.
double load_element(const void* tensor, std::int64_t index, DataType type);

/// Rounds to nearest.
void store_element(void* tensor, std::int64_t index, DataType type, double value);

/// The nearest value that the type can store.
double rounded_to(DataType type, double value);

}  // namespace convtune
