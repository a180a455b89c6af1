// A block's three buffers in shared memory, and how they are filled and emptied.
//
// The depth is counted in quads: four input channels of one tap, 8 bytes. A group's channels are padded with zeros to
// whole quads, in shared memory only.
#pragma once

#include "kernels/device/ampere.cuh"
#include "kernels/device/output_tiles.cuh"
#include "kernels/device/row_pieces.cuh"
#include "kernels/device/vectors.cuh"

constexpr int kThreads = Config::warps_m * Config::warps_n * kWarpSize;
constexpr int kQuadBytes = 8;
constexpr int kTaps = Shape::r * Shape::s;
constexpr int kGroupQuads = ceil_div(Shape::group_c, 4);
constexpr int kChunkQuads = kGroupQuads / Config::chunks;
constexpr int kTilePixels = Config::tile_p * Config::tile_q;
constexpr int kWindowRows = (Config::tile_p - 1) * Shape::stride_h + (Shape::r - 1) * Shape::dilation_h + 1;
constexpr int kWindowColumns = (Config::tile_q - 1) * Shape::stride_w + (Shape::s - 1) * Shape::dilation_w + 1;
/// A block takes whole groups, or a part of one group's output channels.
constexpr int kBlockGroups = ceil_div(Config::tile_k, Shape::group_k);
constexpr int kBlockGroupK = Config::tile_k / kBlockGroups;

/// ldmatrix finds neighbouring outputs' pixels in different banks only if they lie side by side. So under a stride, a
/// row keeps every kPhases-th column together.
constexpr u32 kPhases = Layout::by_matrices ? Shape::stride_w : 1;

__device__ constexpr int column_offset(u32 column) {
  return (column % kPhases * ceil_div(kWindowColumns, kPhases) + column / kPhases) * Layout::pixel_bytes;
}

using Quad = Vector<u32, 2>;

__device__ inline Quad& quad_at(int byte) { return *reinterpret_cast<Quad*>(shared_memory + byte); }

__device__ inline Quad gather_quad(const Element* source, int present_channels) {
  u32 bits[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) bits[i] = i < present_channels ? source[i].bits : 0;
  return {bits[0] | bits[1] << 16, bits[2] | bits[3] << 16};
}

struct Transfer {
  int target;  ///< in shared memory
  const Element* source;
  int present_channels;  ///< the others are zeros
};

template <int kQuads>
__device__ void start_copy(const Transfer& transfer) {
  cp_async<kQuads * kQuadBytes>(shared_address(shared_memory) + transfer.target, transfer.source,
                                transfer.present_channels > 0);
}

/// Copies kCount pieces of kQuads quads. Channels that fill no whole quads go through registers, a batch at a time so
/// that their loads overlap.
template <int kCount, int kQuads, class Find>
__device__ void copy_quads(Find find) {
  constexpr int kBatch = smaller(ceil_div(kCount, kThreads), 8);
#pragma unroll 1
  for (u32 first = threadIdx.x; first < kCount; first += kBatch * kThreads) {
    Quad held[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (first + i * kThreads >= kCount) break;
      const Transfer transfer = find(first + i * kThreads);
      if constexpr (Shape::group_c % 4 == 0) {
        start_copy<kQuads>(transfer);
      } else {
        held[i] = gather_quad(transfer.source, transfer.present_channels);
      }
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (Shape::group_c % 4 != 0 && first + i * kThreads < kCount)
        quad_at(find(first + i * kThreads).target) = held[i];
    }
  }
}

/// [output channel][tap][quad], for all chunks.
__device__ inline void load_filters(const Element* w, int first_channel) {
  constexpr int kQuads = Shape::depth % 8 == 0 && Shape::group_c % 4 == 0 ? 2 : 1;
  constexpr u32 kRowPieces = kTaps * kGroupQuads / kQuads;
  copy_quads<Config::tile_k * kRowPieces, kQuads>([&](u32 piece) {
    const int channel = piece / kRowPieces;
    const u32 quad = piece % kRowPieces * kQuads;
    const int column = quad / kGroupQuads * Shape::group_c + quad % kGroupQuads * 4;
    return Transfer{static_cast<int>(Layout::filters_at + channel * Layout::filter_bytes + quad * kQuadBytes),
                    w + Index{first_channel + channel} * Shape::depth + column,
                    static_cast<int>(Shape::group_c - quad % kGroupQuads * 4)};
  });
}

/// [row][column][group][quad] of all that a tile's windows cover, for one chunk.
__device__ inline void load_window(const Element* x, const Sizes& sizes, const Tile& tile, int first_group, int chunk,
                                   int buffer) {
  constexpr u32 kPixelQuads = kBlockGroups * kChunkQuads;
  constexpr int kQuads = Layout::pixel_bytes % 16 == 0 && kPixelQuads % 2 == 0 && Shape::group_c % 4 == 0 ? 2 : 1;
  constexpr u32 kPixelPieces = kPixelQuads / kQuads;
  const int top = tile.p * Shape::stride_h - Shape::pad_h;
  const int left = tile.q * Shape::stride_w - Shape::pad_w;
  const Element* image = x + Index{tile.image} * sizes.h * sizes.w * Shape::x_pitch + first_group * Shape::group_c +
                         chunk * kChunkQuads * 4;
  const auto in_each_row = [&](u32 piece) {
    const int column = piece / kPixelPieces;
    const u32 quad = piece % kPixelPieces * kQuads;
    const int target = buffer + column_offset(column) + quad * kQuadBytes;
    const Element* source = image + (Index{top} * sizes.w + left + column) * Shape::x_pitch +
                            (quad / kChunkQuads * Shape::group_c + quad % kChunkQuads * 4);
    const int channels = static_cast<u32>(left + column) < sizes.w ? Shape::group_c - quad % kChunkQuads * 4 : 0;
    return [=, height = int{sizes.h}, row_step = i64{sizes.w} * Shape::x_pitch](int row) {
      return Transfer{target + row * Layout::row_bytes, source + row * row_step,
                      static_cast<u32>(top + row) < height ? channels : 0};
    };
  };
  constexpr u32 kRowPieces = kWindowColumns * kPixelPieces;
  if constexpr (Shape::group_c % 4 == 0) {
    for_own_row_pieces<kWindowRows, kRowPieces, kThreads>(
        [&](u32 piece) { return [in_row = in_each_row(piece)](int row) { start_copy<kQuads>(in_row(row)); }; });
  } else {
    copy_quads<kWindowRows * kRowPieces, kQuads>(
        [&](u32 piece) { return in_each_row(piece % kRowPieces)(piece / kRowPieces); });
  }
}

/// From [pixel][channel], in the widest pieces that stay aligned.
__device__ inline void store_tile(Element* y, const Sizes& sizes, const Tile& tile, int first_channel) {
  constexpr int kWidth = widest_piece<Element>(Config::tile_k);
  constexpr u32 kPixelPieces = Config::tile_k / kWidth;
  using Piece = typename Packed<Element, kWidth>::Words;
  Element* first = y + pixel_at(sizes, tile.image, tile.p, tile.q) * Shape::y_pitch + first_channel;
  for_own_row_pieces<Config::tile_p, Config::tile_q * kPixelPieces, kThreads>([&](u32 piece) {
    const int column = piece / kPixelPieces;
    const int channel = piece % kPixelPieces * kWidth;
    const int rows = tile.q + column < sizes.q ? sizes.p - tile.p : 0;
    const char* source = shared_memory + Layout::outputs_at + column * Layout::output_bytes + channel * 2;
    Element* target = first + (Index{column} * Shape::y_pitch + channel);
    return [=, row_step = i64{sizes.q} * Shape::y_pitch](int row) {
      const Piece values = *reinterpret_cast<const Piece*>(source + row * Config::tile_q * Layout::output_bytes);
      if (row < rows) *reinterpret_cast<Piece*>(target + row * row_step) = values;
    };
  });
}
