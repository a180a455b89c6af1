// How the pointwise steps divide an image tensor: a thread takes one piece of up to 16 bytes, within one pixel or
// within one channel. Sizes come at run time, and with channels first, so does the width of a piece.
#pragma once
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/sizes.cuh"

template <int kWidth>
struct Piece {
  static constexpr int kCount = kWidth;
  static constexpr int kChannels = Layout::channels_last ? kWidth : 1;

  Index image;
  Index position;
  int channel;

  /// `first` counts the elements of a packed tensor.
  __device__ Piece(const Sizes& sizes, Index first) {
    const Index outer = Layout::channels_last ? first / Layout::channels : sizes.positions.quotient(first);
    image = Layout::channels_last ? sizes.positions.quotient(outer) : outer / Layout::channels;
    position = sizes.positions.remainder(Layout::channels_last ? outer : first);
    channel = (Layout::channels_last ? first : outer) % Layout::channels;
  }

  /// In a tensor whose images have that many positions, and whose strides count `pitch` channels.
  __device__ Index offset(Index positions, int pitch) const {
    if (Layout::channels_last) return (image * positions + position) * pitch + channel;
    return (image * pitch + channel) * positions + position;
  }
};

/// Calls visit(piece), once the kernel before has ended, if this thread has one.
template <int kWidth = Layout::widest, class Visit>
__device__ void with_own_piece(const Sizes& sizes, int width, Visit visit) {
  if constexpr (!Layout::channels_last && kWidth > 1) {
    if (width < kWidth) return with_own_piece<kWidth / 2>(sizes, width, visit);
  }
  const Index first = (Index(blockIdx.x) * Layout::threads + threadIdx.x) * kWidth;
  wait_for_predecessor();
  release_successor();
  if (first < sizes.pixels * Layout::channels) visit(Piece<kWidth>(sizes, first));
}
