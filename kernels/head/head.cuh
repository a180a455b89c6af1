// A network's last layer: few output channels, stride 1, channels last, on mma.sync.
//
// Such a layer only reads. So each input pixel under a tile is read once, straight into fragments, and multiplied by
// all taps of all filters, as if by a 1x1 layer. Those partial sums go to shared memory, where each output then adds up
// the taps that belong to it.
#include "kernels/device/ampere.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/epilogue.cuh"
#include "kernels/device/output_tiles.cuh"

constexpr int kThreads = Config::warps * kWarpSize;
constexpr int kTaps = Shape::r * Shape::s;
constexpr int kColumns = Shape::k * kTaps;
constexpr int kColumnBlocks = ceil_div(kColumns, 8);
constexpr u32 kWindowColumns = Config::tile_q + (Shape::s - 1) * Shape::dilation_w;
constexpr u32 kWindowPixels = (Config::tile_p + (Shape::r - 1) * Shape::dilation_h) * kWindowColumns;
/// A piece is 16 bytes of a pixel's channels. A chunk is Config::loads pieces for each lane of four.
constexpr int kPieceChannels = 16 / sizeof(Element);
constexpr int kPieces = Shape::c / kPieceChannels;
constexpr int kChunks = ceil_div(kPieces, 4 * Config::loads);

using Words = Vector<u32, 4>;
using PartialSums = float[kColumns][Layout::sums_pitch];

/// This lane's part of one chunk of 16 pixels of the window.
struct Chunk {
  Words pieces[2][Config::loads];

  __device__ void load(const Element* x, const Sizes& sizes, const Tile& tile, u32 first_pixel, int chunk) {
    const u32 lane = threadIdx.x % kWarpSize;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const u32 pixel = first_pixel + half * 8 + lane / 4;
      const int h = tile.p - Shape::pad_h + pixel / kWindowColumns;
      const int w = tile.q - Shape::pad_w + pixel % kWindowColumns;
      const bool is_inside = pixel < kWindowPixels && static_cast<u32>(h) < sizes.h && static_cast<u32>(w) < sizes.w;
      const auto* source = reinterpret_cast<const Words*>(x) +
                           ((Index{tile.image} * sizes.h + h) * sizes.w + w) * (Shape::x_pitch / kPieceChannels);
#pragma unroll
      for (int i = 0; i < Config::loads; ++i) {
        const int piece = (chunk * Config::loads + i) * 4 + lane % 4;
        pieces[half][i] = {};
        if (is_inside && (kPieces % (4 * Config::loads) == 0 || piece < kPieces)) pieces[half][i] = source[piece];
      }
    }
  }

  /// The channels may come in any order that both operands share.
  __device__ void multiply(float (&accumulators)[kColumnBlocks][4], int chunk) const {
    const u32 lane = threadIdx.x % kWarpSize;
    const auto operand = as_operand<Element>;
#pragma unroll
    for (int i = 0; i < Config::loads; ++i) {
      const Words& upper = pieces[0][i];
      const Words& lower = pieces[1][i];
#pragma unroll
      for (int j = 0; j < kColumnBlocks; ++j) {
        const Words filter = *reinterpret_cast<const Words*>(shared_memory + (j * 8 + lane / 4) * Layout::filter_bytes +
                                                             ((chunk * Config::loads + i) * 4 + lane % 4) * 16);
#pragma unroll
        for (int word = 0; word < 4; word += 2) {
          mma(Element{}, accumulators[j],
              {operand(upper.at[word]), operand(lower.at[word]), operand(upper.at[word + 1]),
               operand(lower.at[word + 1])},
              {operand(filter.at[word]), operand(filter.at[word + 1])});
        }
      }
    }
  }
};

/// [filter and tap][piece], with zeros to whole column blocks and chunks.
__device__ inline void load_filters(const Element* w) {
  constexpr u32 kRowPieces = kChunks * Config::loads * 4;
#pragma unroll 4
  for (u32 i = threadIdx.x; i < kColumnBlocks * 8 * kRowPieces; i += kThreads) {
    const u32 column = i / kRowPieces;
    const u32 piece = i % kRowPieces;
    const bool present = column < kColumns && piece < kPieces;
    cp_async<16>(shared_address(shared_memory) + column * Layout::filter_bytes + piece * 16,
                 w + (present ? column * Shape::c + piece * kPieceChannels : 0), present);
  }
  cp_async_commit();
  cp_async_wait<0>();
  __syncthreads();
}

__device__ inline void add_up_taps(const PartialSums& partial, Element* y, const Sizes& sizes, const StepTensors& steps,
                                   const Tile& tile) {
  constexpr int kWidth = widest_piece<Element>(Shape::k);
  for (u32 pixel = threadIdx.x; pixel < Config::tile_p * Config::tile_q; pixel += kThreads) {
    const int row = pixel / Config::tile_q;
    const int column = pixel % Config::tile_q;
    if (tile.p + row >= sizes.p || tile.q + column >= sizes.q) continue;
    const Index own = pixel_at(sizes, tile.image, tile.p + row, tile.q + column);
#pragma unroll
    for (int channel = 0; channel < Shape::k; channel += kWidth) {
      Vector<float, kWidth> accumulators{};
#pragma unroll
      for (int i = 0; i < kWidth * kTaps; ++i) {
        const int tap = i % kTaps;
        accumulators.at[i / kTaps] +=
            partial[channel * kTaps + i][(row + tap / Shape::s * Shape::dilation_h) * kWindowColumns + column +
                                         tap % Shape::s * Shape::dilation_w];
      }
      finish<kWidth>(accumulators.at, steps, channel, own * Shape::residual_pitch + channel);
      Packed<Element, kWidth>::store(y + own * Shape::y_pitch + channel, accumulators);
    }
  }
}

extern "C" __global__ void __launch_bounds__(kThreads)
    convolve(const Element* x, const Element* w, Element* y, const __grid_constant__ Sizes sizes, StepTensors steps) {
  auto& partial = *reinterpret_cast<PartialSums*>(shared_memory + Layout::sums_at);
  const Tile tile = tile_at(sizes, sizes.in_order(blockIdx.x, gridDim.x));
  const u32 lane = threadIdx.x % kWarpSize;
  u32 first_pixel = threadIdx.x / kWarpSize * 16;

  wait_for_predecessor();
  release_successor();
  Chunk next;
  next.load(x, sizes, tile, first_pixel, 0);
  load_filters(w);
#pragma unroll 1
  for (; first_pixel < kWindowPixels; first_pixel += Config::warps * 16) {
    float accumulators[kColumnBlocks][4] = {};
#pragma unroll 2
    for (int chunk = 0; chunk < kChunks; ++chunk) {
      const Chunk current = next;
      const bool is_last = chunk == kChunks - 1;
      next.load(x, sizes, tile, first_pixel + (is_last ? Config::warps * 16 : 0), is_last ? 0 : chunk + 1);
      current.multiply(accumulators, chunk);
    }
#pragma unroll
    for (int i = 0; i < kColumnBlocks * 4; ++i) {
      const u32 column = i / 4 * 8 + lane % 4 * 2 + i % 2;
      if (column < kColumns) partial[column][first_pixel + i % 4 / 2 * 8 + lane / 4] = accumulators[i / 4][i % 4];
    }
  }
  __syncthreads();
  add_up_taps(partial, y, sizes, steps, tile);
}
