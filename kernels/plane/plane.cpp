#include "kernels/plane/plane.hpp"

#include <cmath>

#include "kernels/pointer_family.hpp"

namespace convtune {
namespace {

struct PlaneConfig {
  int tile_p = 0;  ///< output rows
  int tile_q = 0;  ///< output columns
  int width = 0;   ///< those of one thread, a multiple of 4
  int chunk = 0;   ///< rows of the filter in shared memory at a time
  int overlap = 1;
  int any_size = 0;

  static constexpr auto settings() {
    using Self = PlaneConfig;
    return std::to_array<Setting<Self>>({{"tile_p", &Self::tile_p, 1, 64},
                                         {"tile_q", &Self::tile_q, 4, 4096},
                                         {"width", &Self::width, 4, 16},
                                         {"chunk", &Self::chunk, 1, 64},
                                         {"overlap", &Self::overlap, 0, 1, true},
                                         {"any_size", &Self::any_size, 0, 1, true}});
  }
};

struct PlaneWork {
  int threads;
  std::int64_t input_pitch, filter_pitch;
  std::int64_t loaded;  ///< elements in shared memory
  std::int64_t shared_bytes;
  std::int64_t blocks;

  PlaneWork(const Problem& problem, const PlaneConfig& config) : threads(config.tile_p * config.tile_q / config.width) {
    const int sum_bytes = std::max(element_bytes(problem.dtype), 4);
    const int piece = 16 / sum_bytes;
    input_pitch = (ceil_div(config.tile_q + problem.w.taps - 1, piece) | 1) * piece;
    filter_pitch = round_up(problem.w.taps, piece);
    loaded = (config.tile_p + config.chunk - 1) * input_pitch + config.chunk * filter_pitch;
    shared_bytes = loaded * sum_bytes;
    blocks = problem.k * output_tiles(problem, config);
  }
};

std::optional<std::string> find_plane_obstacle(const Problem& problem) {
  if (problem.layout != Layout::nchw && (std::max(problem.c, problem.k) > 1 || problem.slices != Slices{}))
    return "takes only nchw, or a single channel that is no slice";
  if (problem.h.taps * problem.w.taps < 25 || problem.group_k() > 4)
    return "takes only filters of 25 taps or more, and up to 4 of them in a group";
  if (std::max({problem.h.stride, problem.w.stride, problem.h.dilation, problem.w.dilation}) > 1)
    return "takes no stride or dilation";
  return std::nullopt;
}

std::optional<KernelLayout> lay_out_plane(const Problem& problem, const Device& device, const PlaneConfig& config) {
  const PlaneWork work(problem, config);
  if (config.width % 4 != 0 || config.tile_q % config.width != 0 || work.threads > 512 ||
      work.shared_bytes > device.block_shared_bytes || work.blocks >= std::int64_t{1} << 31)
    return std::nullopt;
  return KernelLayout{{.grid = static_cast<unsigned>(work.blocks),
                       .threads = work.threads,
                       .shared_bytes = static_cast<int>(work.shared_bytes)},
                      {{"input_pitch", work.input_pitch}, {"filter_pitch", work.filter_pitch}},
                      image_tiling(problem, config)};
}

/// Clocks on one multiprocessor, for one input channel.
double plane_clocks(const Problem& problem, const Device& device, const PlaneConfig& config) {
  const PlaneWork work(problem, config);
  const auto real = [](std::int64_t value) { return static_cast<double>(value); };
  const double warps = std::ceil(work.threads / 32.0);
  const double spans = std::ceil(real(problem.w.taps) / 16);
  const double row =
      std::max(real(problem.w.taps) * config.width / 4, 1.4 * real(problem.w.taps) + spans * config.width) + 2 * spans;
  const double passes = real(ceil_div(problem.h.taps, config.chunk));
  const double busy = warps * row * real(problem.h.taps) + passes * real(work.loaded) / 8;
  const double blocks = real(ceil_div(work.blocks, device.multiprocessors));
  const double resident = std::min({blocks, real(blocks_that_fit(device, work.shared_bytes)), 32 / warps});
  // It takes about two warps for each of the four schedulers to keep them busy.
  return blocks * (busy * std::max(1.0, 8 / (resident * warps)) + passes * 1000 / resident);
}

std::vector<Estimated<PlaneConfig>> estimate_plane_configs(const Problem& problem, const Device& device) {
  std::vector<Estimated<PlaneConfig>> all;
  for (const int width : {4, 8, 16}) {
    for (const int tile_p : even_tiles(problem.p(), {1, 8, 16, 32, 64})) {
      std::vector<Estimated<PlaneConfig>> variations;
      for (const int across : even_tiles(ceil_div(problem.q(), width), {2, 4, 8, 16, 256})) {
        for (const int chunk : even_tiles(problem.h.taps, {1, 8, 16, 32, 64})) {
          const PlaneConfig config{tile_p, across * width, width, chunk};
          if (lay_out_plane(problem, device, config))
            variations.push_back({plane_clocks(problem, device, config), config});
        }
      }
      add_spread_out(all, std::move(variations));
    }
  }
  return all;
}

}  // namespace

std::unique_ptr<KernelFamily> make_plane_family(const Device& device, Compiler& compiler) {
  const PointerKernels<PlaneConfig> kernels{.name = "plane",
                                            .revision = 1,
                                            .first_round_sizes = {2, 8, 64},
                                            .find_obstacle = find_plane_obstacle,
                                            .lay_out = lay_out_plane,
                                            .clocks = plane_clocks,
                                            .estimate = estimate_plane_configs};
  return std::make_unique<PointerFamily<PlaneConfig>>(kernels, device, compiler);
}

}  // namespace convtune
