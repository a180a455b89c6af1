// The spatial axes, for kernels that take any pass and rank. They are numbered from the fastest: width, height, depth.
#pragma once
#include "kernels/device/sizes.cuh"
#include "kernels/device/taps.hpp"

constexpr int kRank = Shape::rank;
constexpr int kFilterTaps = Shape::t * Shape::r * Shape::s;
constexpr bool kHasPhases = Shape::data_gradient && (Shape::stride_d > 1 || Shape::stride_h > 1 || Shape::stride_w > 1);

template <int kAxis>
__device__ constexpr convtune::TapWalk tap_walk() {
  if (kAxis == 0) return {Shape::s, Shape::pad_w, Shape::stride_w, Shape::dilation_w, Shape::data_gradient};
  if (kAxis == 1) return {Shape::r, Shape::pad_h, Shape::stride_h, Shape::dilation_h, Shape::data_gradient};
  return {Shape::t, Shape::pad_d, Shape::stride_d, Shape::dilation_d, Shape::data_gradient};
}

/// One axis's constants.
template <int kAxis>
struct Axis {
  static constexpr int kIndex = kAxis;
  static constexpr int kTaps = tap_walk<kAxis>().taps;
  static constexpr int kPhases = tap_walk<kAxis>().phases();
  static constexpr int kInputStride = tap_walk<kAxis>().input_stride();
  static constexpr int kTapStep = tap_walk<kAxis>().tap_step();
  static constexpr int kOffsetStep = tap_walk<kAxis>().offset_step();
  static constexpr int kMostTaps = tap_walk<kAxis>().most_taps();
  static constexpr int kLeastOffset = tap_walk<kAxis>().least_offset();
  /// Between neighbouring taps, counting through the whole filter.
  static constexpr int kTapPitch = kAxis == 0 ? 1 : kAxis == 1 ? Shape::s : Shape::r * Shape::s;

  static __device__ int input_size(const Sizes& sizes) {
    return kAxis == 0 ? int{sizes.w} : kAxis == 1 ? int{sizes.h} : int{sizes.d};
  }
};

/// Calls visit(Axis<i>{}) for each, the fastest first.
template <class Visit>
__device__ void for_axes(Visit visit) {
  visit(Axis<0>{});
  visit(Axis<1>{});
  if constexpr (kRank == 3) visit(Axis<2>{});
}

struct Coordinates {
  Index image;
  int at[kRank];
};

/// Of one of the `pixels` of `Sizes`.
template <class Count>
__device__ Coordinates coordinates_of(const Sizes& sizes, Count pixel) {
  const Count row = sizes.q.quotient(pixel);
  const Count plane = sizes.p.quotient(row);
  Coordinates made{static_cast<Index>(plane),
                   {static_cast<int>(sizes.q.remainder(pixel)), static_cast<int>(sizes.p.remainder(row))}};
  if constexpr (kRank == 3) {
    made.image = sizes.o.quotient(plane);
    made.at[kRank - 1] = sizes.o.remainder(plane);
  }
  return made;
}

/// The outputs of a data gradient that have one remainder along each axis, and the taps that reach them. Every other
/// problem has a single phase, with all the taps.
struct Phase {
  int at[kRank];
  int first_tap[kRank];
  int taps[kRank];
  int first_offset[kRank];  ///< in the input

  /// count(axis) is how many phases are counted along that axis.
  template <class Count>
  __device__ Phase(Index index, Count count) {
    for_axes([&](auto axis) {
      constexpr int kAxis = axis.kIndex;
      at[kAxis] = axis.kPhases == 1 ? 0 : index % count(axis);
      if (axis.kPhases > 1) index /= count(axis);
      first_tap[kAxis] = tap_walk<kAxis>().first_tap(at[kAxis]);
      taps[kAxis] = (axis.kTaps - first_tap[kAxis] + axis.kTapStep - 1) / axis.kTapStep;
      first_offset[kAxis] = tap_walk<kAxis>().offset(first_tap[kAxis]);
    });
  }

  __device__ explicit Phase(Index index = 0) : Phase(index, [](auto axis) { return axis.kPhases; }) {}

  __device__ int all_taps() const { return taps[0] * taps[1] * (kRank == 3 ? taps[kRank - 1] : 1); }
};
