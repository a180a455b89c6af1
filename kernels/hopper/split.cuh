// The epilogue under split-K: adding up the parts of a tile that the blocks of a cluster have summed.
#pragma once

#include "kernels/hopper/output.cuh"

/// The tile is cut into patches of 8 rows by 16 channels, dealt round the cluster. Every block sends each
/// patch to its owner, which adds the parts in rank order, so the result has the same bits on every run.
struct SplitReducer {
  static constexpr int kBlockPatches = Config::tile_n / 16 * 2;
  static constexpr int kWarpPatches = kRowBlocks * kBlockPatches;
  static constexpr int kPatches = kConsumerWarps * kWarpPatches;
  static constexpr int kPatchBytes = BlockLayout::kPatchBytes;
  static_assert(kPatchBytes == kWarpSize * sizeof(Vector<float, 4>));
  static_assert(Config::split == 1 ||
                kBlock.output_at + ceil_div(kPatches, Config::split) * Config::split * kPatchBytes ==
                    kBlock.barriers_at);

  u32 barrier;
  u32 rank;

  /// Called by one thread, before the cluster's first barrier.
  __device__ void init() const {
    init_barrier(barrier, 1);
    arrive_expecting(barrier, ceil_div(kPatches - rank, Config::split) * Config::split * kPatchBytes);
  }

  static __device__ char* part(u32 patch, u32 sender) {
    return shared_memory + kBlock.output_at + (patch / Config::split * Config::split + sender) * kPatchBytes +
           threadIdx.x % kWarpSize * 16;
  }

  __device__ void write(const Output& output, const Tile& tile, int warp, const Accumulators& accumulators) const {
#pragma unroll
    for (int i = 0; i < kWarpPatches; ++i) {
      const Accumulator* sum = &accumulators[i / kBlockPatches][i % kBlockPatches / 2 * 8 + i % 2 * 2];
      const u32 patch = warp * kWarpPatches + i;
      const u32 owner = patch % Config::split;
      st_async(map_shared_rank(shared_address(part(patch, rank)), owner), map_shared_rank(barrier, owner), sum[0],
               sum[1], sum[4], sum[5]);
    }
    wait_for_cluster_data(barrier, 0);
#pragma unroll 4
    for (u32 patch = warp * Config::split + rank; patch < kPatches; patch += kConsumerWarps * Config::split) {
      add_up(output, tile, patch);
    }
  }

  static __device__ void add_up(const Output& output, const Tile& tile, u32 patch) {
    auto whole = *reinterpret_cast<const Vector<Accumulator, 4>*>(part(patch, 0));
#pragma unroll
    for (int sender = 1; sender < Config::split; ++sender) {
      const auto more = *reinterpret_cast<const Vector<Accumulator, 4>*>(part(patch, sender));
#pragma unroll
      for (int i = 0; i < 4; ++i) whole.at[i] += more.at[i];
    }
    Vector<Sum, 4> total{Sum(whole.at[0]), Sum(whole.at[1]), Sum(whole.at[2]), Sum(whole.at[3])};
    // A lane holds two channels of each half of the patch.
    const u32 lane = threadIdx.x % kWarpSize;
    const int row = block_row(patch / kWarpPatches, patch % kWarpPatches / kBlockPatches) + patch % 2 * 8 + lane / 4;
    const int first_column = patch % kBlockPatches / 2 * 16;
    const auto pair = [&](int half) { return output.pair(tile, row, first_column + half * 8 + lane % 4 * 2); };
    if constexpr (kHasEpilogue) {
      pair(0).finish(total.at, output.steps);
      pair(1).finish(total.at + 2, output.steps);
    }
    if constexpr (Config::parts > 1) {
      output.write_unrounded(tile, pair(0), whole.at);
      output.write_unrounded(tile, pair(1), whole.at + 2);
    } else if constexpr (kWritesRows && sizeof(Result) == 2) {
      // Neighbours swap, to write four in a row each.
      const bool odd = lane % 2;
      const u32 left = pack(Staged{}, total.at[0], total.at[1]);
      const u32 right = pack(Staged{}, total.at[2], total.at[3]);
      const u32 received = __shfl_xor_sync(kAllLanes, odd ? left : right, 1);
      const int column = first_column + odd * 8 + lane % 4 / 2 * 4;
      output.write<2>(tile, row, column, {odd ? received : left, odd ? right : received});
    } else {
      pair(0).store(output.y, total.at);
      pair(1).store(output.y, total.at + 2);
    }
  }
};
