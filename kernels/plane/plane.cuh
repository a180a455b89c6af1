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
template <int kHeight, int kWidth, int kRows, int kPitch>
__device__ void load_plane(Sum (&to)[kRows][kPitch], const Element* plane, int top, int left) {
#pragma unroll 8
  for (u32 i = threadIdx.x; i < kRows * kPitch; i += kThreads) {
    const u32 row = top + i / kPitch;
    const u32 column = left + i % kPitch;
    to[i / kPitch][i % kPitch] = row < kHeight && column < kWidth ? widen(plane[Index(row) * kWidth + column]) : 0;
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
    convolve(const Element* x, const Element* w, Element* y, i64 /*pixels*/, Addends addends) {
  constexpr int kWholeSpans = Shape::s / kSpan * kSpan;
  auto& planes = *reinterpret_cast<Planes*>(shared_memory);
  const Tile tile = OutputTiles::at(blockIdx.x / Shape::k);
  const int channel = blockIdx.x % Shape::k;
  const int row = threadIdx.x % Config::tile_p;
  const int column = threadIdx.x / Config::tile_p * Config::width;
  x += (Index{tile.image} * Shape::c + channel / Shape::group_k * Shape::group_c) * Shape::h * Shape::w;
  w += Index{channel} * Shape::depth;

  wait_for_predecessor();
  release_successor();
  Sum sums[Config::width] = {};
#pragma unroll 1
  for (int c = 0; c < Shape::group_c; ++c, x += Index{Shape::h} * Shape::w, w += Shape::r * Shape::s) {
#pragma unroll 1
    for (int first = 0; first < Shape::r; first += Config::chunk) {
      __syncthreads();
      load_plane<Shape::h, Shape::w>(planes.inputs, x, tile.p - Shape::pad_h + first, tile.q - Shape::pad_w);
      load_plane<Shape::r, Shape::s>(planes.filter, w, first, 0);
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

  if (tile.p + row >= Shape::p) return;
  const Index offset =
      ((Index{tile.image} * Shape::k + channel) * Shape::p + tile.p + row) * Shape::q + tile.q + column;
  constexpr int kRun = smaller(widest_piece<Element>(Shape::q), widest_piece<Element>(Config::width));
#pragma unroll
  for (int first = 0; first < Config::width; first += kRun) {
    if (tile.q + column + first >= Shape::q) break;
    Vector<Sum, kRun> run;
#pragma unroll
    for (int i = 0; i < kRun; ++i) run.at[i] = sums[first + i];
    finish_within_channel<kRun>(run.at, addends, channel, offset + first);
    Packed<Element, kRun>::store(y + offset + first, run);
  }
}
