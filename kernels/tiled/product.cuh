// One warp's share of one step. Every type keeps its sums in mma.sync's layout, so one epilogue serves them all.
#pragma once

#include "kernels/device/ampere.cuh"
#include "kernels/device/pairs.cuh"
#include "kernels/tiled/stage.cuh"

constexpr int kWarpRows = Config::tile_m / Config::warps_m;
constexpr int kWarpColumns = Config::tile_n / Config::warps_n;
constexpr int kRowBlocks = kWarpRows / 16;
constexpr int kColumnBlocks = kWarpColumns / 8;

using Sums = Sum[kRowBlocks][kColumnBlocks][4];
using Accumulators = AccumulatorOf<Element>::Type[kRowBlocks][kColumnBlocks][4];

template <class T>
constexpr bool kOnTensorCores = sizeof(T) <= 2;
template <>
constexpr bool kOnTensorCores<Tf32> = true;

/// Where the input's rows lie side by side, FMA gives a lane neighbouring ones, so that one access serves this many.
constexpr int kRowRun = kOnTensorCores<Element> || kInputAlongDepth ? 1 : smaller(2 * kRowBlocks, 16 / sizeof(Element));

/// A lane's row `i`, of its warp's.
__device__ inline int own_row(int i) { return (i / kRowRun * 8 + threadIdx.x % kWarpSize / 4) * kRowRun + i % kRowRun; }

static_assert(sizeof(Element) > 1 || (kInputAlongDepth && kFilterAlongDepth), "ldmatrix transposes only 16 bits");

template <class T>
__device__ void load_input_fragment(u32 (&to)[4], StageOf<T>& stage, int row, int column) {
  const int lane = threadIdx.x % kWarpSize;
  if constexpr (sizeof(T) == 4) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      to[i] = round_to_tf32(stage.input(row + lane / 4 + i % 2 * 8, column + lane % 4 + i / 2 * 4));
    }
  } else if constexpr (kInputAlongDepth) {
    ldmatrix(to, shared_address(&stage.input(row + lane % 16, column + lane / 16 * int{16 / sizeof(T)})));
  } else {
    ldmatrix_transposed(to, shared_address(&stage.input(row + lane / 8 % 2 * 8, column + lane % 8 + lane / 16 * 8)));
  }
}

template <class T>
__device__ void load_filter_fragment(u32 (&to)[2], StageOf<T>& stage, int channel, int column) {
  const int lane = threadIdx.x % kWarpSize;
  if constexpr (sizeof(T) == 4) {
    to[0] = round_to_tf32(stage.filter(channel + lane / 4, column + lane % 4));
    to[1] = round_to_tf32(stage.filter(channel + lane / 4, column + lane % 4 + 4));
  } else if constexpr (kFilterAlongDepth) {
    ldmatrix(to, shared_address(&stage.filter(channel + lane % 8, column + lane / 8 % 2 * int{16 / sizeof(T)})));
  } else {
    ldmatrix_transposed(to, shared_address(&stage.filter(channel, column + lane % 16)));
  }
}

template <class T>
__device__ void multiply_on_tensor_cores(Accumulators& accumulators, StageOf<T>& stage, int first_row,
                                         int first_channel) {
#pragma unroll
  for (int column = 0; column < Config::tile_k; column += 32 / sizeof(T)) {
    u32 filters[kColumnBlocks][2];
#pragma unroll
    for (int j = 0; j < kColumnBlocks; ++j) load_filter_fragment(filters[j], stage, first_channel + j * 8, column);
#pragma unroll
    for (int i = 0; i < kRowBlocks; ++i) {
      u32 inputs[4];
      load_input_fragment(inputs, stage, first_row + i * 16, column);
#pragma unroll
      for (int j = 0; j < kColumnBlocks; ++j) mma(T{}, accumulators[i][j], inputs, filters[j]);
    }
  }
}

template <class T>
__device__ void multiply_with_fma(Accumulators& accumulators, StageOf<T>& stage, int first_row, int first_channel) {
  constexpr int kRun = 16 / sizeof(T);
  using Run = Vector<T, kRun>;
  const int lane = threadIdx.x % kWarpSize;
#pragma unroll 2
  for (int column = 0; column < Config::tile_k; column += kRun) {
    Run filters[2 * kColumnBlocks];
#pragma unroll
    for (int j = 0; j < 2 * kColumnBlocks; ++j) {
      const int channel = first_channel + j / 2 * 8 + lane % 4 * 2 + j % 2;
      if constexpr (kFilterAlongDepth) {
        filters[j] = reinterpret_cast<Run&>(stage.filter(channel, column));
      } else {
#pragma unroll
        for (int e = 0; e < kRun; ++e) filters[j].at[e] = stage.filter(channel, column + e);
      }
    }
#pragma unroll
    for (int first = 0; first < 2 * kRowBlocks; first += kRowRun) {
      const int row = first_row + own_row(first);
      Run inputs[kRowRun];
      if constexpr (kInputAlongDepth) {
        inputs[0] = reinterpret_cast<Run&>(stage.input(row, column));
      } else {
#pragma unroll
        for (int e = 0; e < kRun; ++e) {
          const auto pixels = reinterpret_cast<Vector<T, kRowRun>&>(stage.input(row, column + e));
#pragma unroll
          for (int i = 0; i < kRowRun; ++i) inputs[i].at[e] = pixels.at[i];
        }
      }
#pragma unroll
      for (int e = 0; e < kRun; ++e) {
#pragma unroll
        for (int i = first; i < first + kRowRun; ++i) {
#pragma unroll
          for (int j = 0; j < 2 * kColumnBlocks; ++j)
            accumulators[i / 2][j / 2][i % 2 * 2 + j % 2] += inputs[i - first].at[e] * filters[j].at[e];
        }
      }
    }
  }
}

/// Calls visit(a, b) for each of a lane's sums in both.
template <class A, class B, class Visit>
__device__ void for_each_sum(A& a, B& b, Visit visit) {
#pragma unroll
  for (int i = 0; i < kRowBlocks * kColumnBlocks * 4; ++i)
    visit(a[i / 4 / kColumnBlocks][i / 4 % kColumnBlocks][i % 4],
          b[i / 4 / kColumnBlocks][i / 4 % kColumnBlocks][i % 4]);
}

template <class T>
__device__ void multiply(Accumulators& accumulators, StageOf<T>& stage, int first_row, int first_channel) {
  if constexpr (kOnTensorCores<T>) {
    multiply_on_tensor_cores(accumulators, stage, first_row, first_channel);
  } else {
    multiply_with_fma(accumulators, stage, first_row, first_channel);
  }
}
