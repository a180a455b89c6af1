// With Config::sliding, a thread's tile is a tall band of a 2-D layer of stride 1, and a filter-high window of it
// slides down in registers. Each input is loaded and widened once, and the loop is short enough for the instruction
// cache.
#pragma once
#include "kernels/depthwise/patch.cuh"
#include "kernels/device/compiler_fences.cuh"

constexpr int kRowsAhead = Config::sliding > 0 ? Config::sliding : 1;
static_assert(!Config::sliding || (kRank == 2 && Shape::stride_h == 1 && Shape::stride_w == 1));

/// The rows of a band of one image, of which kRowsAhead are on their way at a time.
template <int kColumns, int kRowStep, int kColumnStep, int kPitch>
class RowStream {
 public:
  /// `image` points at the thread's channels. The band has `rows` from (top, left) on, and may leave the image.
  __device__ RowStream(const Element* image, int height, int width, int top, int left, int rows)
      : corner_(image + (i64{top} * width + left) * kPitch),
        row_pitch_(i64{width} * kRowStep * kPitch),
        left_(left),
        width_(width),
        first_(top < 0 ? ceil_div(-top, kRowStep) : 0),
        end_(max(min(ceil_div(height - top, kRowStep), rows), 0)) {}

  __device__ int first_row() const { return first_; }
  __device__ int end_row() const { return end_; }
  __device__ bool has_row(int row) const { return row >= first_ && row < end_; }
  __device__ bool has_column(int j) const { return static_cast<u32>(left_ + j * kColumnStep) < width_; }

  __device__ void start(int row) {
#pragma unroll
    for (int slot = 0; slot < kRowsAhead; ++slot) fetch(slot, row + slot);
  }

  /// Gives the row that is in the slot, and sends for the slot's next. A row above the image is zero.
  __device__ void take(int slot, int row, Sums (&values)[kColumns]) {
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
#pragma unroll
      for (int v = 0; v < Config::vector; ++v) {
        values[j].at[v] = slots_[slot][j].widened(v);
        // Or the compiler widens after the next load, which then needs other registers, and copies that wait for it.
        if constexpr (sizeof(Element) == 2) fence_operand(values[j].at[v]);
      }
    }
    fetch(slot, row + kRowsAhead);
  }

 private:
  /// A missing column is never written, and so stays zero.
  __device__ void fetch(int slot, int row) {
    const Element* from = corner_ + row * row_pitch_;
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      if (has_row(row) && has_column(j))
        slots_[slot][j] = Elements::load_or_zero(from + i64{j} * kColumnStep * kPitch, true);
    }
  }

  const Element* corner_;
  i64 row_pitch_;
  int left_, width_, first_, end_;
  Elements slots_[kRowsAhead][kColumns] = {};
};

/// One thread's band, and the inputs under it.
struct Band {
  int rows;  ///< of outputs
  i64 first_pixel;
  RowStream<Columns::kInputs, Rows::kSpacing, Columns::kSpacing, Shape::x_pitch> inputs;

  __device__ Band(const Element* x, const Sizes& sizes, const ThreadTile& tile)
      : rows(tile.is_used ? min(ceil_div(int{sizes.p} - tile.p, int{Layout::gap_p}), Config::tile_p) : 0),
        first_pixel((i64{tile.plane} * sizes.p + tile.p) * sizes.q + tile.q),
        inputs(x + i64{tile.image} * sizes.h * sizes.w * Shape::x_pitch, sizes.h, sizes.w, Rows::first_input(tile.p),
               Columns::first_input(tile.q), input_rows()) {}

  __device__ int input_rows() const { return rows > 0 ? rows + Shape::r - 1 : 0; }

  /// Calls visit(slot, row) for each row of inputs from `first` to the end of the band or the image.
  template <class Visit>
  __device__ void for_rows(int first, Visit visit) const {
#pragma unroll 1
    for (; first < inputs.end_row(); first += kRowsAhead) {
#pragma unroll
      for (int slot = 0; slot < kRowsAhead; ++slot) {
        if (first + slot == inputs.end_row()) return;
        visit(slot, first + slot);
      }
    }
  }
};

constexpr bool kBandsAreWhole = Fixed::q != 0 && Fixed::q % (Config::tile_q * Layout::gap_q) == 0;

/// The forward pass and the data gradient. Calls store(its first pixel, sums, whether a column exists) for each row of
/// outputs. `share_filters` gives the thread its filters while the first inputs are on their way.
template <class ShareFilters, class Store>
__device__ void slide_outputs(const Element* x, const Sizes& sizes, const ThreadTile& tile, ShareFilters share_filters,
                              Store store) {
  Band band(x, sizes, tile);
  const int first = min(band.inputs.first_row(), Shape::r - 1);
  band.inputs.start(first);
  Sums weights[Shape::r][Shape::s];
  share_filters(weights);
  // By how many rows they lie above the input's row.
  Sums sums[Shape::r][Config::tile_q] = {};
  const auto move_down = [&](int above) {
#pragma unroll
    for (int j = 0; j < Config::tile_q; ++j) sums[above][j] = above == 0 ? Sums{} : sums[above - 1][j];
  };
  const auto store_highest = [&](int row) {
    if (row < Shape::r - 1) return;
    store(band.first_pixel + i64{row - (Shape::r - 1)} * Layout::gap_p * sizes.q, sums[Shape::r - 1],
          [&](int j) { return kBandsAreWhole || tile.q + j * Layout::gap_q < sizes.q; });
  };
  band.for_rows(first, [&](int slot, int row) {
    Sums inputs[Columns::kInputs];
    band.inputs.take(slot, row, inputs);
#pragma unroll
    for (int above = Shape::r - 1; above >= 0; --above) {
      move_down(above);  // which costs nothing, since a sum's first product can write to another register
      for_products_of_filter_row([&](int s, int j, int column) {
#pragma unroll
        for (int v = 0; v < Config::vector; ++v)
          sums[above][j].at[v] += inputs[column].at[v] * weights[Rows::tap(0, above)][s].at[v];
      });
    }
    store_highest(row);
  });
#pragma unroll 1
  for (int row = max(first, band.inputs.end_row()); row < band.input_rows(); ++row) {
#pragma unroll
    for (int above = Shape::r - 1; above >= 0; --above) move_down(above);
    store_highest(row);
  }
}

/// The weight gradient: adds one band's products to `sums`. Both tensors point at the thread's channels.
__device__ inline void slide_filters(const Element* x, const Element* y, const Sizes& sizes, const ThreadTile& tile,
                                     Sums (&sums)[Shape::r][Shape::s]) {
  Band band(x, sizes, tile);
  RowStream<Config::tile_q, Layout::gap_p, Layout::gap_q, Shape::y_pitch> stream(
      y + i64{tile.plane} * sizes.p * sizes.q * Shape::y_pitch, sizes.p, sizes.q, tile.p, tile.q, band.rows);
  band.inputs.start(0);
  stream.start(0);
  Sums outputs[Shape::r][Config::tile_q] = {};
  band.for_rows(0, [&](int slot, int row) {
#pragma unroll
    for (int r = Shape::r - 1; r > 0; --r) {
#pragma unroll
      for (int j = 0; j < Config::tile_q; ++j) outputs[r][j] = outputs[r - 1][j];
    }
    stream.take(slot, row, outputs[0]);
    Sums inputs[Columns::kInputs];
    band.inputs.take(slot, row, inputs);
#pragma unroll
    for (int r = 0; r < Shape::r; ++r) {
      if (!stream.has_row(row - r)) continue;
      for_products_of_filter_row([&](int s, int j, int column) {
        // The zero of a missing output would not clear a NaN in the input.
        if (!kBandsAreWhole && !stream.has_column(j)) return;
#pragma unroll
        for (int v = 0; v < Config::vector; ++v) sums[r][s].at[v] += inputs[column].at[v] * outputs[r][j].at[v];
      });
    }
  });
}
