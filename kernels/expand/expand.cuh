// 1x1 layers with few input channels, channels first, on the FMA units.
//
// Such a layer writes far more than it reads. A warp holds all channels of 32 * width neighbouring pixels in registers,
// and writes them for tile_k filters at a time.
//
// Where a plane's size is odd, the output's planes start anywhere within a sector of the L2. But planes that are
// `classes` apart start alike, to that many elements. So a warp takes every classes-th filter, and moves its pixels
// back to where its stores are aligned. The other warps on those pixels find the input in the L1.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/epilogue.cuh"
#include "kernels/device/sizes.cuh"

constexpr int kWarpPixels = kWarpSize * Config::width;
constexpr int kFilterPiece = widest_piece<Element>(Shape::c);
static_assert(kWarpSize % Config::classes == 0);

using Inputs = Sum[Shape::c][Config::width];

__device__ inline void multiply(Sum (&sums)[Config::width], const Inputs& inputs, const Element* filter) {
#pragma unroll
  for (int first = 0; first < Shape::c; first += kFilterPiece) {
    const auto weights = Packed<Element, kFilterPiece>::load_or_zero(filter + first, true);
#pragma unroll
    for (int c = 0; c < kFilterPiece; ++c) {
#pragma unroll
      for (int i = 0; i < Config::width; ++i) sums[i] += inputs[first + c][i] * weights.widened(c);
    }
  }
}

extern "C" __global__ void __launch_bounds__(Config::warps* kWarpSize, Layout::blocks)
    convolve(const Element* x, const Element* w, Element* y, const __grid_constant__ Sizes sizes, StepTensors steps) {
  const u32 warp = blockIdx.x * Config::warps + threadIdx.x / kWarpSize;
  const int own_class = warp % Config::classes;
  const i64 image = sizes.image_tiles.quotient(warp / Config::classes);
  const i64 positions = Index{sizes.positions};
  const auto plane = [&](int pitch, int channel) { return (image * pitch + channel) * positions; };
  const int lead = reinterpret_cast<u64>(y + plane(Shape::y_pitch, own_class)) / sizeof(Element) % Config::classes;
  const int first = sizes.image_tiles.remainder(warp / Config::classes) * kWarpPixels + threadIdx.x % kWarpSize - lead;
  const auto has = [&](int i) { return static_cast<u32>(first + i * kWarpSize) < static_cast<u32>(positions); };
  wait_for_predecessor();
  release_successor();
  if (image * positions >= sizes.pixels || own_class >= Shape::k) return;

  Inputs inputs;
  x += plane(Shape::x_pitch, 0) + first;
#pragma unroll
  for (int c = 0; c < Shape::c; ++c) {
#pragma unroll
    for (int i = 0; i < Config::width; ++i)
      inputs[c][i] = Packed<Element, 1>::load_or_zero(x + c * positions + i * kWarpSize, has(i)).widened(0);
  }

  constexpr int kRound = Config::tile_k * Config::classes;
#pragma unroll 1
  for (int first_k = own_class; first_k < Shape::k; first_k += kRound) {
    const auto is_filter = [&](int j) { return Shape::k % kRound == 0 || first_k + j * Config::classes < Shape::k; };
    const auto offset = [&](int pitch, int j, int i) {
      return plane(pitch, first_k) + first + j * Config::classes * positions + i * kWarpSize;
    };
    Sum sums[Config::tile_k][Config::width] = {};
#pragma unroll
    for (int j = 0; j < Config::tile_k; ++j) {
      const int k = is_filter(j) ? first_k + j * Config::classes : first_k;
      multiply(sums[j], inputs, w + Index{k} * Shape::c);
      scale_and_shift<Config::width, 1>(sums[j], steps, k);
#pragma unroll
      for (int i = 0; i < Config::width; ++i)
        activate_with<1>(&sums[j][i], steps,
                         load_residual<1>(steps, offset(Shape::residual_pitch, j, i), is_filter(j) && has(i)));
    }
#pragma unroll
    for (int j = 0; j < Config::tile_k; ++j) {
#pragma unroll
      for (int i = 0; i < Config::width; ++i) {
        if (is_filter(j) && has(i)) y[offset(Shape::y_pitch, j, i)] = narrow<Element>(sums[j][i]);
      }
    }
  }
}
