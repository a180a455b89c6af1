// Partial statistics, as kernels hand them on. The host compiler and NVRTC both build this file.
#pragma once

namespace convtune {

/// Of some values of one channel.
template <class T>
struct alignas(16) MomentsOf {
  T count;
  T mean;
  T squares;  ///< of the distances from the mean, summed
};

/// [row][channel][part], where a row is the whole batch, or one image.
template <class Moments>
struct PartialsOf {
  Moments* all;
  unsigned parts;
};

}  // namespace convtune
