#include "kernels/window/window.hpp"

#include "kernels/window/config.hpp"

namespace convtune {
namespace {

std::optional<std::string> find_window_obstacle(const Problem& problem) {
  if (element_bytes(problem.dtype) != 2) return "takes only fp16 and bf16";
  if (problem.layout != Layout::nhwc) return "takes only nhwc";
  if (problem.groups > 1 && problem.groups == problem.c && problem.k == problem.c)
    return "leaves depthwise layers to their own family";
  // Wide layers need wgmma's rate, unless TMA cannot take them.
  const bool is_narrow = std::min(problem.group_c(), problem.group_k()) <= 32 &&
                         (problem.groups > 1 || problem.h.taps * problem.w.taps > 1);
  if (!is_narrow && problem.group_c() % 8 == 0)
    return "takes only narrow layers: up to 32 channels on one side of a group";
  if (problem.pixels() > std::int64_t{1} << 30) return "takes up to 2^30 output pixels";
  return std::nullopt;
}

std::optional<KernelLayout> lay_out_window(const Problem& problem, const Device& device, const WindowConfig& config) {
  const auto geometry = window_geometry(problem, device, config);
  if (!geometry) return std::nullopt;
  return KernelLayout{{.grid = static_cast<unsigned>(geometry->slice_blocks * geometry->slices),
                       .threads = 32 * config.warps_m * config.warps_n,
                       .shared_bytes = static_cast<int>(geometry->shared_bytes)},
                      {{"column_blocks", geometry->column_blocks},
                       {"by_matrices", geometry->by_matrices},
                       {"pixel_bytes", geometry->pixel_bytes},
                       {"row_bytes", geometry->row_bytes},
                       {"filter_bytes", geometry->filter_bytes},
                       {"output_bytes", geometry->output_bytes},
                       {"filters_at", geometry->filters_at},
                       {"outputs_at", geometry->outputs_at},
                       {"blocks", geometry->blocks}},
                      image_tiling(problem, config)};
}

/// The cost model often misjudges whether a second buffer is worth the blocks that it displaces.
std::vector<WindowConfig> window_neighbours(WindowConfig config) {
  config.buffers = 3 - config.buffers;
  return {config};
}

}  // namespace

std::unique_ptr<KernelFamily> make_window_family(const Device& device, Compiler& compiler) {
  const PointerKernels<WindowConfig> kernels{.name = "window",
                                             .revision = 1,
                                             .first_round_sizes = {3, 18, 128},
                                             .find_obstacle = find_window_obstacle,
                                             .lay_out = lay_out_window,
                                             .clocks = window_clocks,
                                             .estimate = estimate_window_configs,
                                             .neighbours = window_neighbours};
  return std::make_unique<PointerFamily<WindowConfig>>(kernels, device, compiler);
}

}  // namespace convtune
