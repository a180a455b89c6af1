#pragma once

#include "kernels/pointer_family.hpp"

namespace convtune {

struct WindowConfig {
  int tile_p = 0;   ///< output rows
  int tile_q = 0;   ///< output columns
  int tile_k = 0;   ///< output channels: whole groups, or a part of one
  int warps_m = 0;  ///< along the pixels
  int warps_n = 0;  ///< along the channels
  int chunks = 1;   ///< parts that the input channels come in
  int buffers = 1;  ///< for the window: with 2, the next tile loads during the products
  int overlap = 1;
  int any_size = 0;

  static constexpr auto settings() {
    using Self = WindowConfig;
    return std::to_array<Setting<Self>>({{"tile_p", &Self::tile_p, 1, 64},
                                         {"tile_q", &Self::tile_q, 1, 256},
                                         {"tile_k", &Self::tile_k, 1, 256},
                                         {"warps_m", &Self::warps_m, 1, 8},
                                         {"warps_n", &Self::warps_n, 1, 8},
                                         {"chunks", &Self::chunks, 1, 1024, true},
                                         {"buffers", &Self::buffers, 1, 2, true},
                                         {"overlap", &Self::overlap, 0, 1, true},
                                         {"any_size", &Self::any_size, 0, 1, true}});
  }
};

/// As the kernel derives them. Sizes are those in shared memory.
struct WindowGeometry {
  std::int64_t groups;       ///< of a block
  std::int64_t chunk_quads;  ///< of one group and tap
  std::int64_t rows;         ///< of the window
  std::int64_t columns;
  std::int64_t row_blocks;     ///< of a warp, 16 pixels each
  std::int64_t column_blocks;  ///< of a job, 8 channels each
  std::int64_t jobs;
  std::int64_t steps;  ///< products along one chunk's depth
  bool by_matrices;    ///< whether ldmatrix loads the fragments
  std::int64_t pixel_bytes;
  std::int64_t row_bytes;
  std::int64_t filter_bytes;  ///< of one output channel
  std::int64_t output_bytes;  ///< of one pixel
  std::int64_t filters_at;
  std::int64_t outputs_at;
  std::int64_t shared_bytes;
  std::int64_t blocks;  ///< on one multiprocessor
  std::int64_t tiles;
  std::int64_t slices;        ///< of the output channels
  std::int64_t slice_blocks;  ///< that share one slice's tiles
};

/// Nothing if the configuration does not suit the problem or fit the device.
std::optional<WindowGeometry> window_geometry(const Problem& problem, const Device& device, const WindowConfig& config);

/// Clocks on one multiprocessor, for a configuration that has a geometry.
double window_clocks(const Problem& problem, const Device& device, const WindowConfig& config);

std::vector<Estimated<WindowConfig>> estimate_window_configs(const Problem& problem, const Device& device);

}  // namespace convtune
