// A warp's share of one bundle's product. Its rows are the taps and channels, its columns the filters, and it sums over
// the pixels. Both operands lie pixel by pixel, so both are read transposed.
#pragma once

#include "kernels/narrow/boxes.cuh"

constexpr int kPerWord = 4 / kElementBytes;
/// The pixels of half a step are neighbours in one row of the tile.
constexpr u32 kHalfPixels = 4 * kPerWord;
constexpr u32 kSteps = Config::tile_p * Config::tile_q / (2 * kHalfPixels);
constexpr int kRows = Shape::t * Shape::r * Shape::s * kBundleChannels;
constexpr int kRowFragments = ceil_div(kRows, 16 * Config::warps_m);
constexpr int kColumnBlocks = ceil_div(Config::tile_k, 8);
constexpr bool kTilesAreWhole = Fixed::p != 0 && Fixed::p % Config::tile_p == 0 && Fixed::q % Config::tile_q == 0;
static_assert(Config::tile_q % 8 == 0 && kSteps * 2 * kHalfPixels == Config::tile_p * Config::tile_q);
static_assert(kSteps % Config::warps_p == 0);

using Accumulators = float[kRowFragments][kColumnBlocks][4];

/// Reads an operand eight rows or columns at a time: a block. Lane 4g+t gets a word of member g, from word t of a half
/// step. Where a block is 16 aligned bytes of a pixel, ldmatrix does that. Elsewhere each lane gathers its own.
///
/// Two blocks give four words, in the order that `mma` takes them: for the columns, both halves of the first block
/// come first, and for the rows, both blocks of the first half.
template <int kBlocks, bool kUsesLdmatrix, int kPixelStepBytes, bool kIsColumns>
class OperandLoader {
 public:
  /// place(i) is where member i lies, from a pixel's start. Members from `count` on repeat others.
  template <class Place>
  __device__ OperandLoader(int first, int count, Place place) {
    const int lane = threadIdx.x % kWarpSize;
#pragma unroll
    for (int i = 0; i < kPlaces; ++i) {
      places_[i] = kUsesLdmatrix
                       ? place(min(first + 16 * i + 8 * block_of(lane / 8), count - 8)) + lane % 8 * kPixelStepBytes
                       : place(min(first + 8 * i + lane / 4, count - 1)) + lane % 4 * kPerWord * kPixelStepBytes;
    }
  }

  /// From block `first` on, which is even. half_at(i) is where that half step's first pixel starts.
  template <int kWords, class HalfAt>
  __device__ void read(u32 (&words)[kWords], int first, HalfAt half_at) const {
    if constexpr (kUsesLdmatrix) {
      ldmatrix_transposed(words,
                          shared_address(shared_memory) + half_at(half_of(threadIdx.x / 8 % 4)) + places_[first / 2]);
    } else {
#pragma unroll
      for (int i = 0; i < kWords; ++i) {
        const char* own = shared_memory + (half_at(half_of(i)) + places_[first + block_of(i)]);
        if constexpr (kPerWord == 2) {
          words[i] = *reinterpret_cast<const u16*>(own) | u32{*reinterpret_cast<const u16*>(own + kPixelStepBytes)}
                                                              << 16;
        } else {
          words[i] = as_operand<Element>(*reinterpret_cast<const u32*>(own));
        }
      }
    }
  }

 private:
  static constexpr int kPlaces = kUsesLdmatrix ? ceil_div(kBlocks, 2) : kBlocks;

  static __device__ int block_of(int word) { return kIsColumns ? word / 2 : word % 2; }
  static __device__ int half_of(int word) { return kIsColumns ? word % 2 : word / 2; }

  int places_[kPlaces];
};

class WarpProduct {
 public:
  __device__ WarpProduct(int bundle, int first_row)
      : inputs_(first_row, kRows,
                [&](u32 row) {
                  const int tap = row / kBundleChannels;
                  const int box_row =
                      tap / Shape::s / Shape::r * InputBox::kRows + tap / Shape::s % Shape::r * Shape::dilation_h;
                  return box_row * InputBox::kRowBytes + tap % Shape::s * Shape::dilation_w * Layout::x_pixel_bytes +
                         (Layout::lead + bundle * kBundleChannels + row % kBundleChannels) * kElementBytes;
                }),
        outputs_(0, Config::tile_k,
                 [&](int column) { return kOutputBoxAt + (bundle * Config::tile_k + column) * kElementBytes; }) {}

  __device__ void add_step(Accumulators& accumulators, int stage, const Sizes& sizes, const Tile& tile,
                           u32 step) const {
    const auto pixel = [&](int half) -> u32 { return (2 * step + half) * kHalfPixels; };
    // Where a row holds whole steps, the second half is at a constant distance from the first.
    constexpr bool kIsInOneRow = Config::tile_q % (2 * kHalfPixels) == 0;
    const auto row = [&](int half) -> int { return pixel(kIsInOneRow ? 0 : half) / Config::tile_q; };
    const auto column = [&](int half) -> int {
      return kIsInOneRow ? pixel(0) % Config::tile_q + half * kHalfPixels : pixel(half) % Config::tile_q;
    };
    const auto input_at = [&](int half) {
      return stage + row(half) * Shape::stride_h * InputBox::kRowBytes + column(half) * kInputStepBytes;
    };
    const auto output_at = [&](int half) -> int { return stage + pixel(half) * OutputBox::kCellBytes; };
    // The zero of a missing output would not clear a NaN in the input.
    const auto mask = [&](int half) -> u32 {
      const int left =
          tile.p + row(half) < sizes.p ? sizes.q - tile.q - column(half) - int(threadIdx.x % 4) * kPerWord : 0;
      return kTilesAreWhole || left >= kPerWord ? ~0u : left > 0 ? 0xffff : 0;
    };
    const u32 masks[2] = {mask(0), mask(1)};

    u32 columns[kColumnBlocks][2];
#pragma unroll
    for (int j = 0; j + 1 < kColumnBlocks; j += 2) {
      u32 words[4];
      outputs_.read(words, j, output_at);
#pragma unroll
      for (int i = 0; i < 4; ++i) columns[j + i / 2][i % 2] = words[i];
    }
    if constexpr (kColumnBlocks % 2 != 0) outputs_.read(columns[kColumnBlocks - 1], kColumnBlocks - 1, output_at);
#pragma unroll
    for (int i = 0; i < kRowFragments; ++i) {
      u32 rows[4];
      inputs_.read(rows, 2 * i, input_at);
#pragma unroll
      for (int word = 0; word < 4; ++word) rows[word] &= masks[word / 2];
#pragma unroll
      for (int j = 0; j < kColumnBlocks; ++j) mma(Element{}, accumulators[i][j], rows, columns[j]);
    }
  }

 private:
  static constexpr int kInputStepBytes = Shape::stride_w * Layout::x_pixel_bytes;

  OperandLoader<2 * kRowFragments, kPerWord == 2 && kBundleChannels % 8 == 0, kInputStepBytes, false> inputs_;
  OperandLoader<kColumnBlocks, kPerWord == 2 && Config::tile_k % 8 == 0, OutputBox::kCellBytes, true> outputs_;
};
