// From a warp's sums to the output.
#pragma once

#include "kernels/device/phase_places.cuh"
#include "kernels/tiled/operands.cuh"
#include "kernels/tiled/product.cuh"

/// Neighbouring pixels that a lane writes at once.
constexpr int kWrittenPixels =
    kHasPhases || Shape::weight_gradient ? 1 : smaller(kRowRun, widest_piece<Element>(Fixed::positions));

struct WarpOutput {
  Result* y;
  const Sizes& sizes;
  StepTensors steps;
  const Tile& tile;
  Index first_row;
  Index rows;
  int first_channel;

  /// Calls visit(pair, row, block) for every kWrittenPixels-th row that this lane holds.
  template <class Visit>
  __device__ void for_own_pairs(Visit visit) const {
#pragma unroll
    for (int row = 0; row < 2 * kRowBlocks; row += kWrittenPixels) {
      const Index pixel = first_row + own_row(row);
      if (pixel >= rows) break;
      const PhasePixel own = Shape::weight_gradient ? PhasePixel{{pixel, 0, Shape::depth}, true}
                             : kHasPhases           ? place_in_phase(sizes, pixel, tile.phase.at)
                                                    : PhasePixel{place_of(sizes, pixel), true};
#pragma unroll
      for (int block = 0; block < kColumnBlocks; ++block) {
        const int channel = tile.group * Shape::group_k + first_channel + block * 8 + threadIdx.x % 4 * 2;
        visit(OutputPair<>{own.place, own.exists, channel, (tile.group + 1) * Shape::group_k}, row, block);
      }
    }
  }
};

/// A row is one element of each filter. With several parts, the sums go unrounded to the workspace.
__device__ inline void write_weight_gradient(const Sums& sums, const WarpOutput& output) {
  Sum* part = reinterpret_cast<Sum*>(output.y) + i64{output.tile.part} * Shape::k * Shape::depth;
  output.for_own_pairs([&](const OutputPair<>& pair, int row, int block) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const Index offset = pair.offset() + half * Shape::depth;
      const Sum sum = sums[row / 2][block][row % 2 * 2 + half];
      if (pair.has(half) && Config::parts > 1) part[offset] = sum;
      if (pair.has(half) && Config::parts == 1) output.y[offset] = narrow<Result>(sum);
    }
  });
}

__device__ inline void write_sums(Sums& sums, const WarpOutput& output) {
  if constexpr (Shape::weight_gradient) return write_weight_gradient(sums, output);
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
          Packed<Result, kWrittenPixels>::store(output.y + pair.offset() + half * pair.pixel.channel_step, run);
      }
    }
  });
}
