// The portable implicit GEMM, for every pass, rank and type, and every GPU from compute capability 8.0.
//
// A block computes tile_m rows by tile_n channels of one group and phase; operands.cuh says what those are in each
// pass. It walks the sum tile_k columns at a time, building that part of the im2col matrix straight into shared memory,
// stages - 1 steps ahead of the arithmetic.
#include "kernels/device/compiler_fences.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/tiled/loader.cuh"
#include "kernels/tiled/output.cuh"

constexpr int kChannelTiles = ceil_div(Shape::group_k, Config::tile_n);

/// Tensor cores truncate as they add, which costs a sum of millions of products a percent, or in fp8, one of a
/// thousand. So the sums of a long run are set aside every few steps, by ordinary additions.
constexpr int kStepsOfASum = Layout::steps_of_a_sum;
constexpr bool kSetsSumsAside = kStepsOfASum != 0;

struct SharedTiles {
  Position of_rows[Config::tile_m];
  Stage stages[Config::stages];
};
static_assert(sizeof(SharedTiles) == Layout::shared_bytes);

/// Neighbouring blocks take the same pixels, so that the input is fetched from memory once.
__device__ inline Tile tile_of(const Sizes& sizes, Index index) {
  const int first_channel = index % kChannelTiles * Config::tile_n;
  const int group = index / kChannelTiles % Shape::groups;
  index = index / kChannelTiles / Shape::groups;
  if constexpr (Shape::weight_gradient) {
    constexpr Index kRowTiles = ceil_div(Shape::depth, Config::tile_m);
    return {index % kRowTiles * Config::tile_m, first_channel, group, static_cast<int>(index / kRowTiles), Phase()};
  }
  const auto phases_along = [&](auto axis) {
    return axis.kPhases == 1 ? 1 : min(axis.kPhases, sizes.whole[axis.kIndex]);
  };
  Index phases = 1;
  for_axes([&](auto axis) { phases *= phases_along(axis); });
  return {index / phases * Config::tile_m, first_channel, group, 0, Phase(index % phases, phases_along)};
}

struct StepRange {
  int first;
  int end;
};

__device__ inline StepRange steps_of(const Sizes& sizes, const Tile& tile) {
  if (!Shape::weight_gradient)
    return {0, tile.phase.all_taps() == 0 ? 0 : static_cast<int>(ceil_div(Shape::depth, Config::tile_k))};
  const int all = ceil_div(sizes.pixels, Config::tile_k);
  const int each = ceil_div(all, Config::parts);
  return {tile.part * each, min(tile.part * each + each, all)};
}

extern "C" __global__ void __launch_bounds__(kThreads)
    convolve(const Element* x, const Element* w, Result* y, const __grid_constant__ Sizes sizes, StepTensors steps) {
  auto& shared = *reinterpret_cast<SharedTiles*>(shared_memory);
  const Index rows = Shape::weight_gradient ? Shape::depth : sizes.pixels;
  const Tile tile = tile_of(sizes, Index(blockIdx.y) * gridDim.x + blockIdx.x);
  if (tile.first_row >= rows || tile.part >= Config::parts) return;
  const StepRange own = steps_of(sizes, tile);

  for (int row = threadIdx.x; row < Config::tile_m; row += kThreads)
    shared.of_rows[row] = InputSource::of_row(sizes, tile, tile.first_row + row);
  __syncthreads();
  wait_for_predecessor();
  release_successor();

  TileLoader<InputSource> input{{x, sizes, tile, shared.of_rows}};
  TileLoader<FilterSource> filter{{w, sizes, tile}};
  const auto start_loading = [&](u32 step) {
    // The compiler of CUDA 13.0 lost a division by 16, for a 16x16 filter, where it could see the steps count up.
    hide_from_compiler(step);
    if (step < own.end) {
      input.start(shared.stages[step % Config::stages], step);
      filter.start(shared.stages[step % Config::stages], step);
    }
    cp_async_commit();
  };
  const auto finish_loading = [&](int step) {
    if (step >= own.end) return;
    input.finish(shared.stages[step % Config::stages]);
    filter.finish(shared.stages[step % Config::stages]);
  };

#pragma unroll 1
  for (int step = own.first; step < own.first + Config::stages - 1; ++step) {
    start_loading(step);
    finish_loading(step);
  }

  const int warp = threadIdx.x / kWarpSize;
  const int warp_row = warp / Config::warps_n * kWarpRows;
  const int warp_column = warp % Config::warps_n * kWarpColumns;
  Accumulators accumulators = {};
  Sums aside = {};
#pragma unroll 1
  for (int step = own.first; step < own.end; ++step) {
    cp_async_wait<Config::stages - 2>();
    __syncthreads();  // this step's tiles are whole, and the last step's may be overwritten
    start_loading(step + Config::stages - 1);
    multiply<Element>(accumulators, shared.stages[step % Config::stages], warp_row, warp_column);
    finish_loading(step + Config::stages - 1);
    if constexpr (kSetsSumsAside) {
      if (step % kStepsOfASum == 0)
        for_each_sum(accumulators, aside, [](auto& sum, Sum& total) {
          total += sum;
          sum = 0;
        });
    }
  }
  for_each_sum(accumulators, aside, [](auto sum, Sum& total) { total = kSetsSumsAside ? sum + total : sum; });
  write_sums(aside, {y, sizes, steps, tile, tile.first_row + warp_row, rows, tile.first_channel + warp_column});
}
