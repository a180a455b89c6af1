// Where the pixels of one phase of a data gradient lie in the whole of it.
#pragma once
#include "kernels/device/axes.cuh"
#include "kernels/device/pairs.cuh"

struct PhasePixel {
  PixelPlace place;
  bool exists;  ///< all phases count as many pixels as the largest
};

__device__ inline PhasePixel place_in_phase(const Sizes& sizes, Index pixel, const int (&phase)[kRank]) {
  const Coordinates own = coordinates_of(sizes, pixel);
  Index position = 0;
  Index positions = 1;
  bool exists = true;
  for_axes([&](auto axis) {
    const int at = own.at[axis.kIndex] * axis.kPhases + phase[axis.kIndex];
    exists &= at < sizes.whole[axis.kIndex];
    position += (exists ? at : 0) * positions;
    positions *= sizes.whole[axis.kIndex];
  });
  if (Shape::channels_last) return {place_of(sizes, own.image * positions + position), exists};
  const Index start = own.image * positions;
  return {{start * Shape::y_pitch + position, start * Shape::residual_pitch + position, positions}, exists};
}
