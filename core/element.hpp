#pragma once

#include <cstdint>

#include "core/problem.hpp"

namespace convtune {

/// Element `index` of a tensor in host memory.
double load_element(const void* tensor, std::int64_t index, DataType type);

/// Rounds to nearest, with ties to even. The 8-bit types saturate, and a NaN becomes 0 in int8.
void store_element(void* tensor, std::int64_t index, DataType type, double value);

/// The nearest value that the type can store.
double rounded_to(DataType type, double value);

}  // namespace convtune
