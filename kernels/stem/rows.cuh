// The input's rows in shared memory, as they are in global memory, and how a lane finds its words in them.
//
// One row of a window is a run of s * c neighbouring elements, or with channels first, a run of s in each channel's
// plane. In 3-D each tap along the depth has such planes of its own. The depth is counted in quads: four 32-bit words
// of a run, one for each lane of four. Whatever a quad holds beyond its run is masked, so an Inf or a NaN stays in its
// windows.
#pragma once

#include "kernels/device/ampere.cuh"
#include "kernels/device/output_tiles.cuh"
#include "kernels/device/row_pieces.cuh"

constexpr int kThreads = Config::warps_m * Config::warps_n * kWarpSize;
constexpr int kElementBytes = sizeof(Element);
constexpr int kPerWord = 4 / kElementBytes;
constexpr int kPixelElements = Shape::channels_last ? Shape::c : 1;
constexpr int kVolumes = Shape::c / kPixelElements;
constexpr int kPlanes = kVolumes * Shape::t;
constexpr int kPlaneRows = Layout::rows / kPlanes;
constexpr int kRun = Shape::s * kPixelElements;
constexpr int kPixelStep = Shape::stride_w * kPixelElements;
/// Where runs start at both halves of a word, each is shifted into place. Else all skip the same half, or none.
constexpr bool kShifts = kPixelStep % kPerWord != 0;
constexpr int kSkipped = kShifts ? 0 : Layout::lead % kPerWord;
constexpr int kRunQuads = ceil_div(kSkipped + kRun, 4 * kPerWord);
constexpr int kQuads = kPlanes * Shape::r * kRunQuads;

/// Pieces start at multiples of their size in the image's row. With kIsAligned the rows do so too, and each piece is
/// all inside its row or all padding.
template <bool kIsAligned>
__device__ void load_row_pieces(const Element* x, const Sizes& sizes, const Tile& tile, int buffer) {
  constexpr int kPieceBytes = Layout::piece * kElementBytes;
  const int top = tile.p * Shape::stride_h - Shape::pad_h;
  const int left = tile.q * kPixelStep - Shape::pad_w * kPixelElements - Layout::lead;
  const Index image_row = Index{sizes.w} * kPixelElements;
  const int height = sizes.h;
  const TileDepth own(sizes, tile);
  const int depth = Shape::rank == 3 ? int{sizes.d} : 1;
  for_own_row_pieces<Layout::rows, Layout::row_pieces, kThreads, kIsAligned ? 16 : 2>([&](u32 piece) {
    const int along = piece * Layout::piece;
    const Element* first =
        x + (((Index{own.image} * kVolumes * depth + own.front()) * height + top) * image_row + left + along);
    return [=](int row) {
      const int plane = kPlanes == 1 ? 0 : static_cast<u32>(row) / kPlaneRows;
      const int in_plane = row - plane * kPlaneRows;
      const int behind = plane % Shape::t * Shape::dilation_d;
      const auto has = [&](int i) {
        return static_cast<u32>(left + along + i) < image_row && static_cast<u32>(top + in_plane) < height &&
               static_cast<u32>(own.front() + behind) < depth;
      };
      const Element* source = first + ((plane / Shape::t * Index{depth} + behind) * height + in_plane) * i64{image_row};
      char* target = shared_memory + buffer + row * Layout::row_bytes + along * kElementBytes;
      if constexpr (kIsAligned && kPieceBytes >= 4) {
        cp_async<kPieceBytes>(shared_address(target), source, has(0));
      } else {
        Vector<Element, Layout::piece> gathered;
#pragma unroll
        for (int i = 0; i < Layout::piece; ++i) gathered.at[i] = has(i) ? source[i] : Element{};
        *reinterpret_cast<decltype(gathered)*>(target) = gathered;
      }
    };
  });
}

/// A fixed width has pieces that divide its rows. One that comes at run time has the widest, which may not.
__device__ inline void load_rows(const Element* x, const Sizes& sizes, const Tile& tile, int buffer) {
  if (sizes.w * kPixelElements % Layout::piece == 0) {
    load_row_pieces<true>(x, sizes, tile, buffer);
  } else {
    load_row_pieces<false>(x, sizes, tile, buffer);
  }
}

/// The place within its run of the first element of a lane's word in a quad. It may lie outside the run.
__device__ inline int run_place(int quad, int own) { return (quad % kRunQuads * 4 + own) * kPerWord - kSkipped; }
__device__ inline bool is_in_run(int place) { return static_cast<u32>(place) < kRun; }

/// One lane's view of one output pixel's window.
class WindowWords {
 public:
  __device__ WindowWords(int buffer, int row, int column) {
    const int byte = (Layout::lead + column * kPixelStep - kSkipped) * kElementBytes;
    first_ = shared_memory + buffer + row * Shape::stride_h * Layout::row_bytes + (kShifts ? byte & ~3 : byte) +
             threadIdx.x % 4 * 4;
    shift_ = byte % 4 * 8;
  }

  __device__ u32 operator[](int quad) const {
    if (quad >= kQuads) return 0;
    const int run = quad / kRunQuads;
    const int row = run / Shape::r * kPlaneRows + run % Shape::r * Shape::dilation_h;
    const auto* words = reinterpret_cast<const u32*>(first_ + row * Layout::row_bytes + quad % kRunQuads * 16);
    const u32 word = kShifts ? __funnelshift_r(words[0], words[1], shift_) : words[0];
    if (is_in_run(run_place(quad, 0)) && is_in_run(run_place(quad, 4) - 1)) return as_operand<Element>(word);
    const int place = run_place(quad, threadIdx.x % 4);
    return as_operand<Element>(word &
                               ((is_in_run(place) ? 0xffff : 0) | (is_in_run(place + kPerWord - 1) ? 0xffff0000 : 0)));
  }

 private:
  const char* first_;
  u32 shift_;
};
