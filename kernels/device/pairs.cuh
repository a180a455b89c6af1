// Two neighbouring channels of one output pixel, which is how a lane holds the tensor cores' sums.
#pragma once
#include "kernels/device/epilogue.cuh"
#include "kernels/device/sizes.cuh"

/// Where a pixel's first channel lies. The output and the residual may be slices of tensors of different widths.
struct PixelPlace {
  Index y;
  Index residual;
  Index channel_step;
};

/// For channels first.
__device__ inline PixelPlace place_in_image(const Sizes& sizes, Index image, Index position) {
  const Index start = image * sizes.positions;
  return {start * Shape::y_pitch + position, start * Shape::residual_pitch + position, sizes.positions};
}

__device__ inline PixelPlace place_of(const Sizes& sizes, Index pixel) {
  if (Shape::channels_last) return {pixel * Shape::y_pitch, pixel * Shape::residual_pitch, 1};
  return place_in_image(sizes, sizes.positions.quotient(pixel), sizes.positions.remainder(pixel));
}

/// With kWhole, every pair starts at an even channel, and has both of its channels or neither.
template <bool kWhole = Shape::group_k % 2 == 0>
struct OutputPair {
  static constexpr bool kIsPacked = kWhole && Shape::channels_last;

  PixelPlace pixel;
  bool has_pixel;
  int channel;
  int channel_end;

  __device__ Index offset() const { return pixel.y + channel * pixel.channel_step; }
  __device__ Index residual_offset() const { return pixel.residual + channel * pixel.channel_step; }
  __device__ bool has(int i) const { return channel + (kWhole ? 0 : i) < channel_end; }

  /// The first half of the epilogue.
  __device__ void scale_and_shift(Sum* pair, const StepTensors& steps) const {
    if constexpr (kWhole) {
      ::scale_and_shift<2>(pair, steps, channel, has(0));
    } else {
      ::scale_and_shift<1>(pair, steps, channel, has(0));
      ::scale_and_shift<1>(pair + 1, steps, channel + 1, has(1));
    }
  }

  /// The whole of it. Finish all pairs before storing any: the compiler may not move a load above a store.
  __device__ void finish(Sum* pair, const StepTensors& steps) const {
    scale_and_shift(pair, steps);
    if constexpr (kIsPacked) {
      activate_with<2>(pair, steps, load_residual<2>(steps, residual_offset(), has_pixel && has(0)));
    } else {
      activate_with<1>(pair, steps, load_residual<1>(steps, residual_offset(), has_pixel && has(0)));
      activate_with<1>(pair + 1, steps,
                       load_residual<1>(steps, residual_offset() + pixel.channel_step, has_pixel && has(1)));
    }
  }

  __device__ void store(Result* y, const Sum* pair) const {
    if (!has_pixel || !has(0)) return;
    if constexpr (kIsPacked) {
      Packed<Result, 2>::store(y + offset(), {pair[0], pair[1]});
    } else {
      y[offset()] = narrow<Result>(pair[0]);
      if (has(1)) y[offset() + pixel.channel_step] = narrow<Result>(pair[1]);
    }
  }
};
