#include "kernels/narrow/config.hpp"

#include <numeric>

namespace convtune {
namespace {

// Tensor cores truncate as they add. Over this many steps, that is half of fp16's own rounding.
constexpr std::int64_t kMostNarrowSteps = 1 << 13;

/// For a box of `columns` pixels, of which a half step reads every `stride`-th.
NarrowBox pixel_box(const Problem& problem, Tensor tensor, std::int64_t bundles, std::int64_t bundle_channels,
                    std::int64_t rows, std::int64_t columns, std::int64_t stride) {
  const int bytes = element_bytes(problem.dtype);
  NarrowBox box{.channels = bundles * bundle_channels, .rows = rows, .cells = columns};
  box.piece = std::gcd(std::gcd(box.channels, shape_of(problem, tensor).pitch()), 16 / bytes);
  // An odd number of these units puts the pixels of a half step in different banks.
  const std::int64_t unit = bytes == 4 && stride % 2 != 0 ? 32 : 16;
  box.pixel_bytes = box.channels * bytes;
  if (box.pixel_bytes >= unit) box.pixel_bytes = (ceil_div(box.pixel_bytes, unit) | 1) * unit;
  box.row_bytes = round_up(columns * box.pixel_bytes, 16);
  box.copies = rows * columns * box.channels / box.piece;
  box.uses_ldmatrix = bytes == 2 && bundle_channels % 8 == 0;
  return box;
}

NarrowBox input_box(const Problem& problem, const NarrowConfig& config) {
  const int bytes = element_bytes(problem.dtype);
  const auto span = [](const Axis& axis, int tile) { return (tile - 1) * axis.stride + axis.reach(); };
  const std::int64_t columns = span(problem.w, config.tile_q);
  NarrowBox box = pixel_box(problem, Tensor::x, config.bundles, joined_groups(problem) * problem.group_c(),
                            span(problem.h, config.tile_p), columns, problem.w.stride);
  const std::int64_t row_piece = std::gcd(problem.w.size * problem.c, 16 / bytes);
  if (config.any_size == 0 && box.channels == shape_of(problem, Tensor::x).pitch() && row_piece > box.piece) {
    box.has_whole_rows = true;
    box.piece = row_piece;
    box.pixel_bytes = problem.c * bytes;
    box.lead = round_up(problem.w.pad * problem.c, row_piece) - problem.w.pad * problem.c;
    box.cells = ceil_div(box.lead + columns * problem.c, row_piece);
    box.row_bytes = round_up(box.cells * row_piece * bytes, 16);
    box.copies = box.rows * box.cells;
  }
  box.copies *= problem.d.taps;
  return box;
}

}  // namespace

std::int64_t joined_groups(const Problem& problem) {
  std::int64_t joined = std::max<std::int64_t>(8 / std::max(problem.group_c(), problem.group_k()), 1);
  while (problem.groups % joined != 0) --joined;
  return joined;
}

NarrowWork::NarrowWork(const Problem& problem, const Device& device, const NarrowConfig& config)
    : x(input_box(problem, config)),
      y(pixel_box(problem, Tensor::y, config.bundles, config.tile_k, config.tile_p, config.tile_q, 1)),
      warps(std::int64_t{config.bundles} * config.warps_m * config.warps_p),
      fragments(ceil_div(joined_groups(problem) * problem.depth(), 16L * config.warps_m)),
      column_blocks(ceil_div(config.tile_k, 8)),
      step_pixels(32 / element_bytes(problem.dtype)),
      steps(std::int64_t{config.tile_p} * config.tile_q / step_pixels),
      stage_bytes(problem.d.taps * x.rows * x.row_bytes + y.rows * y.row_bytes),
      table_pitch((ceil_div(problem.depth(), 4) | 1) * 4),  // which puts a warp's sums in different banks
      shared_bytes(std::max(config.stages * stage_bytes, config.warps_p * y.channels * table_pitch * 4)),
      tiles(output_tiles(problem, config)),
      slices(problem.k / y.channels) {
  const std::int64_t places = (x.uses_ldmatrix ? 1 : 2) * fragments + (y.uses_ldmatrix ? 1 : 2) * column_blocks / 2;
  const std::int64_t registers = round_up(4 * fragments * column_blocks + 2 * column_blocks + places + 48, 8);
  // Each quarter of a multiprocessor has registers of its own.
  blocks = std::min({blocks_that_fit(device, shared_bytes), 512 / registers / ceil_div(warps, 4), 32 / warps, 4L});
  const std::int64_t bundle_filters = joined_groups(problem) * problem.group_k();
  const bool has_whole_groups = config.tile_k == bundle_filters && problem.k % y.channels == 0;
  const bool is_in_one_group =
      config.bundles == 1 && joined_groups(problem) == 1 && bundle_filters % config.tile_k == 0;
  is_valid = (has_whole_groups || is_in_one_group) && config.tile_q % 8 == 0 &&
             std::int64_t{config.tile_p} * config.tile_q % (step_pixels * config.warps_p) == 0 && warps <= 16 &&
             registers <= 255 && blocks > 0;
}

std::int64_t NarrowWork::least_parts(const NarrowConfig& config) const {
  return ceil_div(tiles * steps, kMostNarrowSteps * config.warps_p);
}

std::optional<KernelLayout> lay_out_narrow(const Problem& problem, const Device& device, const NarrowConfig& config) {
  const NarrowWork work(problem, device, config);
  if (!work.is_valid || config.parts < work.least_parts(config) || config.parts > PartsJoin::most_parts(problem) ||
      work.slices * config.parts >= std::int64_t{1} << 31) {
    return std::nullopt;
  }
  return KernelLayout{{.grid = static_cast<unsigned>(work.slices * config.parts),
                       .threads = static_cast<int>(32 * work.warps),
                       .shared_bytes = static_cast<int>(work.shared_bytes)},
                      {{"joined", joined_groups(problem)},
                       {"whole_rows", work.x.has_whole_rows},
                       {"lead", work.x.lead},
                       {"x_piece", work.x.piece},
                       {"x_rows", work.x.rows},
                       {"x_cells", work.x.cells},
                       {"x_pixel_bytes", work.x.pixel_bytes},
                       {"x_row_bytes", work.x.row_bytes},
                       {"y_piece", work.y.piece},
                       {"y_pixel_bytes", work.y.pixel_bytes},
                       {"stage_bytes", work.stage_bytes},
                       {"table_pitch", work.table_pitch},
                       {"shared_bytes", work.shared_bytes},
                       {"unrolled_steps", std::clamp(32 / (work.fragments * work.column_blocks), 1L, 4L)},
                       {"blocks", work.blocks}},
                      image_tiling(problem, config),
                      config.parts};
}

}  // namespace convtune
