// Large filters on few channels: stride 1, channels first, on the FMA units.
//
// A block computes tile_p by tile_q outputs of one plane. It holds `chunk` rows of a filter in shared memory, with the
// input under them, and a thread slides `width` neighbouring outputs along each. Neighbouring threads take neighbouring
// rows, whose pitch keeps their reads in different banks.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/epilogue.cuh"
#include "kernels/device/output_tiles.cuh"

constexpr int kThreads = Config::tile_p * Config::tile_q / Config::width;
constexpr int kPiece = 16 / sizeof(Sum);
/// Taps that one unrolled step takes.
constexpr int kSpan = 16;

struct Planes {
  Sum inputs[Config::tile_p + Config::chunk - 1][Layout::input_pitch];
  Sum filter[Config::chunk][Layout::filter_pitch];
};

/// Fills `to` from (top, left) of a plane on, with zeros outside it.
template <int kRows, int kPitch>
__device__ void load_plane(Sum (&to)[kRows][kPitch], const Element* plane, int height, int width, int top, int left) {
#pragma unroll 8
  for (u32 i = threadIdx.x; i < kRows * kPitch; i += kThreads) {
    const u32 row = top + i / kPitch;
    const u32 column = left + i % kPitch;
    to[i / kPitch][i % kPitch] = row < height && column < width ? widen(plane[Index(row) * width + column]) : 0;
  }
}

template <int kTaps>
__device__ void slide(Sum (&sums)[Config::width], const Sum* inputs, const Sum* weights) {
  using Piece = Vector<Sum, kPiece>;
  Piece under[ceil_div(Config::width + kTaps - 1, kPiece)];
  Piece taps[ceil_div(kTaps, kPiece)];
#pragma unroll
  for (int i = 0; i < sizeof under / sizeof(Piece); ++i) under[i] = reinterpret_cast<const Piece*>(inputs)[i];
#pragma unroll
  for (int i = 0; i < sizeof taps / sizeof(Piece); ++i) taps[i] = reinterpret_cast<const Piece*>(weights)[i];
#pragma unroll
  for (int s = 0; s < kTaps; ++s) {
#pragma unroll
    for (int i = 0; i < Config::width; ++i)
      sums[i] += under[(s + i) / kPiece].at[(s + i) % kPiece] * taps[s / kPiece].at[s % kPiece];
  }
}

extern "C" __global__ void __launch_bounds__(kThreads)
    convolve(const Element* x, const Element* w, Element* y, const __grid_constant__ Sizes sizes, StepTensors steps) {
  constexpr int kWholeSpans = Shape::s / kSpan * kSpan;
  auto& planes = *reinterpret_cast<Planes*>(shared_memory);
  const Tile tile = tile_at(sizes, blockIdx.x / Shape::k);
  const int channel = blockIdx.x % Shape::k;
  const int row = threadIdx.x % Config::tile_p;
  const int column = threadIdx.x / Config::tile_p * Config::width;
  x += (Index{tile.image} * Shape::x_pitch + channel / Shape::group_k * Shape::group_c) * sizes.h * sizes.w;
  w += Index{channel} * Shape::depth;

  wait_for_predecessor();
  release_successor();
  Sum sums[Config::width] = {};
#pragma unroll 1
  for (int c = 0; c < Shape::group_c; ++c, x += Index{sizes.h} * sizes.w, w += Shape::r * Shape::s) {
#pragma unroll 1
    for (int first = 0; first < Shape::r; first += Config::chunk) {
      __syncthreads();
      load_plane(planes.inputs, x, sizes.h, sizes.w, tile.p - Shape::pad_h + first, tile.q - Shape::pad_w);
      load_plane(planes.filter, w, Shape::r, Shape::s, first, 0);
      __syncthreads();
#pragma unroll 1
      for (int r = 0; r < min(Config::chunk, Shape::r - first); ++r) {
        const Sum* inputs = &planes.inputs[row + r][column];
#pragma unroll 2
        for (int s = 0; s < kWholeSpans; s += kSpan) slide<kSpan>(sums, inputs + s, planes.filter[r] + s);
        if constexpr (kWholeSpans < Shape::s)
          slide<Shape::s - kWholeSpans>(sums, inputs + kWholeSpans, planes.filter[r] + kWholeSpans);
      }
    }
  }

  if (tile.p + row >= sizes.p) return;
  const auto offset = [&](int pitch) {
    return ((Index{tile.image} * pitch + channel) * sizes.p + tile.p + row) * sizes.q + tile.q + column;
  };
  with_widest_piece<Element, widest_piece<Element>(Config::width)>(sizes.q, [&](auto width) {
    constexpr int kRun = width.value;
#pragma unroll
    for (int first = 0; first < Config::width; first += kRun) {
      if (tile.q + column + first >= sizes.q) break;
      Vector<Sum, kRun> run;
#pragma unroll
      for (int i = 0; i < kRun; ++i) run.at[i] = sums[first + i];
      finish_within_channel<kRun>(run.at, steps, channel, offset(Shape::residual_pitch) + first);
      Packed<Element, kRun>::store(y + offset(Shape::y_pitch) + first, run);
    }
  });
}
