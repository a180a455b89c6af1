// The epilogue's statistics, taken from the slots that the output leaves through, so of the values as they are stored.
//
// A lane keeps running moments of two channels in each slot's 64, from tile to tile: the grid is such that a block
// always meets the same channels. At the end of an image, or of the batch, a team joins its warps' into one part.
#pragma once
#include "kernels/device/moments.cuh"
#include "kernels/hopper/output.cuh"

class TeamStatistics {
 public:
  static constexpr int kSlotsAcross = ceil_div(Config::tile_n, BlockLayout::kSlotColumns);

  /// Before the slots of a block of rows, the first of which is `row` of its tile.
  __device__ void start_rows(const Output& output, const Tile& tile, int row) {
    const int end = Scheduler::kStartsAnewInEachImage ? (tile.image + 1) * output.sizes.positions : output.pixels;
    rows_ = min(min(end, output.pixels) - tile.pixel - row, BlockLayout::kWarpRows);
    is_first_ = count_ == 0;
    if (rows_ > 0) count_ += rows_;
    share_ = __fdividef(1, count_);
  }

  /// word(row) is this lane's two channels in one row of a slot.
  template <class Word>
  __device__ void add_slot(int across, Word word) {
    if (rows_ <= 0) return;
    Running& own = running_[across];
    const Pair first{word(0)};
    Distances<float> batch[2] = {{is_first_ ? first.widened(0) : own.at[0]},
                                 {is_first_ ? first.widened(1) : own.at[2]}};
    const auto add_row = [&](int row) {
      const Pair pair{word(row)};
      batch[0].add(pair.widened(0));
      batch[1].add(pair.widened(1));
    };
    if (rows_ == BlockLayout::kWarpRows) {
#pragma unroll
      for (int row = 0; row < BlockLayout::kWarpRows; ++row) add_row(row);
    } else {
#pragma unroll 1
      for (int row = 0; row < rows_; ++row) add_row(row);
    }
    own = {batch[0].mean(share_), own.at[1] + batch[0].centred_squares(share_), batch[1].mean(share_),
           own.at[3] + batch[1].centred_squares(share_)};
  }

  /// Called by the whole team, after its last tile of an image or of the batch. `slots` is the offset of this warp's,
  /// which must be idle.
  __device__ void write_part(const PartialStatistics& partials, const Tile& tile, int warp, int slots) {
    constexpr int kWarpBytes = kBlock.output_slots * kBlock.slot_bytes;
    constexpr int kTeamThreads = kTeamWarps * kWarpSize;
    const u32 lane = threadIdx.x % kWarpSize;
    const int first_warp = warp / kTeamWarps * kTeamWarps;
    const int barrier = kFirstStatisticsBarrier + warp / kTeamWarps;
    auto* counts = reinterpret_cast<float*>(shared_memory + kBlock.counts_at);
#pragma unroll
    for (int i = 0; i < kSlotsAcross; ++i)
      reinterpret_cast<Running*>(shared_memory + slots)[i * kWarpSize + lane] = running_[i];
    if (lane == 0) counts[warp] = count_;
    *this = {};
    named_barrier_sync(barrier, kTeamThreads);
#pragma unroll
    for (int first = 0; first < Config::tile_n; first += kTeamThreads) {
      const int column = first + threadIdx.x % kTeamThreads;
      // The second block of a pair may have had nothing but a tile past the end.
      if (counts[first_warp] == 0 || column >= Config::tile_n || tile.channel + column >= tile.channel_end) continue;
      const auto of_warp = [&](int i) {
        const char* kept = shared_memory + kBlock.output_at + (first_warp + i) * kWarpBytes;
        const auto own = reinterpret_cast<const Vector<float, 2>*>(kept)[column];
        return Moments{counts[first_warp + i], own.at[0], own.at[1]};
      };
      part_of(partials, tile.image, Shape::k, tile.channel + column, tile.row % partials.parts) =
          joined<kTeamWarps>(of_warp);
    }
    if (Scheduler::kStartsAnewInEachImage)
      named_barrier_sync(barrier, kTeamThreads);  // before the slots are used again
  }

 private:
  using Pair = Packed<Either<sizeof(Staged) == 2, Staged, Half>::Type, 2>;
  /// The mean and the squares of one channel, and of the next.
  using Running = Vector<float, 4>;
  static_assert(!kWork.has_statistics || kSlotsAcross * kWarpSize * sizeof(Running) <= kBlock.slot_bytes);
  static_assert(!kWork.has_statistics || (kWritesRows && Config::split == 1));

  Running running_[kSlotsAcross] = {};
  float count_ = 0;
  float share_ = 0;  ///< 1 over the count
  int rows_ = 0;     ///< of the block at hand, that count
  bool is_first_ = true;
};
