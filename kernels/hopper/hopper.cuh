// The implicit GEMM for Hopper, in any rank: the forward pass in 8 bits, 16 bits and tf32, and both gradients in 16
// bits.
//
// Each tile is tile_m output pixels by tile_n channels. This file only joins the four parts: the scheduler deals out
// the tiles; the loader's warp fills a ring of stages by TMA; and the other warpgroups, in one team or two, run the
// mainloop on them and then the epilogue. config.hpp describes the variations: ping-pong, a resident filter, a halo,
// multicast and split-K.
#include "kernels/hopper/epilogue.cuh"
#include "kernels/hopper/loader.cuh"
#include "kernels/hopper/mainloop.cuh"
#include "kernels/hopper/split.cuh"

__device__ void consume(const Output& output, const PartialStatistics& partials, const Scheduler& scheduler,
                        StageRing ring, SplitReducer reducer, int warp) {
  const int team = kTeams == 1 ? 0 : warp / kTeamWarps;
  const int team_warp = warp - team * kTeamWarps;
  const u32 stride = kTeams * scheduler.stride;
  TileWriter writer(warp);
  if (team == 1) scheduler.skip(scheduler.first, ring);
  wait_for_predecessor();
  release_successor();
  for (u32 item = scheduler.first + team * scheduler.stride; item < scheduler.items; item += stride) {
    if constexpr (Epilogue::scale || Epilogue::bias) TileWriter::prefetch_channels(output, scheduler.tile(item));
    if constexpr (kWork.stages_residual) writer.fetch_residual(output, scheduler.tile(item), team_warp);
    // A barrier's parity tells only two laps of the ring apart, so a team may not wait for its stages before the other
    // has had all of its own.
    if (Config::pingpong && item != scheduler.first) named_barrier_sync(kFirstTurnBarrier + team, 2 * kWarpgroupSize);
    Accumulators accumulators;
    if constexpr (kStepsVary) clear(accumulators);
    Steps steps = scheduler.steps(item);
    Accumulators earlier;
    if constexpr (kWork.run_steps != 0) run_all_but_last(accumulators, earlier, steps, ring, team_warp);
    const u32 last_stage = run_mainloop(accumulators, steps, ring, team_warp);
    if (Config::pingpong && item + scheduler.stride < scheduler.items)
      named_barrier_arrive(kFirstTurnBarrier + 1 - team, 2 * kWarpgroupSize);
    wgmma_wait<0>();
    fence_operand(accumulators);
    if (!kStepsVary || steps.first < steps.end) release(last_stage);
    if constexpr (kWork.run_steps != 0) add(accumulators, earlier);
    if (Config::pingpong) scheduler.skip(item + scheduler.stride, ring);

    const Tile tile = scheduler.tile(item);
    if constexpr (Config::split > 1) {
      reducer.write(output, tile, warp, accumulators);
      return;  // the grid has a cluster for every tile
    } else {
      writer.write(output, tile, team_warp, accumulators);
    }
    if constexpr (kWork.has_statistics) {
      if (item + stride >= scheduler.items || scheduler.tile(item + stride).image != tile.image)
        writer.write_statistics(partials, tile, warp);
    }
  }
  writer.drain();
}

extern "C" __global__ void __launch_bounds__(kBlock.threads, Config::blocks)
    convolve(const __grid_constant__ TensorMap x, const __grid_constant__ TensorMap w,
             const __grid_constant__ TensorMap y_map, Result* y, HopperGrid grid, PartialStatistics partials,
             StepTensors steps, const __grid_constant__ Sizes sizes) {
  const int warp = warp_index();
  const Scheduler scheduler{sizes, grid.items};
  const StageRing ring{shared_address(shared_memory) + kBlock.barriers_at};
  const SplitReducer reducer{ring.barriers + StageRing::kBytes, scheduler.rank};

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
    if constexpr (kBlock.consumer_registers > 0) lower_register_count<kBlock.producer_registers>();
    if (warp == kConsumerWarps) run_loader(x, w, grid.pixels, scheduler, ring);
    __syncwarp();
    if (kPair == 2) sync_cluster();
  } else {
    if constexpr (kBlock.consumer_registers > 0) raise_register_count<kBlock.consumer_registers>();
    consume({y_map, y, sizes, static_cast<int>(grid.pixels), steps}, partials, scheduler, ring, reducer, warp);
    if (kPair == 2) sync_cluster();  // the other block may still arrive on this one's barriers
  }
}
