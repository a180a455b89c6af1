#include "kernels/narrow/narrow.hpp"

#include <cmath>

#include "kernels/narrow/config.hpp"

namespace convtune {
namespace {

std::optional<std::string> find_narrow_obstacle(const Problem& problem) {
  if (problem.pass != Pass::wgrad) return "takes only wgrad";
  if (!has_tensor_core_type(problem)) return "takes only fp16, bf16 and tf32";
  if (problem.group_c() > 64 || (problem.group_c() >= 8 && problem.group_k() > 64))
    return "takes groups of up to 64 channels and filters, or of under 8 channels";
  if (problem.layout != Layout::nhwc) return "takes only nhwc";
  if (std::max({problem.pixels(), problem.w_elements(),
                (problem.w.size + problem.w.pad + problem.w.pad_end) * problem.c}) >= std::int64_t{1} << 30)
    return "takes up to 2^30 output pixels, and as many elements in a row";
  if (std::ranges::any_of(problem.axes(), [](const Axis& axis) { return std::max(axis.stride, axis.reach()) > 4096; }))
    return "takes strides and spans up to 4096";
  return std::nullopt;
}

/// Clocks on one multiprocessor: the tensor cores, shared memory, issuing, the L2 and the memory, and what waits.
double narrow_clocks(const Problem& problem, const Device& device, const NarrowConfig& config) {
  const NarrowWork work(problem, device, config);
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const int bytes = element_bytes(problem.dtype);
  // For one block of 8 rows or columns, and one step.
  const auto passes = [&](const NarrowBox& box, std::int64_t stride) {
    return box.uses_ldmatrix ? (stride % 2 == 0 ? 4 : 2) : 8.0 / bytes;
  };
  const auto instructions = [](const NarrowBox& box) { return box.uses_ldmatrix ? 1.5 : 8; };
  const double products = real(work.fragments * work.column_blocks);
  const double step_passes =
      2 * real(work.fragments) * passes(work.x, problem.w.stride) + real(work.column_blocks) * passes(work.y, 1);
  const double step_instructions =
      products + 2 * real(work.fragments) * instructions(work.x) + real(work.column_blocks) * instructions(work.y) + 10;
  const double own_steps = real(work.steps) / config.warps_p;
  const double copying = real(work.x.copies + work.y.copies) / 32 * 12 / real(work.warps) + 100;
  const double resident =
      std::min(std::ceil(real(work.slices * config.parts) / device.multiprocessors), real(work.blocks));
  const double warps = resident * real(work.warps);
  const double busy =
      std::max(std::ceil(warps / 4) * std::max(6.5 * products * own_steps, step_instructions * own_steps + copying),
               warps * own_steps * step_passes + resident * real(work.stage_bytes) / 128);
  const double alone = own_steps * (std::max(6.5 * products, 2 * step_instructions) + 30) + 3 * copying;

  // Less than a line at a time costs more.
  const auto fetched = [&](const NarrowBox& box, std::int64_t all) {
    return real(box.copies * box.piece * bytes) * (1 + (box.channels == all ? 0 : 48 / real(box.channels * bytes)));
  };
  const double fetching = resident * (fetched(work.x, problem.c) + fetched(work.y, problem.k)) / 26;
  const double latency = work.x.piece * bytes < 4 ? 1500 + alone : 1500.0 / (config.stages - 1);
  const double waves = std::ceil(real(work.slices * config.parts) / device.multiprocessors / resident);
  const double rounds = waves * real(ceil_div(work.tiles, config.parts));
  const double streaming = problem.traffic_bytes() / (13.0 * device.multiprocessors);
  // Nothing overlaps the last tile's products.
  return std::max(streaming, rounds * std::max({busy, alone, fetching, latency})) +
         0.15 * rounds * (busy + alone + fetching + latency) + waves * (std::max(busy, alone) + 30 * products) +
         PartsJoin::clocks(problem, device, config.parts);
}

/// The best warps, stages and parts for one tile.
std::optional<Estimated<NarrowConfig>> best_narrow_block(const Problem& problem, const Device& device,
                                                         NarrowConfig config) {
  std::optional<Estimated<NarrowConfig>> best;
  const std::int64_t fragments = ceil_div(joined_groups(problem) * problem.depth(), 16);
  for (const int own_fragments : even_tiles(fragments, {1, 2, 3, 4, 6, 9, 14, 25})) {
    config.warps_m = static_cast<int>(ceil_div(fragments, own_fragments));
    for (config.warps_p = 1; std::int64_t{config.bundles} * config.warps_m * config.warps_p <= 16;
         config.warps_p *= 2) {
      for (config.stages = 2; config.stages <= 4; ++config.stages) {
        const NarrowWork work(problem, device, config);
        for (std::int64_t resident = 1; work.is_valid && resident <= work.blocks; ++resident) {
          const auto parts = std::min<std::int64_t>(
              {resident * device.multiprocessors / work.slices, work.tiles, PartsJoin::most_parts(problem)});
          if (work.least_parts(config) > PartsJoin::most_parts(problem)) continue;
          config.parts = static_cast<int>(std::max(parts, work.least_parts(config)));
          const double cost = narrow_clocks(problem, device, config);
          if (!best || cost < best->cost) best = {cost, config};
        }
      }
    }
  }
  return best;
}

std::vector<Estimated<NarrowConfig>> estimate_narrow_configs(const Problem& problem, const Device& device) {
  const std::int64_t bundle_filters = joined_groups(problem) * problem.group_k();
  std::vector<Estimated<NarrowConfig>> all;
  for (int tile_k = 1; tile_k <= std::min(bundle_filters, 128L); ++tile_k) {
    if (tile_k != bundle_filters && (tile_k % 8 != 0 || bundle_filters % tile_k != 0)) continue;
    for (int bundles = 1; bundles <= (tile_k == bundle_filters ? 16 : 1); ++bundles) {
      if (problem.k / tile_k % bundles != 0) continue;
      std::vector<Estimated<NarrowConfig>> variations;
      for (const int runs : even_tiles(ceil_div(problem.q(), 8), {2, 4, 8, 32})) {
        // A 16-bit step takes two runs of 8 pixels.
        const int together = runs % 2 + 1;
        for (const int rows : even_tiles(ceil_div(problem.p(), together), {1, 2, 4, 8, 16})) {
          if (const auto best = best_narrow_block(problem, device, {rows * together, 8 * runs, tile_k, bundles}))
            variations.push_back(*best);
        }
      }
      add_spread_out(all, std::move(variations), 0.05);
    }
  }
  return all;
}

/// What the first round leaves to the model: how many warps and blocks hide the waits best.
std::vector<NarrowConfig> narrow_neighbours(NarrowConfig config) {
  std::vector<NarrowConfig> all(4, config);
  all[0].stages = config.stages < 4 ? config.stages + 1 : 3;
  all[1].warps_p = config.warps_p == 1 ? 2 : config.warps_p / 2;
  all[2].parts = (config.parts + 1) / 2;
  all[3].parts = 2 * config.parts;
  return all;
}

}  // namespace

std::unique_ptr<KernelFamily> make_narrow_family(const Device& device, Compiler& compiler) {
  const PointerKernels<NarrowConfig> kernels{.name = "narrow",
                                             .revision = 1,
                                             .first_round_sizes = {2, 6, 48},
                                             .find_obstacle = find_narrow_obstacle,
                                             .lay_out = lay_out_narrow,
                                             .clocks = narrow_clocks,
                                             .estimate = estimate_narrow_configs,
                                             .neighbours = narrow_neighbours,
                                             .judges_pass_and_rank = true};
  return std::make_unique<PointerFamily<NarrowConfig>>(kernels, device, compiler);
}

}  // namespace convtune
