#include "kernels/hopper/config.hpp"

#include <algorithm>

#include "kernels/hopper/inputs.hpp"

namespace convtune {
namespace {

HopperWork work_of(const Problem& problem, const HopperConfig& config) {
  const bool writes_rows = element_bytes(problem.dtype) == 2 && problem.layout == Layout::nhwc;
  return {
      .form = input_form(problem, config.any_size != 0),
      .element_bytes = element_bytes(problem.dtype),
      .steps = static_cast<int>(problem.h.taps * problem.w.taps * ceil_div(problem.group_c(), config.tile_c)),
      .writes_rows = writes_rows,
      .has_epilogue = problem.epilogue != Epilogue{},
      .stages_residual = problem.epilogue.residual && writes_rows && problem.group_k() % 8 == 0 && config.split == 1,
      .has_statistics = problem.epilogue.statistics != Per::none};
}

/// The kernel asserts each of these, with its reason.
bool suits_channels(const Problem& problem, const HopperConfig& config) {
  const bool is_grouped = problem.groups > 1;
  if (is_grouped && problem.group_c() % config.tile_c != 0) return false;
  if (config.bulk_store != 0 && problem.group_k() % (is_grouped ? config.tile_n : 8) != 0) return false;
  return config.multicast != 2 || ceil_div(problem.group_k(), config.tile_n) % 2 == 0;
}

bool assign_grid(const Problem& problem, const Device& device, const HopperConfig& config, HopperLayout& layout) {
  const auto columns = problem.groups * ceil_div(problem.group_k(), config.tile_n) / (config.multicast == 2 ? 2 : 1);
  const int pair_rows = config.multicast == 1 ? 2 : 1;
  const std::int64_t segments = problem.epilogue.statistics == Per::image ? problem.n : 1;
  const std::int64_t segment_rows = ceil_div(tiled_pixels(problem, layout.work.form) / segments, config.tile_m);
  if (problem.epilogue.statistics == Per::image) layout.tiling.down = segment_rows;
  layout.items = ceil_div(segments * segment_rows, pair_rows) * columns;
  const int cluster = layout.block.cluster;
  std::int64_t clusters = std::min<std::int64_t>(layout.items, device.multiprocessors * config.blocks / cluster);
  // So that a block always meets the same channels.
  if (config.resident != 0 || layout.work.has_statistics) clusters -= clusters % columns;
  layout.clusters = static_cast<int>(config.split > 1 ? layout.items : clusters);
  layout.statistics_parts = std::min(segment_rows, clusters / columns * layout.block.teams * pair_rows);
  return layout.items * cluster <= kMaxHopperCount && layout.clusters > 0;
}

}  // namespace

std::optional<HopperLayout> lay_out(const Problem& problem, const Device& device, const HopperConfig& config) {
  if (!suits_channels(problem, config)) return std::nullopt;
  const HopperWork work = work_of(problem, config);
  HopperLayout layout{work, BlockLayout(config, work)};
  if (!layout.block.fits || !assign_grid(problem, device, config, layout)) return std::nullopt;
  return layout;
}

std::optional<HopperConfig> with_most_stages(const Problem& problem, const Device& device, HopperConfig config) {
  config.stages = 2;
  const auto layout = lay_out(problem, device, config);
  if (!layout) return std::nullopt;
  const auto block_steps = ceil_div(layout->work.steps, config.split) * ceil_div(layout->items, layout->clusters);
  // Beyond this many bytes in flight, more stages only take room from a neighbouring block.
  const int stage_bytes =
      (config.tile_m + (config.resident != 0 ? 0 : config.tile_n)) * step_row_bytes(problem, config);
  const int enough = std::clamp(128 * 1024 / stage_bytes, 8, BlockLayout::kMostStages);
  config.stages = static_cast<int>(std::clamp<std::int64_t>(block_steps, 2, enough));
  while (!lay_out(problem, device, config)) --config.stages;
  return config;
}

}  // namespace convtune
