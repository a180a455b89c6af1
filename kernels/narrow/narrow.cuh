// Weight gradients of narrow groups and of stems, channels last, on mma.sync.
//
// Such a gradient is small enough for registers, so each operand is read once. A block walks every `parts`-th tile of
// `y`, with the patch of `x` under it, stages - 1 tiles ahead, and takes every tap from that patch.
//
// Groups of under 8 channels are joined in a bundle, and multiplied as one. The products across groups are sums of
// their own, which are dropped, so an Inf or a NaN stays in its group.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/narrow/product.cuh"

/// The block's filters, as each of the warps along the pixels has summed them. They take the stages' place.
using Tables = float[Config::warps_p][kBlockFilters][Layout::table_pitch];
static_assert(sizeof(Tables) <= Layout::shared_bytes && Config::stages * Layout::stage_bytes <= Layout::shared_bytes);

/// `filters` are the bundle's.
__device__ inline void set_down(const Accumulators& accumulators, float (*filters)[Layout::table_pitch],
                                u32 first_row) {
  const u32 lane = threadIdx.x % kWarpSize;
#pragma unroll
  for (int i = 0; i < 2 * kRowFragments; ++i) {
    const u32 row = first_row + 8 * i + lane / 4;
    const u32 element = row / kBundleChannels * Shape::group_c + row % Shape::group_c;
#pragma unroll
    for (int j = 0; j < 2 * kColumnBlocks; ++j) {
      const u32 column = j / 2 * 8 + lane % 4 * 2 + j % 2;
      if (row < kRows && column < Config::tile_k && row % kBundleChannels / Shape::group_c == column / Shape::group_k)
        filters[column][element] = accumulators[i / 2][j / 2][i % 2 * 2 + j % 2];
    }
  }
}

__device__ inline void write_part(const Tables& tables, Element* gradient, i64 first_filter) {
  constexpr u32 kCount = kBlockFilters * Shape::depth;
#pragma unroll 4
  for (u32 first = 0; first < kCount; first += kThreads) {
    const u32 i = first + threadIdx.x;
    if (i >= kCount) continue;
    float total = 0;
#pragma unroll
    for (const auto& table : tables) total += table[i / Shape::depth][i % Shape::depth];
    if (Config::parts > 1) {
      reinterpret_cast<float*>(gradient)[first_filter * Shape::depth + i] = total;
    } else {
      gradient[first_filter * Shape::depth + i] = narrow<Element>(total);
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads, Layout::blocks)
    convolve(const Element* x, const Element* y, Element* gradient, const __grid_constant__ Sizes sizes,
             convtune::StepTensorsOf<Element, Element, float>) {
  // Neighbouring blocks take the same pixels, so that a line is fetched from memory once.
  constexpr u32 kSlices = Shape::k / kBlockFilters;
  const u32 part = blockIdx.x / kSlices;
  const int first_filter = blockIdx.x % kSlices * kBlockFilters;
  const u32 warp = threadIdx.x / kWarpSize;
  const int first_row = warp % Config::warps_m * kRowFragments * 16;
  const int bundle = warp / Config::warps_m % Config::bundles;
  const u32 warp_p = Config::warps_p == 1 ? 0 : warp / Config::warps_m / Config::bundles;
  const u32 tiles = count_tiles(sizes);
  const WarpProduct product(bundle, first_row);
  x += first_filter / Shape::group_k * Shape::group_c;
  y += first_filter;

  wait_for_predecessor();
  release_successor();
  Accumulators accumulators = {};
  // The first turns only load.
  constexpr int kAhead = (Config::stages - 1) * Config::parts;
  int loading = 0;
#pragma unroll 1
  for (int index = part - kAhead; index < static_cast<int>(tiles); index += Config::parts) {
    const int stage = loading == (Config::stages - 1) * Layout::stage_bytes ? 0 : loading + Layout::stage_bytes;
    cp_async_wait<Config::stages - 2>();
    __syncthreads();  // this tile's boxes are whole, and every warp is done with the last one's
    if (index + kAhead < tiles) load_stage(loading, x, y, sizes, tile_at(sizes, index + kAhead));
    cp_async_commit();
    loading = stage;
    if (index < 0) continue;
    const Tile tile = tile_at(sizes, index);
#pragma unroll Layout::unrolled_steps
    for (u32 step = 0; step < kSteps; step += Config::warps_p)
      product.add_step(accumulators, stage, sizes, tile, step + warp_p);
  }

  auto& tables = *reinterpret_cast<Tables*>(shared_memory);
  __syncthreads();
  set_down(accumulators, &tables[warp_p][bundle * Config::tile_k], first_row);
  __syncthreads();
  write_part(tables, gradient, i64{part} * Shape::k + first_filter);
}
