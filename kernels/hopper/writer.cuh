// From a warp's sums to the output, 16 rows by up to 64 channels at a time. No warp waits for another.
//
// 16-bit sums pass through the warp's own ring of slots, which turns them into runs along the output's last dimension.
// With Layout::stages_residual there is a slot for each part of the tile, and the residual waits there for its sums.
#pragma once

#include "kernels/device/ampere.cuh"
#include "kernels/hopper/output.cuh"

template <int kCount>
struct Columns {
  static constexpr int count = kCount;
};

class TileWriter {
 public:
  __device__ explicit TileWriter(int warp) : slots_(Layout::output_at + warp * Layout::output_slots * kSlotBytes) {}

  /// Before the tile's products, which hide the loads.
  __device__ void fetch_residual(const Output& output, const Tile& tile, int team_warp) const {
    drain();
    __syncwarp();
    u32 slot = shared_address(shared_memory) + slots_;
    for_parts(team_warp, [&](auto columns, int /*block*/, int row, int column) {
      for_row_pieces<columns.count>([&](int slot_row, int piece) {
        const auto first = output.pair(tile, row + slot_row, column + piece * 8);
        const bool present = first.has_pixel && first.has(0);
        copy_async<16>(slot + swizzled(slot_row, piece), output.addends.residual + (present ? first.offset() : 0),
                       present);
      });
      slot += kSlotBytes;
    });
    commit_copies();
  }

  __device__ void write(const Output& output, const Tile& tile, int team_warp, const Sums& sums) {
    if (Layout::stages_residual) wait_for_copies<0>();
    for_parts(team_warp, [&](auto columns, int block, int row, int column) {
      write_part<columns.count>(output, tile, row, column, sums[block] + column / 2);
    });
  }

  /// Shared memory must outlive the stores that read it.
  __device__ void drain() const {
    if (Config::bulk_store && elect_one()) wait_for_store_sources<0>();
  }

 private:
  static constexpr int kSlotBytes = 16 * 128;

  /// The copy engine's 128-byte swizzle, which also keeps both sides free of bank conflicts.
  static __device__ int swizzled(int row, int piece) { return row * 128 + (piece ^ row % 8) * 16; }
  /// Channels first, a slot holds 16 pixels of each channel.
  static __device__ int turned(u32 channel, u32 pixel) { return channel * 32 + (pixel ^ channel / 4 % 2 * 8) * 2; }

  template <class Visit>
  static __device__ void for_parts(int team_warp, Visit visit) {
    constexpr int kWhole = Config::tile_n / 64 * 64;
#pragma unroll
    for (int block = 0; block < kRowBlocks; ++block) {
      const int row = block_row(team_warp, block);
#pragma unroll
      for (int column = 0; column < kWhole; column += 64) visit(Columns<64>{}, block, row, column);
      if constexpr (kWhole < Config::tile_n) visit(Columns<Config::tile_n - kWhole>{}, block, row, kWhole);
    }
  }

  /// Calls visit(row, piece) for this lane's pieces of 16 bytes.
  template <int kColumns, class Visit>
  static __device__ void for_row_pieces(Visit visit) {
    constexpr u32 kPieces = kColumns / 8;
    const u32 lane = threadIdx.x % kWarpSize;
#pragma unroll
    for (u32 i = 0; i < 16 * kPieces; i += kWarpSize) visit((i + lane) / kPieces, (i + lane) % kPieces);
  }

  template <int kColumns>
  __device__ void write_part(const Output& output, const Tile& tile, int row, int column, const float* products) {
    float sums[kColumns / 2];
#pragma unroll
    for (int i = 0; i < kColumns / 2; ++i) sums[i] = products[i];
    output.for_own_pairs<kColumns>(tile, row, column, [&](const OutputPair<>& pair, int i) {
      pair.add<Epilogue::residual && !Layout::stages_residual>(sums + i, output.addends);
    });
    if constexpr (kIsStaged) {
      char* slot = stage<kColumns>(sums);
      if constexpr (kWritesRows) {
        write_rows<kColumns>(output, tile, row, column, slot);
      } else {
        write_channels<kColumns>(output, tile, row, column, slot);
      }
    } else {
      activate<kColumns / 2>(sums);
      output.for_own_pairs<kColumns>(tile, row, column,
                                     [&](const OutputPair<>& pair, int i) { pair.store(output.y, sums + i); });
    }
  }

  /// Finishes the sums and puts them in the next slot, which it returns.
  template <int kColumns>
  __device__ char* stage(float* sums) {
    const u32 lane = threadIdx.x % kWarpSize;
    char* slot = shared_memory + slots_ + used_++ % kSlots * kSlotBytes;
    if (Config::bulk_store && elect_one()) wait_for_store_sources<kSlots - 1>();
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kColumns / 16; ++i) {
      const u32 own =
          shared_address(slot + (kWritesRows ? swizzled(lane % 16, i * 2 + lane / 16)
                                             : turned(i * 16 + lane / 16 * 8 + lane % 8, lane / 8 % 2 * 8)));
      float* sum = sums + i * 8;
      if constexpr (Layout::stages_residual) {
        Packed<Staged, 8> residual;
        load_matrices(residual.words.at, own);
#pragma unroll
        for (int j = 0; j < 8; ++j) sum[j] += residual.widened(j);
      }
      activate<8>(sum);
      store_matrices<!kWritesRows>(own, pack(Staged{}, sum[0], sum[1]), pack(Staged{}, sum[2], sum[3]),
                                   pack(Staged{}, sum[4], sum[5]), pack(Staged{}, sum[6], sum[7]));
    }
    return slot;
  }

  template <int kColumns>
  static __device__ void write_rows(const Output& output, const Tile& tile, int row, int column, const char* slot) {
    // A narrower slot cannot go by the copy engine: its box would run into the next tile.
    if constexpr (Config::bulk_store && kColumns == 64) {
      fence_async_proxy();
      __syncwarp();
      if (elect_one()) store_box(output.map, shared_address(slot), tile.channel + column, tile.pixel + row);
    } else {
      __syncwarp();
      for_row_pieces<kColumns>([&](int slot_row, int piece) {
        const auto pairs = *reinterpret_cast<const Vector<u32, 4>*>(slot + swizzled(slot_row, piece));
        output.write<8>(tile, row + slot_row, column + piece * 8, pairs);
      });
    }
    if (Config::bulk_store && elect_one()) commit_stores();
  }

  /// In the widest pieces that no image's end falls within.
  template <int kColumns>
  static __device__ void write_channels(const Output& output, const Tile& tile, int row, int column, const char* slot) {
    constexpr u32 kWidth = widest_piece<Staged>(kOutputPositions);
    constexpr u32 kPieces = 16 / kWidth;
    using Piece = typename Packed<Staged, kWidth>::Words;
    const u32 lane = threadIdx.x % kWarpSize;
    const u32 pixel = lane % kPieces * kWidth;
    constexpr u32 kApart = kWarpSize / kPieces;  // a lane's channels
    const auto first = output.pair(tile, row + pixel, column + lane / kPieces);
    const int channels = first.has_pixel ? first.channel_end - first.channel : 0;
    Element* target = output.y + first.offset();
    Piece pieces[kColumns / kApart];
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kColumns; i += kApart)
      pieces[i / kApart] = *reinterpret_cast<const Piece*>(slot + turned(i + lane / kPieces, pixel));
#pragma unroll
    for (int i = 0; i < kColumns; i += kApart) {
      if (i < channels) *reinterpret_cast<Piece*>(target + i * i64{kOutputPositions}) = pieces[i / kApart];
    }
  }

  static constexpr int kSlots = kIsStaged ? Layout::output_slots : 1;

  int slots_;
  u32 used_ = 0;
};
