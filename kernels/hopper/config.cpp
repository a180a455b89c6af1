#include "kernels/hopper/config.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/hopper/inputs.hpp"

namespace convtune {
namespace {

// Tensor cores truncate as they add. Over this many products, that is half of fp16's own rounding.
constexpr std::int64_t kLongestHopperSum = 1 << 17;

/// Of one sum, at most. The zeros past the last channel add nothing.
std::int64_t step_products(const Problem& problem, const HopperConfig& config) {
  return (config.halo != 0 ? problem.h.taps * problem.w.taps : 1) *
         std::min<std::int64_t>(config.tile_c, problem.group_c());
}

/// The results in 16 bytes.
int piece_columns(const Problem& problem) { return 16 / element_bytes(problem.output_type()); }

HopperWork work_of(const Problem& problem, const ProductShape& product, const HopperConfig& config) {
  const bool writes_rows = element_bytes(problem.output_type()) <= 2 && problem.layout == Layout::nhwc;
  const InputForm form = config.halo == 0              ? input_form(problem, config.any_size != 0)
                         : problem.pass == Pass::wgrad ? InputForm::row_halo
                                                       : InputForm::halo;
  const bool has_halo = form == InputForm::halo;
  const std::int64_t step_taps = has_halo ? problem.h.taps * problem.w.taps : 1;
  const std::int64_t steps = product.taps / step_taps * ceil_div(product.channels, config.tile_c);
  const std::int64_t run_steps = kLongestFp8Sum / step_products(problem, config);
  const bool has_runs =
      problem.dtype == DataType::fp8 && problem.depth() > kLongestFp8Sum && ceil_div(steps, config.split) > run_steps;
  return {.form = form,
          .element_bytes = element_bytes(problem.dtype),
          .result_bytes = element_bytes(problem.output_type()),
          .steps = problem.pass == Pass::wgrad ? 0 : static_cast<int>(steps),
          .writes_rows = writes_rows,
          .has_epilogue = problem.epilogue != Epilogue{} || hopper_phases(problem) > 1,
          .stages_residual = problem.epilogue.residual && writes_rows &&
                             product.columns % piece_columns(problem) == 0 && config.split == 1,
          .has_statistics = problem.epilogue.statistics != Per::none,
          .box_columns = box_columns(problem, config),
          .step_taps = static_cast<int>(step_taps),
          .halo_height = has_halo ? static_cast<int>(problem.h.reach() - 1) : 0,
          .halo_width = config.halo != 0 ? static_cast<int>(problem.w.reach() - 1) : 0,
          .run_steps = has_runs ? static_cast<int>(run_steps) : 0};
}

/// The kernel asserts each of these, with its reason.
bool suits_channels(const Problem& problem, const ProductShape& product, const HopperConfig& config) {
  const bool is_grouped = problem.groups > 1;
  if (is_grouped && problem.pass != Pass::wgrad && product.channels % config.tile_c != 0) return false;
  if (config.bulk_store != 0 && product.columns % (is_grouped ? config.tile_n : piece_columns(problem)) != 0)
    return false;
  return config.multicast != 2 || ceil_div(product.columns, config.tile_n) % 2 == 0;
}

/// A tile is one box of channels under each tap of a row. The rectangles must fill the image exactly: the zero of a
/// missing output would not clear a NaN in its halo.
bool suits_row_halo(const Problem& problem, const HopperConfig& config) {
  const int box = box_columns(problem, config);
  const int width = config.halo * BlockLayout::kSquareSide;
  return (box == 16 || box == 32 || box == 64) && box * problem.w.taps == config.tile_n && config.any_size == 0 &&
         config.tile_c % width == 0 && problem.q() % width == 0 && problem.p() % (config.tile_c / width) == 0;
}

bool suits_pass(const Problem& problem, const ProductShape& product, const HopperConfig& config) {
  const bool is_weight_gradient = problem.pass == Pass::wgrad;
  if ((is_weight_gradient || hopper_phases(problem) > 1) && config.resident + config.bulk_store > 0) return false;
  if (config.parts > 1 && config.parts > most_hopper_parts(problem)) return false;
  if (config.halo != 0 && !suits_halo(problem)) return false;
  if (problem.dtype == DataType::fp8 && step_products(problem, config) > kLongestFp8Sum) return false;
  // fp8 has its own, shorter runs.
  if (problem.dtype != DataType::fp8 && product.depth() > kLongestHopperSum * config.parts * config.split) return false;
  return !is_weight_gradient || (config.multicast == 0 && (config.halo == 0 || suits_row_halo(problem, config)));
}

bool assign_grid(const Problem& problem, const ProductShape& product, const Device& device, const HopperConfig& config,
                 HopperLayout& layout) {
  const auto columns = problem.groups * ceil_div(tiled_columns(problem, layout.work.box_columns), config.tile_n) /
                       (config.multicast == 2 ? 2 : 1);
  const int pair_rows = config.multicast == 1 ? 2 : 1;
  const std::int64_t phases = hopper_phases(problem);
  const std::int64_t segments = problem.epilogue.statistics == Per::image ? problem.n : 1;
  std::int64_t segment_rows = ceil_div(tiled_rows(problem, layout.work.form) / segments, config.tile_m);
  if (config.halo != 0) {
    const auto [depth, height, width] = counted_shape(problem).extent;
    layout.tiling = {ceil_div(height, layout.block.tile_height), ceil_div(width, layout.block.tile_width)};
    if (layout.work.form == InputForm::halo)
      segment_rows = problem.n * depth * layout.tiling.down * layout.tiling.across;
  }
  if (problem.epilogue.statistics == Per::image) layout.tiling.down = segment_rows;
  layout.items = ceil_div(segments * segment_rows, pair_rows) * columns * phases * config.parts;
  const int cluster = layout.block.cluster;
  std::int64_t clusters = std::min<std::int64_t>(layout.items, device.multiprocessors * config.blocks / cluster);
  // So that a block always meets the same channels.
  if (config.resident != 0 || layout.work.has_statistics) clusters -= clusters % columns;
  // Phases differ in their steps, so each block should meet all in turn.
  while (clusters > 1 && clusters < layout.items && std::gcd(clusters, phases) > 1) --clusters;
  layout.clusters = static_cast<int>(config.split > 1 ? layout.items : clusters);
  layout.statistics_parts = std::min(segment_rows, clusters / columns * layout.block.teams * pair_rows);
  const std::int64_t taps =
      problem.pass == Pass::wgrad ? 1 : problem.depth() / problem.group_c() / layout.work.step_taps;
  layout.block_steps = std::ceil(static_cast<double>(taps * ceil_div(product.channels, config.tile_c)) /
                                 static_cast<double>(phases * config.parts * config.split));
  return layout.items * cluster <= kMaxHopperCount && layout.clusters > 0;
}

}  // namespace

int box_columns(const Problem& problem, const HopperConfig& config) {
  if (problem.pass == Pass::fwd) return 0;
  if (problem.pass == Pass::wgrad && config.halo != 0) return config.tile_n / static_cast<int>(problem.w.taps);
  const bool has_taps = problem.pass == Pass::wgrad && problem.depth() > problem.group_c();
  return static_cast<int>(std::gcd(std::gcd(config.tile_n, 64),
                                   has_taps ? round_up(problem.group_c(), problem.group_c() > 16 ? 32 : 16) : 0));
}

std::optional<HopperLayout> lay_out(const Problem& problem, const Device& device, const HopperConfig& config) {
  const ProductShape product = product_shape(problem);
  if (!suits_channels(problem, product, config) || !suits_pass(problem, product, config)) return std::nullopt;
  const HopperWork work = work_of(problem, product, config);
  HopperLayout layout{work, BlockLayout(config, work)};
  if (!layout.block.fits || !assign_grid(problem, product, device, config, layout)) return std::nullopt;
  return layout;
}

std::optional<HopperConfig> with_most_stages(const Problem& problem, const Device& device, HopperConfig config) {
  config.stages = 2;
  const auto layout = lay_out(problem, device, config);
  if (!layout) return std::nullopt;
  const auto block_steps = static_cast<std::int64_t>(layout->block_steps) * ceil_div(layout->items, layout->clusters);
  // Beyond this many bytes in flight, more stages only take room from a neighbouring block.
  const int stage_bytes = layout->block.input_bytes + (config.resident != 0 ? 0 : layout->block.filter_bytes);
  const int enough = std::clamp(128 * 1024 / stage_bytes, 8, BlockLayout::kMostStages);
  config.stages = static_cast<int>(std::clamp<std::int64_t>(block_steps, 2, enough));
  while (!lay_out(problem, device, config)) --config.stages;
  return config;
}

}  // namespace convtune
