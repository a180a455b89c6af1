#include "kernels/hopper/config.hpp"

#include <algorithm>

#include "kernels/hopper/inputs.hpp"
#include "kernels/ranking.hpp"

namespace convtune {
namespace {

constexpr int kOutputSlotBytes = 16 * 128;
constexpr int kMaxHopperStages = 16;

int team_warpgroups(const HopperConfig& config) { return config.pingpong != 0 ? 1 : config.warpgroups; }
int row_blocks(const HopperConfig& config) { return config.tile_m / 64 / team_warpgroups(config); }

bool is_consistent(const HopperConfig& config) {
  const int rows_in_one_copy = config.multicast == 2 ? config.tile_m / 2 : config.tile_m;
  const bool is_persistent_only = config.pingpong + config.resident + config.multicast + config.bulk_store > 0;
  return config.tile_m % (64 * team_warpgroups(config)) == 0 && rows_in_one_copy <= 256 && config.tile_n % 16 == 0 &&
         (config.pingpong == 0 || config.warpgroups == 2) && (config.split == 1 || !is_persistent_only) &&
         (config.resident == 0 || config.multicast != 1) && (config.bulk_store == 0 || config.tile_n >= 64);
}

/// As `kWritesRows` in the kernel.
bool writes_rows(const Problem& problem) { return element_bytes(problem.dtype) == 2 && problem.layout == Layout::nhwc; }

bool suits(const Problem& problem, const HopperConfig& config) {
  const int row_bytes = step_row_bytes(problem, config);
  if (row_bytes != 32 && row_bytes != 64 && row_bytes != 128) return false;
  if (config.bulk_store != 0 && !writes_rows(problem)) return false;
  const int half_tile_bytes = config.tile_m / 2 * element_bytes(problem.dtype);
  if (config.multicast == 2 && input_form(problem) == InputForm::planes && half_tile_bytes % kPlaneRunBytes != 0)
    return false;
  const bool is_grouped = problem.groups > 1;
  // A step that ran into the next group would multiply its values by zero, which does not clear an Inf or a NaN.
  if (is_grouped && problem.group_c() % config.tile_c != 0) return false;
  if (config.bulk_store != 0 && problem.group_k() % (is_grouped ? config.tile_n : 8) != 0) return false;
  return config.multicast != 2 || ceil_div(problem.group_k(), config.tile_n) % 2 == 0;
}

bool assign_registers(const Problem& problem, const HopperConfig& config, HopperLayout& layout) {
  const bool holds_inputs = problem.dtype == DataType::tf32 && input_form(problem) == InputForm::planes;
  const int held = holds_inputs ? row_blocks(config) * std::max(config.tile_c / 2, 8) + 8 : 0;
  const int needed = row_blocks(config) * config.tile_n / 2 + held + (problem.epilogue == Epilogue{} ? 32 : 40);
  // Each of a multiprocessor's four schedulers has 512 registers a lane for its warps.
  const auto scheduler_warps = ceil_div(std::int64_t{config.blocks} * (4 * config.warpgroups + 1), 4);
  layout.threads = 128 * config.warpgroups + 32;
  if (needed <= std::min<std::int64_t>(512 / scheduler_warps / 8 * 8, 248)) return true;
  // Otherwise the producer gets a warpgroup of its own, which hands its registers to the others.
  layout.threads = 128 * (config.warpgroups + 1);
  layout.consumer_registers = config.warpgroups == 2 ? 232 : 160;
  layout.producer_registers = config.warpgroups == 2 ? 40 : 32;
  // ptxas still holds each single instruction to the count that the block starts with.
  const bool product_fits = config.tile_n / 2 + 32 <= 512 / (config.warpgroups + 1);
  return config.blocks == 1 && config.warpgroups > 1 && needed <= layout.consumer_registers && product_fits;
}

bool assign_grid(const Problem& problem, const Device& device, const HopperConfig& config, HopperLayout& layout) {
  const auto columns = problem.groups * ceil_div(problem.group_k(), config.tile_n) / (config.multicast == 2 ? 2 : 1);
  layout.items =
      ceil_div(tiled_pixels(problem), std::int64_t{config.tile_m} * (config.multicast == 1 ? 2 : 1)) * columns;
  layout.cluster = config.multicast != 0 ? 2 : config.split;
  std::int64_t clusters = std::min<std::int64_t>(layout.items, device.multiprocessors * config.blocks / layout.cluster);
  if (config.resident != 0) clusters -= clusters % columns;  // so that a block always meets the same channels
  layout.clusters = static_cast<int>(config.split > 1 ? layout.items : clusters);
  return layout.items * layout.cluster <= kMaxHopperCount && layout.clusters > 0;
}

bool assign_shared_memory(const Problem& problem, const Device& device, const HopperConfig& config,
                          HopperLayout& layout) {
  constexpr int barrier_bytes = (2 * kMaxHopperStages + 1) * 8;
  const int room = (device.block_shared_bytes + kReservedSharedBytes) / config.blocks / 1024 * 1024 -
                   kReservedSharedBytes - barrier_bytes;
  layout.filters_at = config.stages * config.tile_m * step_row_bytes(problem, config);
  layout.filter_slot_bytes =
      static_cast<int>(round_up(std::int64_t{config.tile_n} * step_row_bytes(problem, config), 1024));
  const auto filter_bytes =
      std::int64_t{config.resident != 0 ? layout.steps : config.stages} * layout.filter_slot_bytes;
  if (filter_bytes > room) return false;
  layout.output_at = layout.filters_at + static_cast<int>(filter_bytes);

  const int slot_row_bytes = 4 * config.warpgroups * kOutputSlotBytes;
  const int whole_tile_slots = row_blocks(config) * static_cast<int>(ceil_div(config.tile_n, 64));
  const int spare_slots = (room - layout.output_at) / slot_row_bytes;
  layout.output_slots = config.bulk_store != 0 ? std::clamp(spare_slots, 2, std::max(2, whole_tile_slots)) : 1;
  layout.stages_residual =
      problem.epilogue.residual && writes_rows(problem) && problem.group_k() % 8 == 0 && config.split == 1;
  if (layout.stages_residual) layout.output_slots = whole_tile_slots;
  if (element_bytes(problem.dtype) != 2) layout.output_slots = 0;
  const auto inbox_bytes = round_up(config.tile_m * config.tile_n / 128, config.split) * 512;
  layout.barriers_at =
      layout.output_at + (config.split > 1 ? static_cast<int>(inbox_bytes) : layout.output_slots * slot_row_bytes);
  layout.shared_bytes = layout.barriers_at + barrier_bytes;
  return layout.barriers_at <= room;
}

}  // namespace

std::optional<HopperLayout> lay_out(const Problem& problem, const Device& device, const HopperConfig& config) {
  if (!is_consistent(config) || !suits(problem, config)) return std::nullopt;
  HopperLayout layout;
  layout.steps = static_cast<int>(problem.h.taps * problem.w.taps * ceil_div(problem.group_c(), config.tile_c));
  if (layout.steps < config.split || !assign_registers(problem, config, layout) ||
      !assign_grid(problem, device, config, layout) || !assign_shared_memory(problem, device, config, layout)) {
    return std::nullopt;
  }
  return layout;
}

std::optional<HopperConfig> with_most_stages(const Problem& problem, const Device& device, HopperConfig config) {
  config.stages = 2;
  const auto layout = lay_out(problem, device, config);
  if (!layout) return std::nullopt;
  const auto block_steps = ceil_div(layout->steps, config.split) * ceil_div(layout->items, layout->clusters);
  // Beyond this many bytes in flight, more stages only take room from a neighbouring block.
  const int stage_bytes =
      (config.tile_m + (config.resident != 0 ? 0 : config.tile_n)) * step_row_bytes(problem, config);
  const int enough = std::clamp(128 * 1024 / stage_bytes, 8, kMaxHopperStages);
  config.stages = static_cast<int>(std::clamp<std::int64_t>(block_steps, 2, enough));
  while (!lay_out(problem, device, config)) --config.stages;
  return config;
}

}  // namespace convtune
