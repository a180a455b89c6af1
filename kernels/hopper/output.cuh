// From a warp's sums to the output. No warp waits for another, except where the blocks of a cluster add up their parts.
#pragma once

#include "kernels/device/barriers.cuh"
#include "kernels/device/tma.cuh"
#include "kernels/hopper/tiles.cuh"

struct Output {
  const TensorMap& map;
  Element* y;
  int pixels;

  /// Writes consecutive channels of one pixel, as far as they lie inside the tensor and the tile's group.
  template <int kCount>
  __device__ void write(const Tile& tile, int row, int column, const Vector<u32, kCount / 2>& pairs) const {
    const int pixel = tile.pixel + row;
    const int channel = tile.channel + column;
    if (pixel >= pixels || channel >= tile.channel_end) return;
    Element* target = y + i64{pixel} * Shape::k + channel;
    if constexpr (Shape::group_k % kCount == 0) {
      *reinterpret_cast<Vector<u32, kCount / 2>*>(target) = pairs;
    } else {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if (channel + i < tile.channel_end) target[i] = {static_cast<u16>(pairs.at[i / 2] >> i % 2 * 16)};
      }
    }
  }
};

/// Turns sums into whole rows through a warp's own ring of slots, each 16 rows by 64 channels.
class StagedWriter {
 public:
  __device__ explicit StagedWriter(int warp) : slots_(Layout::output_at + warp * Layout::output_slots * kSlotBytes) {}

  __device__ void write(const Output& output, const Tile& tile, int team_warp, const Sums& sums) {
    constexpr int kWhole = Config::tile_n / 64 * 64;
#pragma unroll
    for (int block = 0; block < kRowBlocks; ++block) {
      const int row = block_row(team_warp, block);
#pragma unroll
      for (int column = 0; column < kWhole; column += 64) write_slot<64>(output, tile, row, column, sums[block]);
      if constexpr (kWhole < Config::tile_n)
        write_slot<Config::tile_n - kWhole>(output, tile, row, kWhole, sums[block]);
    }
  }

  /// Shared memory must outlive the stores that read it.
  __device__ void drain() const {
    if (Config::bulk_store && elect_one()) wait_for_store_sources<0>();
  }

 private:
  static constexpr int kSlotBytes = 16 * 128;

  /// The copy engine's 128-byte swizzle, which also keeps both sides free of bank conflicts.
  static __device__ int swizzled(int row, int piece) { return row * 128 + (piece ^ row % 8) * 16; }

  template <int kColumns>
  __device__ void write_slot(const Output& output, const Tile& tile, int row, int column, const float* sums) {
    const u32 lane = threadIdx.x % kWarpSize;
    char* slot = shared_memory + slots_ + used_++ % Layout::output_slots * kSlotBytes;
    if (Config::bulk_store && elect_one()) wait_for_store_sources<Layout::output_slots - 1>();
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kColumns / 16; ++i) {
      const float* sum = sums + column / 2 + i * 8;
      store_matrices(shared_address(slot + swizzled(lane % 16, i * 2 + lane / 16)), pack(Element{}, sum[0], sum[1]),
                     pack(Element{}, sum[2], sum[3]), pack(Element{}, sum[4], sum[5]), pack(Element{}, sum[6], sum[7]));
    }
    // A narrower slot cannot go by the copy engine: its box would run into the next tile.
    if constexpr (Config::bulk_store && kColumns == 64) {
      fence_async_proxy();
      __syncwarp();
      if (elect_one()) store_box(output.map, shared_address(slot), tile.channel + column, tile.pixel + row);
    } else {
      constexpr u32 kPieces = kColumns / 8;
      __syncwarp();
#pragma unroll
      for (u32 i = 0; i < 16 * kPieces; i += kWarpSize) {
        const int slot_row = (i + lane) / kPieces;
        const int piece = (i + lane) % kPieces;
        const auto pairs = *reinterpret_cast<const Vector<u32, 4>*>(slot + swizzled(slot_row, piece));
        output.write<8>(tile, row + slot_row, column + piece * 8, pairs);
      }
    }
    if (Config::bulk_store && elect_one()) commit_stores();
  }

  int slots_;
  u32 used_ = 0;
};

/// Split-K. The tile is cut into patches of 8 rows by 16 channels, dealt round the cluster. Every block sends each
/// patch to its owner, which adds the parts in rank order, so the result has the same bits on every run.
struct SplitReducer {
  static constexpr int kBlockPatches = Config::tile_n / 16 * 2;
  static constexpr int kWarpPatches = kRowBlocks * kBlockPatches;
  static constexpr int kPatches = kConsumerWarps * kWarpPatches;
  static constexpr int kPatchBytes = kWarpSize * 16;

  u32 barrier;
  u32 rank;

  /// Called by one thread, before the cluster's first barrier.
  __device__ void init() const {
    init_barrier(barrier, 1);
    arrive_expecting(barrier, ceil_div(kPatches - rank, Config::split) * Config::split * kPatchBytes);
  }

  static __device__ char* part(u32 patch, u32 sender) {
    return shared_memory + Layout::output_at + (patch / Config::split * Config::split + sender) * kPatchBytes +
           threadIdx.x % kWarpSize * 16;
  }

  __device__ void write(const Output& output, const Tile& tile, int warp, const Sums& sums) const {
#pragma unroll
    for (int i = 0; i < kWarpPatches; ++i) {
      const float* sum = &sums[i / kBlockPatches][i % kBlockPatches / 2 * 8 + i % 2 * 2];
      const u32 patch = warp * kWarpPatches + i;
      const u32 owner = patch % Config::split;
      send(in_block(shared_address(part(patch, rank)), owner), in_block(barrier, owner), sum[0], sum[1], sum[4],
           sum[5]);
    }
    wait_for_cluster_data(barrier, 0);
#pragma unroll 4
    for (u32 patch = warp * Config::split + rank; patch < kPatches; patch += kConsumerWarps * Config::split) {
      add_up(output, tile, patch);
    }
  }

  static __device__ void add_up(const Output& output, const Tile& tile, u32 patch) {
    auto total = *reinterpret_cast<const Vector<float, 4>*>(part(patch, 0));
#pragma unroll
    for (int sender = 1; sender < Config::split; ++sender) {
      const auto more = *reinterpret_cast<const Vector<float, 4>*>(part(patch, sender));
#pragma unroll
      for (int i = 0; i < 4; ++i) total.at[i] += more.at[i];
    }
    // A lane holds two channels of each half of the patch. Neighbours swap, to write four in a row each.
    const u32 lane = threadIdx.x % kWarpSize;
    const bool odd = lane % 2;
    const u32 left = pack(Element{}, total.at[0], total.at[1]);
    const u32 right = pack(Element{}, total.at[2], total.at[3]);
    const u32 received = __shfl_xor_sync(kAllLanes, odd ? left : right, 1);
    const int row = block_row(patch / kWarpPatches, patch % kWarpPatches / kBlockPatches) + patch % 2 * 8 + lane / 4;
    const int column = patch % kBlockPatches / 2 * 16 + odd * 8 + lane % 4 / 2 * 4;
    output.write<4>(tile, row, column, {odd ? received : left, odd ? right : received});
  }
};
