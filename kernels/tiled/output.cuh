// From a warp's sums to the output.
#pragma once

#include "kernels/tiled/product.cuh"

/// Neighbouring pixels that a lane writes at once.
constexpr int kWrittenPixels = smaller(kRowRun, widest_piece<Element>(Fixed::positions));

struct WarpOutput {
  Element* y;
  const Sizes& sizes;
  StepTensors steps;
  Index first_pixel;
  Index pixels;
  int group;
  int first_channel;

  /// Calls visit(pair, row, block) for every kWrittenPixels-th row that this lane holds.
  template <class Visit>
  __device__ void for_own_pairs(Visit visit) const {
#pragma unroll
    for (int row = 0; row < 2 * kRowBlocks; row += kWrittenPixels) {
      const Index pixel = first_pixel + own_row(row);
      if (pixel >= pixels) break;
#pragma unroll
      for (int block = 0; block < kColumnBlocks; ++block) {
        const int channel = group * Shape::group_k + first_channel + block * 8 + threadIdx.x % 4 * 2;
        visit(OutputPair<>{place_of(sizes, pixel), true, channel, (group + 1) * Shape::group_k}, row, block);
      }
    }
  }
};

__device__ inline void write_sums(Sums& sums, const WarpOutput& output) {
  const auto pair_in = [&](int row, int block) { return &sums[row / 2][block][row % 2 * 2]; };
  if constexpr (kHasEpilogue) {
    output.for_own_pairs([&](OutputPair<> pair, int row, int block) {
#pragma unroll
      for (int i = 0; i < kWrittenPixels; ++i, ++pair.pixel.y, ++pair.pixel.residual)
        pair.finish(pair_in(row + i, block), output.steps);
    });
  }
  output.for_own_pairs([&](const OutputPair<>& pair, int row, int block) {
    if constexpr (kWrittenPixels == 1) {
      pair.store(output.y, pair_in(row, block));
    } else {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        Vector<Sum, kWrittenPixels> run;
#pragma unroll
        for (int i = 0; i < kWrittenPixels; ++i) run.at[i] = pair_in(row + i, block)[half];
        if (pair.has(half))
          Packed<Element, kWrittenPixels>::store(output.y + pair.offset() + half * pair.pixel.channel_step, run);
      }
    }
  });
}
