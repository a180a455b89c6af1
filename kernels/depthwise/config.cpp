#include "kernels/depthwise/config.hpp"

#include <bit>

namespace convtune {

ThreadWork::ThreadWork(const Problem& problem, const DepthwiseConfig& config)
    : rows(problem, problem.h, config.tile_p),
      columns(problem, problem.w, config.tile_q),
      taps(problem.h.taps * problem.w.taps),
      products(taps * config.tile_p * config.tile_q * config.vector),
      unrolled_products(config.rolled != 0 ? rows.outputs * problem.w.taps * config.tile_q * config.vector : products),
      unrolled_loads((config.rolled != 0 ? 1 : rows.inputs) * columns.inputs),
      tiles(problem.n * (problem.pass == Pass::dgrad ? problem.d.size : problem.d.output()) * rows.tiles *
            columns.tiles),
      slices(problem.c / config.vector / config.lanes) {
  const int bytes = element_bytes(problem.dtype);
  const std::int64_t sum_registers = std::int64_t{config.vector} * (bytes == 8 ? 2 : 1);
  const std::int64_t row_registers = columns.inputs * ceil_div(std::int64_t{config.vector} * bytes, 4);
  rows_ahead = config.rolled != 0 ? 1 : std::clamp<std::int64_t>(56 / row_registers, 1, rows.inputs);
  const std::int64_t image_taps = config.rolled != 0 ? 8 : config.tile_p * problem.w.taps;
  const std::int64_t held_taps = problem.pass == Pass::wgrad ? taps + 4 : image_taps;
  registers =
      sum_registers * (rows.outputs * columns.outputs + held_taps + columns.inputs) + rows_ahead * row_registers + 12;
  if (config.sliding == 0) return;
  rows_ahead = config.sliding;
  unrolled_products = rows_ahead * taps * config.tile_q * config.vector;
  unrolled_loads = rows_ahead * columns.inputs;
  const std::int64_t streamed = columns.inputs + (problem.pass == Pass::wgrad ? config.tile_q : 0);
  registers = sum_registers * (problem.h.taps * config.tile_q + taps + columns.inputs) +
              rows_ahead * streamed * ceil_div(std::int64_t{config.vector} * bytes, 4) + 24;
}

std::optional<std::string> find_depthwise_obstacle(const Problem& problem) {
  if (problem.groups != problem.c || problem.k != problem.c) return "takes only depthwise layers: groups = c = k";
  if (problem.layout != Layout::nhwc) return "takes only nhwc";
  if (problem.depth() > 1024 || problem.w.taps > 51) return "takes filters of up to 1024 taps and 51 columns";
  return find_thread_walk_obstacle(problem);
}

bool can_slide(const Problem& problem) {
  return !problem.is_3d() && problem.h.stride == 1 && problem.w.stride == 1 && problem.h.taps > 1;
}

std::optional<KernelLayout> lay_out_depthwise(const Problem& problem, const Device& device,
                                              const DepthwiseConfig& config) {
  const int bytes = element_bytes(problem.dtype);
  if (!std::has_single_bit(static_cast<unsigned>(config.vector)) || config.vector * bytes > 16 ||
      problem.c % (std::int64_t{config.vector} * config.lanes) != 0 || config.lanes * config.tiles > 256 ||
      config.parts > PartsJoin::most_parts(problem) || (config.rolled != 0 && problem.pass == Pass::wgrad) ||
      (config.sliding != 0 ? !can_slide(problem) || config.rolled != 0 : config.tile_p > 8)) {
    return std::nullopt;
  }
  const ThreadWork work(problem, config);
  const bool sums_filters = problem.pass == Pass::wgrad;
  const auto shared_bytes =
      (sums_filters ? problem.w.taps * config.lanes * config.tiles : problem.depth() * (config.lanes + 1)) *
      config.vector * std::max(bytes, 4);
  // The unrolled code must stay within reach of the instruction cache.
  const bool is_small = work.unrolled_products <= 3000 && work.unrolled_loads <= 1024 &&
                        problem.depth() * config.vector <= 64L * config.tiles;
  if (!is_small || work.registers > 230 || shared_bytes > device.block_shared_bytes ||
      round_up(work.tiles, config.tiles) * work.slices >= std::int64_t{1} << 31) {
    return std::nullopt;
  }
  return KernelLayout{
      {.grid = static_cast<unsigned>(work.blocks(problem, config)),
       .threads = config.lanes * config.tiles,
       .shared_bytes = static_cast<int>(shared_bytes)},
      {{"gap_p", work.rows.gap}, {"gap_q", work.columns.gap}, {"rows_ahead", config.rolled != 0 ? 0 : work.rows_ahead}},
      {work.rows.tiles, work.columns.tiles},
      config.parts};
}

}  // namespace convtune
