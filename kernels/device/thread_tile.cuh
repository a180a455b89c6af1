// For depthwise kernels: a thread's Config::tile_p by Config::tile_q outputs in one plane, and the inputs under them.
#pragma once
#include "kernels/device/axes.cuh"

/// A thread's outputs along one axis lie `kGap` apart, so that under dilation too they share their inputs. In a data
/// gradient it has kTile of every phase, so each output's taps are known when the kernel is compiled.
template <int kAxis, int kTile, int kGap>
struct Walk {
  using Along = Axis<kAxis>;
  static constexpr int kOutputs = kTile * Along::kPhases;
  static constexpr int kSpacing = Shape::data_gradient ? 1 : Along::kOffsetStep;  ///< of the inputs
  static constexpr int kHop =
      kGap * Along::kInputStride / kSpacing;  ///< from one output's window to the next, in inputs
  static constexpr int kInputs =
      (kTile - 1) * kHop + (tap_walk<kAxis>().most_offset() - Along::kLeastOffset) / kSpacing + 1;
  static_assert(!Shape::data_gradient || (kGap == 1 && tap_walk<kAxis>().dilation == 1));

  /// Among the outputs of one phase.
  static __device__ int first_output(u32 tile) { return tile / kGap * kGap * kTile + tile % kGap; }
  static __device__ int first_input(int first_output) {
    return first_output * Along::kInputStride + Along::kLeastOffset;
  }

  /// The tap that would join one of the thread's outputs to one of its inputs. The filter may not have it.
  static __device__ constexpr int tap(int output, int input) {
    if (!Shape::data_gradient) return input - output * kHop;
    return output + tap_walk<kAxis>().pad - (input + Along::kLeastOffset) * Along::kPhases;
  }

  /// The input that a tap joins to one of the thread's outputs; -1 if it joins none.
  static __device__ constexpr int input(int output, int tap) {
    if (!Shape::data_gradient) return output * kHop + tap;
    const int place = output + tap_walk<kAxis>().pad - tap;
    return place % Along::kPhases == 0 ? place / Along::kPhases - Along::kLeastOffset : -1;
  }
};

using Rows = Walk<1, Config::tile_p, Layout::gap_p>;
using Columns = Walk<0, Config::tile_q, Layout::gap_q>;

constexpr bool kTilesAreWhole = Fixed::p != 0 && Fixed::p % (Config::tile_p * Layout::gap_p) == 0 &&
                                Fixed::q % (Config::tile_q * Layout::gap_q) == 0;

/// Where one of the threads' tiles lies. Tiles are counted over the planes of the whole output.
struct ThreadTile {
  u32 plane;
  u32 image;
  int o = 0;
  int p;
  int q;
  bool is_used;

  __device__ ThreadTile(const Sizes& sizes, u32 tile)
      : plane(sizes.image_tiles.quotient(tile)),
        image(kRank == 3 ? plane / sizes.whole[2] : plane),
        o(kRank == 3 ? plane % sizes.whole[2] : 0),
        p(Rows::first_output(sizes.tiles_down.remainder(sizes.tiles_across.quotient(tile)))),
        q(Columns::first_output(sizes.tiles_across.remainder(tile))),
        is_used(i64{image} * sizes.positions < sizes.pixels) {}

  /// The input's plane that a tap along the depth joins to this one; -1 if it joins none.
  __device__ int input_plane(const Sizes& sizes, int tap) const {
    if (kRank == 2) return 0;
    const int reach = tap * Shape::dilation_d - Shape::pad_d;
    if (Shape::data_gradient && (o - reach) % Shape::stride_d != 0) return -1;
    const int d = Shape::data_gradient ? (o - reach) / Shape::stride_d : o * Shape::stride_d + reach;
    return static_cast<u32>(d) < sizes.d ? d : -1;
  }

  /// Calls visit(row, column, the first output's pixel, how far on this one is, whether it exists) for each output.
  template <class Visit>
  __device__ void for_outputs(const Sizes& sizes, Visit visit) const {
    const int height = kHasPhases ? sizes.whole[1] : int{sizes.p};
    const int width = kHasPhases ? sizes.whole[0] : int{sizes.q};
    const int top = p * Rows::Along::kPhases;
    const int left = q * Columns::Along::kPhases;
    const i64 first = (i64{plane} * height + top) * width + left;
#pragma unroll
    for (int i = 0; i < Rows::kOutputs; ++i) {
#pragma unroll
      for (int j = 0; j < Columns::kOutputs; ++j) {
        const bool exists = is_used && top + i * Layout::gap_p < height && left + j * Layout::gap_q < width;
        visit(i, j, first, i64{i} * Layout::gap_p * width + j * Layout::gap_q, exists);
      }
    }
  }
};

/// Calls visit(tap's column, output's column, input's column) for each product of one row of inputs with one of taps.
template <class Visit>
__device__ void for_products_of_filter_row(Visit visit) {
#pragma unroll
  for (int s = 0; s < Shape::s; ++s) {
#pragma unroll
    for (int j = 0; j < Columns::kOutputs; ++j) {
      if (Columns::input(j, s) >= 0) visit(s, j, Columns::input(j, s));
    }
  }
}

/// Calls visit(output's row, tap's row, tap's column, output's column, input's column) for one row of the inputs.
template <class Visit>
__device__ void for_products_of_row(int row, Visit visit) {
#pragma unroll
  for (int i = 0; i < Rows::kOutputs; ++i) {
    const int r = Rows::tap(i, row);
    if (r < 0 || r >= Shape::r) continue;
    for_products_of_filter_row([&](int s, int j, int column) { visit(i, r, s, j, column); });
  }
}
