// The text put in front of a kernel's source: its shape and configuration as compile-time constants.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/arguments.hpp"

namespace convtune {

using Constants = std::vector<std::pair<std::string_view, std::int64_t>>;

/// `struct NAME { static constexpr int ...; };`, with `i64` for what needs it.
std::string constants_definition(std::string_view name, const Constants& constants);

template <class Config>
std::string config_definition(const Config& config) {
  Constants constants;
  for (const auto& setting : Config::settings()) constants.emplace_back(setting.name, config.*setting.member);
  return constants_definition("Config", constants);
}

/// Includes device/types.cuh and names the type `Element`, and that of the output `Result`.
std::string element_definition(DataType type, std::optional<DataType> output = {});

/// `Index`: the narrowest integer that holds every offset into that many elements, and some way past them.
std::string index_definition(double elements);

std::string prologue_definition(const Prologue& prologue);
std::string epilogue_definition(const Epilogue& epilogue);

/// `Fixed`, which says of each of the `Sizes` what it is, or with `any_size` that it comes at run time.
std::string fixed_definition(const KernelSizes& sizes, bool any_size);

/// `Element`, `Index`, `Epilogue`, `Shape` and `Fixed`. The batch is left out, so that one kernel serves all batches
/// that agree on `Index`, and with `any_size`, all such sizes too. A data gradient is described from `y` to `x`: its
/// `x`, `c` and `depth` are those of what it reads and sums, and its `y` and `k` those of what it writes.
std::string shape_definition(const Problem& problem, bool any_size, const Tiling& tiling = {});

/// `wgmma(Accumulator (&sums)[width / 2], a, u64 b, bool accumulate)` for a 64 x width product that is 32 bytes deep.
/// `a` and `b` describe shared memory. A transposed operand is M- or N-major there. TF32 cannot be read so: its
/// transposed `a` is a Vector<u32, 4> of registers.
std::string wgmma_definition(DataType type, int width, bool is_a_transposed, bool is_b_transposed);

std::string include_line(std::string_view path);

}  // namespace convtune
