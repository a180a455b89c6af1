// The forms in which TMA reads the input, and the walk through the filter that tells it where.
#pragma once
#include "kernels/device/tma.cuh"
#include "kernels/hopper/scheduler.cuh"

/// A step's place among one phase's taps. Counting is quicker than dividing, and on small tiles the loader sets the
/// pace.
struct FilterWalk {
  const Phase& phase;
  u32 channel;
  u32 tap = 0;        ///< counting through the whole filter
  u32 offset[kRank];  ///< from a window's corner

  __device__ FilterWalk(const Phase& own, u32 step) : phase(own), channel(step % kChannelSteps * Config::tile_c) {
    u32 turns = step / kChannelSteps;
    if (!kHasPhases) tap = turns;
    for_axes([&](auto axis) {
      const u32 count = axis.kPhases == 1 ? axis.kTaps : phase.taps[axis.kIndex];
      const u32 turn = axis.kIndex == kRank - 1 ? turns : turns % count;
      turns /= count;
      offset[axis.kIndex] = first_offset(axis) + turn * axis.kOffsetStep;
      if (kHasPhases) tap += (phase.first_tap[axis.kIndex] + turn * axis.kTapStep) * axis.kTapPitch;
    });
  }

  __device__ void advance() {
    channel += Config::tile_c;
    if (kSteps == kChannelSteps || channel < Shape::group_c) return;
    channel = 0;
    if (!kHasPhases) ++tap;
    advance_along(Axis<0>{});
  }

 private:
  template <class Along>
  __device__ u32 first_offset(Along axis) const {
    return phase.first_offset[axis.kIndex] - axis.kLeastOffset;
  }

  template <class Along>
  __device__ void advance_along(Along axis) {
    constexpr int kAxis = Along::kIndex;
    offset[kAxis] += axis.kOffsetStep;
    if (kHasPhases) tap += axis.kTapStep * axis.kTapPitch;
    if constexpr (kAxis + 1 < kRank) {
      const u32 end = first_offset(axis) + phase.taps[kAxis] * axis.kOffsetStep;
      if (Shape::data_gradient ? offset[kAxis] != end : offset[kAxis] < end) return;
      offset[kAxis] = first_offset(axis);
      if (kHasPhases) tap -= phase.taps[kAxis] * axis.kTapStep * axis.kTapPitch;
      advance_along(Axis<kAxis + 1>{});
    }
  }
};

/// Made from the first pixel of a box and the count of all. `load` starts the copy of some channels under one tap.
template <InputForm kForm>
struct InputLoader;

template <>
struct InputLoader<InputForm::rows> {
  u32 pixel;

  __device__ InputLoader(const Sizes& /*sizes*/, u32 first, u32 pixels) : pixel(min(first, pixels - 1)) {}

  __device__ void load(u32 target, const TensorMap& x, u32 barrier, int channel, const FilterWalk& /*walk*/) const {
    tma_load<kShareInput>(target, x, barrier, channel, pixel);
  }
};

template <>
struct InputLoader<InputForm::im2col> {
  Coordinates corner;

  __device__ InputLoader(const Sizes& sizes, u32 first, u32 pixels)
      : corner(coordinates_of(sizes, min(first, pixels - 1))) {
    for_axes(
        [&](auto axis) { corner.at[axis.kIndex] = corner.at[axis.kIndex] * axis.kInputStride + axis.kLeastOffset; });
  }

  __device__ void load(u32 target, const TensorMap& x, u32 barrier, int channel, const FilterWalk& walk) const {
    tma_load_im2col<kShareInput>(target, x, barrier, channel, corner.at, static_cast<int>(corner.image), walk.offset);
  }
};

template <>
struct InputLoader<InputForm::planes> {
  u32 first;

  __device__ InputLoader(const Sizes& /*sizes*/, u32 first_pixel, u32 /*pixels*/) : first(first_pixel) {}

  __device__ void load(u32 target, const TensorMap& x, u32 barrier, int channel, const FilterWalk& /*walk*/) const {
#pragma unroll
    for (u32 row = 0; row < Config::tile_m / (kShareInput ? 2 : 1); row += kRunPixels) {
      const u32 pixel = first + row;
      tma_load<kShareInput>(target + row * kRowBytes, x, barrier, pixel % kPlanePixels, channel, pixel / kPlanePixels);
    }
  }
};
