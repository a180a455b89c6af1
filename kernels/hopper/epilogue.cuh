// The epilogue: from a warp's accumulators to the output, 16 rows by up to 64 channels at a time. No warp waits for
// another.
//
// Results of 8 or 16 bits pass through the warp's own ring of slots, which turns them into runs along the output's last
// dimension. Where the residual is staged, there is a slot for each part of the tile, and the residual waits there for
// its sums.
#pragma once

#include "kernels/device/ampere.cuh"
#include "kernels/hopper/statistics.cuh"

class TileWriter {
 public:
  __device__ explicit TileWriter(int warp) : slots_(kBlock.output_at + warp * kBlock.output_slots * kSlotBytes) {}

  /// Before the tile's MMAs. Each slot's scale and bias would otherwise make a trip to memory after them, one by one.
  static __device__ void prefetch_channels(const Output& output, const Tile& tile) {
    const int column = threadIdx.x % kWarpSize * 8;
    if (column >= Config::tile_n || tile.channel + column >= tile.channel_end) return;
    if constexpr (Epilogue::scale) prefetch_to_l1(output.steps.scale + tile.channel + column);
    if constexpr (Epilogue::bias) prefetch_to_l1(output.steps.bias + tile.channel + column);
  }

  /// Before the tile's MMAs, which hide the loads.
  __device__ void fetch_residual(const Output& output, const Tile& tile, int team_warp) const {
    drain();
    __syncwarp();
    u32 slot = shared_address(shared_memory) + slots_;
    for_parts(team_warp, [&](auto columns, int /*block*/, int row, int column) {
      for_row_pieces<columns.value>([&](int slot_row, int piece) {
        const auto first = output.pair(tile, row + slot_row, column + piece * kPieceColumns);
        const bool present = first.has_pixel && first.has(0);
        cp_async<16>(slot + swizzled(slot_row, piece), output.steps.residual + (present ? first.residual_offset() : 0),
                     present);
      });
      slot += kSlotBytes;
    });
    cp_async_commit();
  }

  __device__ void write(const Output& output, const Tile& tile, int team_warp, const Accumulators& accumulators) {
    if (kStagesResidual) cp_async_wait<0>();
    for_parts(team_warp, [&](auto columns, int block, int row, int column) {
      if (kWork.has_statistics && column == 0) statistics_.start_rows(output, tile, row);
      const Accumulator* own = accumulators[block] + column / 2;
      if constexpr (Config::parts > 1) {
        output.for_own_pairs<columns.value>(
            tile, row, column, [&](const OutputPair<>& pair, int i) { output.write_unrounded(tile, pair, own + i); });
      } else {
        write_part<columns.value>(output, tile, row, column, own);
      }
    });
  }

  /// By the whole team, after its last tile of an image or of the batch.
  __device__ void write_statistics(const PartialStatistics& partials, const Tile& tile, int warp) {
    drain();
    __syncwarp();
    statistics_.write_part(partials, tile, warp, slots_);
  }

  /// Shared memory must outlive the stores that read it.
  __device__ void drain() const {
    if (Config::bulk_store && elect_one()) tma_store_wait_read<0>();
  }

 private:
  static constexpr int kSlotBytes = kBlock.slot_bytes;
  static constexpr int kSlotRowBytes = kSlotBytes / BlockLayout::kWarpRows;
  static constexpr bool kStagesResidual = kWork.stages_residual;
  /// Otherwise the activation waits until the sums are staged, which takes fewer registers.
  static constexpr bool kFinishesAtOnce = !kIsStaged || (Epilogue::residual && !kStagesResidual);
  static_assert(!kStagesResidual ||
                (kWritesRows && Shape::group_k % kPieceColumns == 0 && Shape::residual_pitch % kPieceColumns == 0 &&
                 kBlock.output_slots == kRowBlocks * TeamStatistics::kSlotsAcross));
  static_assert(!Config::bulk_store || (Shape::y_pitch % kPieceColumns == 0 &&
                                        (Shape::groups == 1 || Shape::group_k % Config::tile_n == 0)),
                "TMA leaves out only what lies beyond the whole tensor");

  /// TMA's swizzle for rows of that width, which also keeps both sides free of bank conflicts.
  static __device__ int swizzled(int row, int piece) {
    return row * kSlotRowBytes + (piece ^ (kSlotRowBytes == 128 ? row % 8 : row / 2 % 4)) * 16;
  }
  /// Channels first, a slot holds 16 pixels of each channel.
  static __device__ int turned(u32 channel, u32 pixel) { return channel * 32 + (pixel ^ channel / 4 % 2 * 8) * 2; }

  template <class Visit>
  static __device__ void for_parts(int team_warp, Visit visit) {
    constexpr int kWhole = Config::tile_n / 64 * 64;
#pragma unroll
    for (int block = 0; block < kRowBlocks; ++block) {
      const int row = block_row(team_warp, block);
#pragma unroll
      for (int column = 0; column < kWhole; column += 64) visit(Constant<64>{}, block, row, column);
      if constexpr (kWhole < Config::tile_n) visit(Constant<Config::tile_n - kWhole>{}, block, row, kWhole);
    }
  }

  /// Calls visit(row, piece) for this lane's pieces of 16 bytes.
  template <int kColumns, class Visit>
  static __device__ void for_row_pieces(Visit visit) {
    constexpr u32 kPieces = kColumns / kPieceColumns;
    const u32 lane = threadIdx.x % kWarpSize;
#pragma unroll
    for (u32 i = 0; i < 16 * kPieces; i += kWarpSize) {
      if (kPieces % 2 == 0 || i + lane < 16 * kPieces) visit((i + lane) / kPieces, (i + lane) % kPieces);
    }
  }

  template <int kColumns>
  __device__ void write_part(const Output& output, const Tile& tile, int row, int column,
                             const Accumulator* accumulators) {
    float sums[kColumns / 2];
#pragma unroll
    for (int i = 0; i < kColumns / 2; ++i) sums[i] = accumulators[i];
    output.for_own_pairs<kColumns>(tile, row, column, [&](const OutputPair<>& pair, int i) {
      if constexpr (kFinishesAtOnce) {
        pair.finish(sums + i, output.steps);
      } else {
        pair.scale_and_shift(sums + i, output.steps);
      }
    });
    if constexpr (kIsStaged) {
      char* slot = stage<kColumns>(sums, output.steps);
      if constexpr (kWritesRows) {
        write_rows<kColumns>(output, tile, row, column, slot);
        if constexpr (kWork.has_statistics) {
          const u32 lane = threadIdx.x % kWarpSize;
          statistics_.add_slot(column / 64, [&](int slot_row) {
            return *reinterpret_cast<const u32*>(slot + swizzled(slot_row, lane / 4) + lane % 4 * 4);
          });
        }
      } else {
        const auto write = [&](auto width) { write_channels<kColumns, width.value>(output, tile, row, column, slot); };
        if constexpr (kReadsHalo) {
          with_widest_piece<Staged>(output.sizes.q, write);
        } else {
          with_widest_piece<Staged>(output.sizes.positions, write);
        }
      }
    } else {
      output.for_own_pairs<kColumns>(tile, row, column,
                                     [&](const OutputPair<>& pair, int i) { pair.store(output.y, sums + i); });
    }
  }

  /// Finishes the sums and puts them in the next slot, which it returns.
  template <int kColumns>
  __device__ char* stage(float* sums, const StepTensors& steps) {
    char* slot = shared_memory + slots_ + used_++ % kSlots * kSlotBytes;
    if (Config::bulk_store && elect_one()) tma_store_wait_read<kSlots - 1>();
    __syncwarp();
#pragma unroll
    for (int column = 0; column < kColumns; column += 16) stage_square(slot, column, sums + column / 2, steps);
    return slot;
  }

  /// 16 rows by 16 columns.
  template <class T = Staged>
  static __device__ void stage_square(char* slot, int column, float* sums, const StepTensors& steps) {
    const u32 lane = threadIdx.x % kWarpSize;
    Packed<T, 8> residual{};
    if constexpr (sizeof(T) == 2) {
      const u32 own =
          shared_address(slot + (kWritesRows ? swizzled(lane % 16, column / 8 + lane / 16)
                                             : turned(column + lane / 16 * 8 + lane % 8, lane / 8 % 2 * 8)));
      if constexpr (kStagesResidual) ldmatrix(residual.words.at, own);
      if constexpr (!kFinishesAtOnce) activate_with<8>(sums, steps, residual);
      stmatrix<!kWritesRows>(own, pack(T{}, sums[0], sums[1]), pack(T{}, sums[2], sums[3]), pack(T{}, sums[4], sums[5]),
                             pack(T{}, sums[6], sums[7]));
    } else {
      // stmatrix would take pairs for its elements, and leave them out of order.
      const auto own = [&](int i) -> u16& {
        return *reinterpret_cast<u16*>(slot + swizzled(i % 2 * 8 + lane / 4, column / 16) + i / 2 * 8 + lane % 4 * 2);
      };
#pragma unroll
      for (int i = 0; kStagesResidual && i < 4; ++i) residual.words.at[i] = own(i);
      if constexpr (!kFinishesAtOnce) activate_with<8>(sums, steps, residual);
#pragma unroll
      for (int i = 0; i < 4; ++i) own(i) = pack(T{}, sums[2 * i], sums[2 * i + 1]);
    }
  }

  template <int kColumns>
  static __device__ void write_rows(const Output& output, const Tile& tile, int row, int column, const char* slot) {
    // A narrower slot cannot go by TMA: its box would run into the next tile.
    if constexpr (Config::bulk_store && kColumns == 64) {
      fence_async_proxy();
      __syncwarp();
      if (elect_one()) tma_store(output.map, shared_address(slot), tile.channel + column, tile.pixel + row);
    } else {
      __syncwarp();
      for_row_pieces<kColumns>([&](int slot_row, int piece) {
        const auto words = *reinterpret_cast<const Vector<u32, 4>*>(slot + swizzled(slot_row, piece));
        output.write(tile, row + slot_row, column + piece * kPieceColumns, words);
      });
    }
    if (Config::bulk_store && elect_one()) tma_store_commit();
  }

  /// In the widest pieces that no image's end falls within, or with a halo, no row's.
  template <int kColumns, u32 kWidth>
  static __device__ void write_channels(const Output& output, const Tile& tile, int row, int column, const char* slot) {
    constexpr u32 kPieces = 16 / kWidth;
    using Piece = typename Packed<Staged, kWidth>::Words;
    const u32 lane = threadIdx.x % kWarpSize;
    const u32 pixel = lane % kPieces * kWidth;
    constexpr u32 kApart = kWarpSize / kPieces;  // a lane's channels
    const auto first = output.pair(tile, row + pixel, column + lane / kPieces);
    const int channels = first.has_pixel ? first.channel_end - first.channel : 0;
    Result* target = output.y + first.offset();
    Piece pieces[kColumns / kApart];
    __syncwarp();
#pragma unroll
    for (int i = 0; i < kColumns; i += kApart)
      pieces[i / kApart] = *reinterpret_cast<const Piece*>(slot + turned(i + lane / kPieces, pixel));
#pragma unroll
    for (int i = 0; i < kColumns; i += kApart) {
      if (i < channels) *reinterpret_cast<Piece*>(target + i * i64{output.sizes.positions}) = pieces[i / kApart];
    }
  }

  static constexpr int kSlots = kIsStaged ? kBlock.output_slots : 1;

  int slots_;
  u32 used_ = 0;
  TeamStatistics statistics_;
};
