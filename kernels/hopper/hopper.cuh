// The implicit GEMM for Hopper: fp16, bf16 and tf32. inputs.hpp says how it reads each layout.
//
// Blocks are persistent, and each tile is tile_m output pixels by tile_n channels. One warp has the copy engine unroll
// the input, a filter tap and tile_c channels a step, into a ring of stages; the warpgroups multiply them with wgmma.
// config.hpp describes the variations: ping-pong, a resident filter, multicast and split-K.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/hopper/product.cuh"
#include "kernels/hopper/split.cuh"
#include "kernels/hopper/writer.cuh"

/// A step's place in the filter. Counting is quicker than dividing, and on small tiles the producer sets the pace.
struct FilterWalk {
  u32 tap;
  u32 channel;
  u32 offset_w;
  u32 offset_h;

  __device__ explicit FilterWalk(u32 step)
      : tap(step / kChannelSteps),
        channel(step % kChannelSteps * Config::tile_c),
        offset_w(tap % Shape::s * Shape::dilation_w),
        offset_h(tap / Shape::s * Shape::dilation_h) {}

  __device__ void advance() {
    channel += Config::tile_c;
    if (Shape::r * Shape::s == 1 || channel < Shape::group_c) return;
    channel = 0;
    ++tap;
    offset_w += Shape::dilation_w;
    if (offset_w < Shape::s * Shape::dilation_w) return;
    offset_w = 0;
    offset_h += Shape::dilation_h;
  }
};

__device__ inline void load_runs(u32 target, const TensorMap& x, u32 barrier, int channel, u32 first_pixel) {
#pragma unroll
  for (u32 row = 0; row < Config::tile_m / (kShareInput ? 2 : 1); row += kRunPixels) {
    const u32 pixel = first_pixel + row;
    load_box<kShareInput>(target + row * kRowBytes, x, barrier, pixel % kPlanePixels, channel, pixel / kPlanePixels);
  }
}

/// Run by a whole warp, which keeps its arithmetic in the uniform registers that the copy engine reads. In a pair that
/// shares an operand, each block fetches half of it for both.
__device__ void produce(const TensorMap& x, const TensorMap& w, u32 pixels, const Schedule& schedule, StageRing ring) {
  const int input_half = kShareInput ? schedule.rank * Config::tile_m / 2 : 0;
  const int filter_half = kShareFilter ? schedule.rank * Config::tile_n / 2 : 0;
  for (u32 item = schedule.first; item < schedule.items; item += schedule.stride) {
    const Tile tile = schedule.tile(item);
    const u32 pixel = min(static_cast<u32>(tile.pixel + input_half), pixels - 1);
    const int corner_w = static_cast<int>(pixel % Shape::q * Shape::stride_w) - Shape::pad_w;
    const int corner_h = static_cast<int>(pixel / Shape::q % Shape::p * Shape::stride_h) - Shape::pad_h;
    const int image = pixel / (Shape::p * Shape::q);
    const bool is_first = item == schedule.first;
    const bool needs_filter = !Config::resident || is_first;
    FilterWalk walk(schedule.first_step());
    wait_for_predecessor();
#pragma unroll 1
    for (u32 step = schedule.first_step(); step < schedule.end_step(); ++step, ring.advance(), walk.advance()) {
      const int x_channel = tile.group * Shape::group_c + walk.channel;
      const u32 input = input_stage(ring) + input_half * kRowBytes;
      const u32 filter = filter_stage(ring, step) + filter_half * kRowBytes;
      if (!is_first || step - schedule.first_step() >= Config::stages) ring.wait_until_empty();
      if (!elect_one()) continue;
      arrive_expecting(ring.full(), kInputBytes + (needs_filter ? Config::tile_n * kRowBytes : 0));
      if constexpr (Layout::reads_planes) {
        load_runs(input, x, ring.full(), x_channel, tile.pixel + input_half);
      } else if constexpr (Layout::reads_rows) {
        load_box<kShareInput>(input, x, ring.full(), x_channel, pixel);
      } else {
        load_unrolled<kShareInput>(input, x, ring.full(), x_channel, corner_w, corner_h, image, walk.offset_w,
                                   walk.offset_h);
      }
      if (needs_filter)
        load_box<kShareFilter>(filter, w, ring.full(), walk.channel, walk.tap, tile.channel + filter_half);
    }
  }
  // The other block's arrivals must have landed before this one ends, which the cluster's barrier does not ensure.
  for (int i = 0; kPair == 2 && i < Config::stages; ++i, ring.advance()) ring.wait_until_empty();
}

__device__ void consume(const Output& output, const Schedule& schedule, StageRing ring, SplitReducer reducer,
                        int warp) {
  const int team = kTeams == 1 ? 0 : warp / kTeamWarps;
  const int team_warp = warp - team * kTeamWarps;
  TileWriter writer(warp);
  if (team == 1) ring.advance<kSteps>();
  wait_for_predecessor();
  release_successor();
  for (u32 item = schedule.first + team * schedule.stride; item < schedule.items; item += kTeams * schedule.stride) {
    if constexpr (Layout::stages_residual) writer.fetch_residual(output, schedule.tile(item), team_warp);
    // A barrier's parity tells only two laps of the ring apart, so a team may not wait for its stages before the other
    // has had all of its own.
    if (Config::pingpong && item != schedule.first) wait_at(1 + team, 2 * kWarpgroupSize);
    Sums sums;
    const u32 last_stage = multiply_tile(sums, schedule, ring, team_warp);
    if (Config::pingpong && item + schedule.stride < schedule.items) signal_at(2 - team, 2 * kWarpgroupSize);
    wait_for_products<0>();
    pin(sums);
    release(last_stage);
    if (Config::pingpong) ring.advance<kSteps>();

    if constexpr (Config::split > 1) {
      reducer.write(output, schedule.tile(item), warp, sums);
      return;  // the grid has a cluster for every tile
    } else {
      writer.write(output, schedule.tile(item), team_warp, sums);
    }
  }
  writer.drain();
}

extern "C" __global__ void __launch_bounds__(Layout::threads, Config::blocks)
    convolve(const __grid_constant__ TensorMap x, const __grid_constant__ TensorMap w,
             const __grid_constant__ TensorMap y_map, Element* y, int pixels, Addends addends) {
  const int warp = warp_index();
  const Schedule schedule(pixels);
  const StageRing ring{shared_address(shared_memory) + Layout::barriers_at};
  const SplitReducer reducer{ring.barriers + StageRing::kBytes, schedule.rank};

  if (warp == kConsumerWarps && elect_one()) {
    prefetch(x);
    prefetch(w);
    if (Config::bulk_store) prefetch(y_map);
  }
  if (warp == 0 && elect_one()) {
    ring.init(kTeamWarps * kPair);
    if (Config::split > 1) reducer.init();
    fence_barrier_init();
    fence_async_proxy();
  }
  __syncthreads();
  if (kClusterSize > 1) sync_cluster();  // another block's memory may be written only once that block is running

  if (warp >= kConsumerWarps) {
    if constexpr (Layout::consumer_registers > 0) lower_register_count<Layout::producer_registers>();
    if (warp == kConsumerWarps) produce(x, w, pixels, schedule, ring);
    __syncwarp();
    if (kPair == 2) sync_cluster();
  } else {
    if constexpr (Layout::consumer_registers > 0) raise_register_count<Layout::consumer_registers>();
    consume({y_map, y, pixels, addends}, schedule, ring, reducer, warp);
    if (kPair == 2) sync_cluster();  // the other block may still arrive on this one's barriers
  }
}
