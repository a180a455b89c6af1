// How a thread reads the rows under its outputs, in pieces as wide as the image's width allows.
#pragma once
#include "kernels/device/epilogue.cuh"
#include "kernels/device/thread_tile.cuh"

constexpr int kThreads = Config::channels * Config::tiles;
constexpr int kPlaneTaps = Shape::r * Shape::s;

/// The widest pieces that every thread's inputs, and its outputs, are aligned to within their rows.
constexpr int kInputPiece = Columns::kSpacing > 1 ? 1
                                                  : widest_piece<Element>(Config::tile_q* Columns::Along::kInputStride);
constexpr int kOutputPiece = Layout::gap_q > 1 ? 1 : widest_piece<Element>(Columns::kOutputs);

/// The least power of two whose aligned pieces hold both elements in one.
__device__ constexpr int covering_width(int first, int last) {
  int width = 1;
  while (first / width != last / width) width *= 2;
  return width;
}

/// Elements kFirst to kEnd from a multiple of kPiece on, with one load for each piece. It is only as wide as it must
/// be, and stays packed until it is used.
template <int kPiece, int kFirst, int kEnd>
struct Run {
  static constexpr int kNext = smaller((kFirst / kPiece + 1) * kPiece, kEnd);
  static constexpr int kWidth = covering_width(kFirst, kNext - 1);
  static constexpr int kStart = kFirst / kWidth * kWidth;

  Packed<Element, kWidth> own;
  Run<kPiece, kNext, kEnd> rest;

  /// The elements lie kSpacing apart. has(i) says whether the piece that starts i further on is there.
  template <int kSpacing, class Has>
  __device__ void load(const Element* origin, Has has) {
    static_assert(kSpacing == 1 || kPiece == 1);
    own = own.load_or_zero(origin + kStart * kSpacing, has(kFirst / kPiece * kPiece * kSpacing));
    rest.template load<kSpacing>(origin, has);
  }

  __device__ void widen_into(Sum* values) const {
#pragma unroll
    for (int i = kFirst; i < kNext; ++i) values[i - kFirst] = own.widened(i - kStart);
    rest.widen_into(values + (kNext - kFirst));
  }
};

template <int kPiece, int kEnd>
struct Run<kPiece, kEnd, kEnd> {
  template <int kSpacing, class Has>
  __device__ void load(const Element*, Has) {}
  __device__ void widen_into(Sum*) const {}
};

/// One channel's plane of the input, in the tile's image.
__device__ inline const Element* plane_of(const Element* x, const Sizes& sizes, const ThreadTile& tile, int channel,
                                          int plane) {
  const i64 volume = i64{tile.image} * Shape::x_pitch + channel;
  return x + (kRank == 3 ? volume * sizes.d + plane : volume) * sizes.h * sizes.w;
}

/// What to add to a pixel of the output, counted over the batch, for its place in a tensor of `pitch` channels.
__device__ inline i64 channel_offset(const Sizes& sizes, const ThreadTile& tile, int channel, int pitch) {
  const i64 positions =
      kHasPhases ? i64{sizes.whole[0]} * sizes.whole[1] * sizes.whole[2] : i64{Index{sizes.positions}};
  return (i64{tile.image} * (pitch - 1) + channel) * positions;
}

/// Calls work(Constant<width>{}) with the outputs that are loaded or stored at once.
template <class Work>
__device__ void with_output_piece(const Sizes& sizes, Work work) {
  with_widest_piece<Element, kOutputPiece>(convtune::Extent<int, Layout::output_width>{sizes.whole[0]}, work);
}

/// Reads the patch under a tile, a row at a time and some rows ahead, and calls visit(output's row, tap's row, tap's
/// column, output's column, input) for every product.
template <class Visit>
__device__ void for_products(const Element* plane, const Sizes& sizes, const ThreadTile& tile, Visit visit) {
  with_widest_piece<Element, kInputPiece>(sizes.w, [&](auto piece) {
    constexpr int kPiece = decltype(piece)::value;
    constexpr int kLead = Columns::Along::kLeastOffset & (kPiece - 1);
    const int top = Rows::first_input(tile.p);
    const int left = Columns::first_input(tile.q) - kLead;
    const Element* corner = plane + (i64{top} * sizes.w + left);
    Run<kPiece, kLead, kLead + Columns::kInputs> patch[Rows::kInputs];
    const auto load_row = [&](int i) {
      const bool has_row = static_cast<u32>(top + i * Rows::kSpacing) < sizes.h;
      patch[i].template load<Columns::kSpacing>(corner + i64{i} * Rows::kSpacing * sizes.w, [&](int along) {
        return has_row && static_cast<u32>(left + along) < sizes.w;
      });
    };
#pragma unroll
    for (int i = 0; i < Layout::rows_ahead; ++i) load_row(i);
#pragma unroll
    for (int row = 0; row < Rows::kInputs; ++row) {
      if (row + Layout::rows_ahead < Rows::kInputs) load_row(row + Layout::rows_ahead);
      Sum inputs[Columns::kInputs];
      patch[row].widen_into(inputs);
      for_products_of_row(row, [&](int i, int r, int s, int j, int column) { visit(i, r, s, j, inputs[column]); });
    }
  });
}
