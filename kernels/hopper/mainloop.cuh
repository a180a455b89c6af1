// The mainloop: a team's MMAs, from the ring's stages into its accumulators.
//
// A stage holds the input as rows of tile_c channels, one for each pixel, or with planes as runs of neighbouring
// pixels. wgmma reads 16-bit runs by itself, as an M-major operand. TF32 ones it takes only from registers. The
// gradients' second operand is N-major.
#pragma once
#include "kernels/hopper/scheduler.cuh"

constexpr int kBlockBytes = Gpu::kMmaRows * kRowBytes;
/// The MMAs along one step's channels.
constexpr int kSlices = kRowBytes / Gpu::kMmaDepthBytes;
constexpr int kSliceRunBytes = Gpu::kMmaDepthBytes / sizeof(Element) * kRunBytes;
static_assert(kSlices * Gpu::kMmaDepthBytes == kRowBytes);

/// Of the second operand. In a row halo, each tap's box is the one before it, a few pixels further on.
__device__ inline u64 filter_descriptor(u32 stage) {
  if constexpr (kReadsRowHalo) {
    return matrix_descriptor < kBoxRowBytes, Shape::dilation_w * kBoxRowBytes,
           Config::halo == 1 ? kHaloPitch : 8 > (stage);
  } else {
    return matrix_descriptor<kFilterIsNMajor ? kBoxRowBytes : kRowBytes, kFilterIsNMajor ? kBoxBytes : 16>(stage);
  }
}

/// Where one MMA's part of it starts.
__device__ constexpr int filter_slice_bytes(int slice) {
  if (!kFilterIsNMajor) return slice * Gpu::kMmaDepthBytes;
  const int row = slice * Gpu::kMmaDepthBytes / sizeof(Element);
  const int width = kReadsRowHalo ? kBlock.tile_width : Config::tile_c;
  return (row / width * kHaloPitch + row % width) * kBoxRowBytes;
}

/// A stage that a pair shares may be refilled only when both blocks are done with it.
__device__ inline void release(u32 empty_barrier) {
  const u32 lane = threadIdx.x % kWarpSize;
  if (kPair == 1 && lane == 0) arrive(empty_barrier);
  if (kPair == 2 && lane < 2) arrive_remote(map_shared_rank(empty_barrier, lane));
}

/// `after_last_step` is called once the MMAs of the step before are over.
template <class Blocks, class Then>
__device__ void multiply_in_place(Blocks& accumulators, const StageRing& ring, u64 filters, int team_warp,
                                  bool accumulates, Then after_last_step) {
  const u32 own_rows = team_warp / kWarpgroupWarps * kRowBlocks * kBlockBytes;
  constexpr int kSwizzledBytes = kInputIsMMajor ? kRunBytes : kRowBytes;
  const u64 inputs = matrix_descriptor<kSwizzledBytes>(input_stage(shared_address(shared_memory), ring) + own_rows);
  ring.wait_until_full();
  wgmma_fence();
#pragma unroll
  for (int slice = 0; slice < kSlices; ++slice) {
#pragma unroll
    for (int block = 0; block < kRowBlocks; ++block) {
      wgmma(accumulators[block],
            advanced(inputs, block * kBlockBytes + slice * (kInputIsMMajor ? kSliceRunBytes : Gpu::kMmaDepthBytes)),
            advanced(filters, filter_slice_bytes(slice)), accumulates || slice > 0);
    }
  }
  wgmma_commit();
  wgmma_wait<1>();
  after_last_step();
}

/// Each tap's MMAs read the same halo, from that tap's own corner on.
template <class Blocks, class Then>
__device__ void multiply_under_halo(Blocks& accumulators, const StageRing& ring, u64 filters, int team_warp,
                                    bool accumulates, Then after_last_step) {
  u64 inputs[kRowBlocks];
#pragma unroll
  for (int block = 0; block < kRowBlocks; ++block) {
    const TilePlace square((team_warp / kWarpgroupWarps * kRowBlocks + block) * Gpu::kMmaRows);
    inputs[block] = matrix_descriptor<kRowBytes, 16, kHaloPitch>(
        input_stage(shared_address(shared_memory), ring) + (square.down * kHaloPitch + square.across) * kRowBytes);
  }
  ring.wait_until_full();
  wgmma_fence();
#pragma unroll
  for (int tap = 0; tap < kWork.step_taps; ++tap) {
    const int corner_bytes =
        (tap / Shape::s * Shape::dilation_h * kHaloPitch + tap % Shape::s * Shape::dilation_w) * kRowBytes;
#pragma unroll
    for (int i = 0; i < kSlices * kRowBlocks; ++i) {
      const int slice = i / kRowBlocks;
      wgmma(accumulators[i % kRowBlocks], advanced(inputs[i % kRowBlocks], corner_bytes + slice * Gpu::kMmaDepthBytes),
            advanced(filters, tap * kTapBytes + filter_slice_bytes(slice)), accumulates || tap > 0 || slice > 0);
    }
    if (tap > 0) continue;
    // A step is long, so the stage before it is given back after its first tap.
    wgmma_commit();
    wgmma_wait<1>();
    after_last_step();
  }
  wgmma_commit();
}

/// A warp's 16 pixels by 8 channels of TF32, from the swizzled runs that start at `slice`.
__device__ inline Vector<u32, 4> load_fragment(const char* slice, int team_warp) {
  const u32 lane = threadIdx.x % kWarpSize;
  // Half of the lanes take their two channels in the other order, which keeps all in different banks.
  const bool is_swapped = lane >= 16;
  const auto word = [&](u32 half, bool second) {
    const u32 pixel = team_warp % 2 * 16 + half * 8 + lane / 4;
    const u32 channel = lane % 4 + (second != is_swapped) * 4;
    return *reinterpret_cast<const u32*>(slice + channel * kRunBytes + (pixel * 4 ^ channel * 16));
  };
  const u32 words[4] = {word(0, false), word(1, false), word(0, true), word(1, true)};
  Vector<u32, 4> fragment;
#pragma unroll
  for (int i = 0; i < 4; ++i) fragment.at[i] = is_swapped ? words[i ^ 2] : words[i];
  return fragment;
}

/// In two parts, so that one's fragments load while the other's MMAs run.
template <class Blocks, class Then>
__device__ void multiply_from_registers(Blocks& accumulators, const StageRing& ring, u64 filters, int team_warp,
                                        bool accumulates, Then after_last_step) {
  constexpr int kPartSlices = ceil_div(kSlices, 2);
  constexpr int kCount = kPartSlices * kRowBlocks;
  const char* inputs = shared_memory + ring.stage * kInputBytes + block_row(team_warp, 0) / 32 * 32 * kRowBytes;
  ring.wait_until_full();
#pragma unroll
  for (int first = 0; first < 2 * kPartSlices; first += kPartSlices) {
    Vector<u32, 4> fragments[kCount];
    const int count = first < kSlices ? kCount : 0;
#pragma unroll
    for (int i = 0; i < count; ++i) {
      fragments[i] =
          load_fragment(inputs + i % kRowBlocks * kBlockBytes + (first + i / kRowBlocks) * kSliceRunBytes, team_warp);
      fence_operand(fragments[i]);
    }
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < count; ++i) {
      const int slice = first + i / kRowBlocks;
      wgmma(accumulators[i % kRowBlocks], fragments[i], advanced(filters, slice * Gpu::kMmaDepthBytes),
            accumulates || slice > 0);
    }
    wgmma_commit();
    wgmma_wait<1>();
    if (first == 0) after_last_step();
  }
}

/// For a tile that may have no steps. Clearing only such a one, after the loop, would take twice the registers.
__device__ inline void clear(Accumulators& accumulators) {
#pragma unroll
  for (int i = 0; i < kRowBlocks * Config::tile_n / 2; ++i) accumulators[i % kRowBlocks][i / kRowBlocks] = 0;
  fence_operand(accumulators);
}

__device__ inline void add(Accumulators& accumulators, const Accumulators& more) {
#pragma unroll
  for (int i = 0; i < kRowBlocks * Config::tile_n / 2; ++i)
    accumulators[i % kRowBlocks][i / kRowBlocks] += more[i % kRowBlocks][i / kRowBlocks];
}

/// Issues all of one tile's MMAs. The last step's are still running on return; its stage's barrier is returned.
__device__ inline u32 run_mainloop(Accumulators& accumulators, Steps steps, StageRing& ring, int team_warp) {
  u32 in_use = 0;
#pragma unroll 1
  for (int step = steps.first; step < steps.end; ++step, ring.advance()) {
    const bool is_first = step == steps.first;
    const u64 filters = filter_descriptor(filter_stage(shared_address(shared_memory), ring, step));
    const auto release_last_stage = [&] {
      if (!is_first) release(in_use);
    };
    if constexpr (kReadsPlanes && sizeof(Element) == 4) {
      multiply_from_registers(accumulators, ring, filters, team_warp, !is_first, release_last_stage);
    } else if constexpr (kReadsHalo) {
      multiply_under_halo(accumulators, ring, filters, team_warp, !is_first, release_last_stage);
    } else {
      multiply_in_place(accumulators, ring, filters, team_warp, !is_first, release_last_stage);
    }
    in_use = ring.empty();
  }
  return in_use;
}

/// In fp8, the tensor cores may add only so many products. This does all runs of a tile but the last, and leaves that
/// one in `steps`.
__device__ inline void run_all_but_last(Accumulators& accumulators, Accumulators& earlier, Steps& steps,
                                        StageRing& ring, int team_warp) {
  clear(earlier);
#pragma unroll 1
  for (; steps.end - steps.first > kWork.run_steps; steps.first += kWork.run_steps) {
    const u32 last_stage = run_mainloop(accumulators, {steps.first, steps.first + kWork.run_steps}, ring, team_warp);
    wgmma_wait<0>();
    fence_operand(accumulators);
    release(last_stage);
    add(earlier, accumulators);
  }
}
