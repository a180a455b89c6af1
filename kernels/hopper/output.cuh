// Where a tile's sums go, in the output and in the residual.
#pragma once

#include "kernels/device/phase_places.cuh"
#include "kernels/device/tma.cuh"
#include "kernels/hopper/scheduler.cuh"

/// Sums of 32 bits leave straight from their registers, where four lanes fill a sector. Narrower ones are staged.
constexpr bool kIsStaged = sizeof(Result) <= 2;
constexpr bool kWritesRows = kWork.writes_rows;
static_assert(kWritesRows == (kIsStaged && Shape::channels_last));

/// Otherwise a tile's rows are the output's own pixels, one after another.
constexpr bool kRowsLieApart = kStepsVary || kReadsHalo;
static_assert(!kStepsVary || kWritesRows);

/// The result, wherever it is staged. Code that a wider one never reaches must still compile.
using Staged = Either<kIsStaged, Result, Half>::Type;
constexpr int kPieceColumns = 16 / sizeof(Staged);

/// The output's channels lie side by side in runs of this many: a group's, or in a weight gradient a tap's.
constexpr int kRunChannels = kIsWeightGradient ? Shape::group_c : Shape::group_k;

/// The output channel in one of a tile's columns, and how far the columns after it may be stored.
struct ChannelRun {
  int first;
  int end;

  __device__ ChannelRun(const Tile& tile, int column) : first(tile.channel + column), end(tile.channel_end) {
    if constexpr (kReadsRowHalo) {
      constexpr u32 kBox = Config::tile_n / Shape::s;
      const FilterRow row(tile);
      place_under(row.index * Shape::s + column / kBox, row.channel + column % kBox);
    } else if constexpr (kTapColumns != Shape::group_c) {
      place_under(static_cast<u32>(first) / kTapColumns, static_cast<u32>(first) % kTapColumns);
    }
  }

 private:
  __device__ void place_under(int tap, int channel) {
    first = tap * Shape::group_c + channel;
    if (kTapColumns != Shape::group_c) end = min(tap + 1, kFilterTaps) * Shape::group_c;
  }
};

struct Output {
  const TensorMap& map;
  Result* y;
  const Sizes& sizes;
  int pixels;
  StepTensors steps;

  __device__ OutputPair<> pair(const Tile& tile, int row, int column) const {
    const int pixel = tile.pixel + row;
    if constexpr (kIsWeightGradient) {
      const ChannelRun run(tile, column);
      return {{Index{pixel} * Shape::depth, 0, 1}, pixel < (tile.group + 1) * Shape::group_k, run.first, run.end};
    }
    if constexpr (kReadsHalo) {
      const TilePlace own(row);
      const bool exists = tile.corner.at[1] + own.down < sizes.p && tile.corner.at[0] + own.across < sizes.q;
      return {place_of(sizes, tile.pixel + own.down * sizes.q + own.across), exists, tile.channel + column,
              tile.channel_end};
    }
    if constexpr (kHasPhases) {
      const PhasePixel own = place_in_phase(sizes, pixel, tile.phase.at);
      return {own.place, own.exists && pixel < pixels, tile.channel + column, tile.channel_end};
    }
    if constexpr (kReadsPlanes) {
      const int position = pixel % kPlanePixels;
      return {place_in_image(sizes, pixel / int{kPlanePixels}, position), pixel < pixels && position < sizes.positions,
              tile.channel + column, tile.channel_end};
    }
    return {place_of(sizes, pixel), pixel < pixels, tile.channel + column, tile.channel_end};
  }

  /// Calls visit(pair, index of its first sum) for this lane's part of 16 rows by kColumns channels.
  template <int kColumns, class Visit>
  __device__ void for_own_pairs(const Tile& tile, int row, int column, Visit visit) const {
    const int lane = threadIdx.x % kWarpSize;
#pragma unroll
    for (int i = 0; i < kColumns / 4; ++i)
      visit(pair(tile, row + i % 2 * 8 + lane / 4, column + i / 2 * 8 + lane % 4 * 2), 2 * i);
  }

  /// Where a weight gradient has several parts, `y` is the workspace, and takes the sums unrounded.
  __device__ void write_unrounded(const Tile& tile, const OutputPair<>& pair, const Accumulator* sums) const {
    float* part = reinterpret_cast<float*>(y) + i64{tile.part} * Shape::k * Shape::depth;
    if (!pair.has_pixel || !pair.has(0)) return;
    if constexpr (kRunChannels % 2 == 0) {
      *reinterpret_cast<Vector<Accumulator, 2>*>(part + pair.offset()) = {sums[0], sums[1]};
    } else {
      part[pair.offset()] = sums[0];
      if (pair.channel + 1 < pair.channel_end) part[pair.offset() + 1] = sums[1];
    }
  }

  /// Writes consecutive channels of one pixel, as far as they lie inside the tensor and the tile's group.
  template <int kWords>
  __device__ void write(const Tile& tile, int row, int column, const Vector<u32, kWords>& words) const {
    constexpr int kPerWord = 4 / sizeof(Staged);
    const int pixel = tile.pixel + row;
    const ChannelRun run(tile, column);
    if ((kRowsLieApart ? !pair(tile, row, column).has_pixel : pixel >= pixels) || run.first >= run.end) return;
    const i64 start = kRowsLieApart ? pair(tile, row, column).pixel.y : i64{pixel} * Shape::y_pitch;
    auto* target = reinterpret_cast<decltype(Staged::bits)*>(y + start + run.first);
    if constexpr (kRunChannels % (kWords * kPerWord) == 0) {
      *reinterpret_cast<Vector<u32, kWords>*>(target) = words;
    } else {
#pragma unroll
      for (int i = 0; i < kWords * kPerWord; ++i) {
        if (run.first + i < run.end) target[i] = words.at[i / kPerWord] >> i % kPerWord * (32 / kPerWord);
      }
    }
  }
};
