// The portable implicit GEMM, for every forward pass in one or two dimensions, and every GPU from compute
// capability 8.0.
//
// A block computes tile_m output pixels by tile_n channels of one group. It walks the depth tile_k columns at a time,
// unrolling that part of the input straight into shared memory, stages - 1 steps ahead of the arithmetic.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/tiled/loader.cuh"
#include "kernels/tiled/output.cuh"

constexpr int kSteps = ceil_div(Shape::depth, Config::tile_k);
constexpr int kChannelTiles = ceil_div(Shape::group_k, Config::tile_n);

struct SharedTiles {
  Stage stages[Config::stages];
  Position corners[Config::tile_m];
};
static_assert(sizeof(SharedTiles) == Layout::shared_bytes);

extern "C" __global__ void __launch_bounds__(kThreads)
    convolve(const Element* x, const Element* w, Element* y, const __grid_constant__ Sizes sizes, StepTensors steps) {
  auto& shared = *reinterpret_cast<SharedTiles*>(shared_memory);
  const Index pixels = sizes.pixels;

  // Neighbouring blocks take the same pixels, so that the input is fetched from memory once.
  const Index tile = Index(blockIdx.y) * gridDim.x + blockIdx.x;
  const int first_channel = tile % kChannelTiles * Config::tile_n;
  const int group = tile / kChannelTiles % Shape::groups;
  const Index first_pixel = tile / kChannelTiles / Shape::groups * Config::tile_m;
  if (first_pixel >= pixels) return;

  // Rows past the last pixel repeat valid ones; their sums are not stored.
  for (int row = threadIdx.x; row < Config::tile_m; row += kThreads) {
    shared.corners[row] = window_corner(sizes, first_pixel + row < pixels ? first_pixel + row : 0, group);
  }
  __syncthreads();
  wait_for_predecessor();
  release_successor();

  TileLoader<InputSource> input{{x, sizes, shared.corners}};
  TileLoader<FilterSource> filter{{w + Index{group * Shape::group_k + first_channel} * Shape::depth, first_channel}};
  const auto start_loading = [&](u32 step) {
    // The compiler of CUDA 13.0 lost a division by 16, for a 16x16 filter, where it could see the steps count up.
    asm("" : "+r"(step));
    if (step < kSteps) {
      input.start(shared.stages[step % Config::stages], step);
      filter.start(shared.stages[step % Config::stages], step);
    }
    commit_copies();
  };
  const auto finish_loading = [&](int step) {
    if (step >= kSteps) return;
    input.finish(shared.stages[step % Config::stages]);
    filter.finish(shared.stages[step % Config::stages]);
  };

#pragma unroll 1
  for (int step = 0; step < Config::stages - 1; ++step) {
    start_loading(step);
    finish_loading(step);
  }

  const int warp = threadIdx.x / kWarpSize;
  const int warp_row = warp / Config::warps_n * kWarpRows;
  const int warp_column = warp % Config::warps_n * kWarpColumns;
  Sums sums = {};
#pragma unroll 1
  for (int step = 0; step < kSteps; ++step) {
    wait_for_copies<Config::stages - 2>();
    __syncthreads();  // this step's tiles are whole, and the last step's may be overwritten
    start_loading(step + Config::stages - 1);
    multiply<Element>(sums, shared.stages[step % Config::stages], warp_row, warp_column);
    finish_loading(step + Config::stages - 1);
  }
  write_sums(sums, {y, sizes, steps, first_pixel + warp_row, pixels, group, first_channel + warp_column});
}
