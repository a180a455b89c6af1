// A tile of `y`, and the patch of `x` under it, on their way to shared memory.
#pragma once

#include "kernels/device/ampere.cuh"
#include "kernels/device/output_tiles.cuh"
#include "kernels/device/row_pieces.cuh"

constexpr int kThreads = Config::bundles * Config::warps_m * Config::warps_p * kWarpSize;
constexpr int kElementBytes = sizeof(Element);
constexpr int kBundleChannels = Layout::joined * Shape::group_c;
constexpr int kBlockChannels = Config::bundles * kBundleChannels;
constexpr int kBlockFilters = Config::bundles * Config::tile_k;

/// A box is planes of rows of cells. A cell holds the block's channels of one pixel. But where pixels are too small for
/// a wide copy, whole rows are copied as they lie, and a cell is one aligned piece of a row.
struct InputBox {
  static constexpr bool kHasWholeRows = Layout::whole_rows;
  static constexpr int kPlanes = Shape::t;
  static constexpr int kPlaneStep = Shape::dilation_d;
  static constexpr int kRows = Layout::x_rows;
  static constexpr int kCells = Layout::x_cells;
  static constexpr int kPiece = Layout::x_piece;
  static constexpr int kCellElements = kHasWholeRows ? kPiece : kBlockChannels;
  static constexpr int kCellPitch = kHasWholeRows ? kPiece : Shape::x_pitch;  ///< in the tensor
  static constexpr int kCellBytes = kHasWholeRows ? kPiece * kElementBytes : Layout::x_pixel_bytes;
  static constexpr int kRowBytes = Layout::x_row_bytes;
};

struct OutputBox {
  static constexpr int kPlanes = 1;
  static constexpr int kPlaneStep = 1;
  static constexpr int kRows = Config::tile_p;
  static constexpr int kCells = Config::tile_q;
  static constexpr int kPiece = Layout::y_piece;
  static constexpr int kCellElements = kBlockFilters;
  static constexpr int kCellPitch = Shape::y_pitch;
  static constexpr int kCellBytes = Layout::y_pixel_bytes;
  static constexpr int kRowBytes = kCells * kCellBytes;
};

constexpr int kOutputBoxAt = InputBox::kPlanes * InputBox::kRows * InputBox::kRowBytes;
static_assert(kOutputBoxAt % 16 == 0 && Layout::stage_bytes % 16 == 0);
static_assert(kOutputBoxAt + OutputBox::kRows * OutputBox::kRowBytes <= Layout::stage_bytes);

/// A place in an image, or its size.
struct Cells {
  int plane;
  int row;
  int cell;
};

/// Fills the box at `target` from `corner` on, with zeros outside the image.
template <class Box>
__device__ void load_box(int target, const Element* tensor, int image, Cells size, Cells corner) {
  constexpr u32 kCellPieces = Box::kCellElements / Box::kPiece;
  constexpr int kPieceBytes = Box::kPiece * kElementBytes;
  const i64 row_pitch = i64{size.cell} * Box::kCellPitch;
  tensor += ((i64{image} * size.plane + corner.plane) * size.row + corner.row) * row_pitch;
  for_own_row_pieces<Box::kPlanes * Box::kRows, Box::kCells * kCellPieces, kThreads, 8>([&](u32 piece) {
    const int cell = piece / kCellPieces;
    const int within = piece % kCellPieces * Box::kPiece;
    const bool has_cell = static_cast<u32>(corner.cell + cell) < size.cell;
    const Element* first = tensor + (i64{corner.cell + cell} * Box::kCellPitch + within);
    char* column = shared_memory + target + cell * Box::kCellBytes + within * kElementBytes;
    return [=](u32 row) {
      const int behind = Box::kPlanes == 1 ? 0 : row / Box::kRows * Box::kPlaneStep;
      const int down = Box::kPlanes == 1 ? row : row % Box::kRows;
      const bool present = has_cell && static_cast<u32>(corner.row + down) < size.row &&
                           static_cast<u32>(corner.plane + behind) < size.plane;
      const Element* source = first + (i64{behind} * size.row + down) * row_pitch;
      if constexpr (kPieceBytes >= 4) {
        cp_async<kPieceBytes>(shared_address(column + row * Box::kRowBytes), source, present);
      } else {
        *reinterpret_cast<Element*>(column + row * Box::kRowBytes) = present ? *source : Element{};
      }
    };
  });
}

/// `x` and `y` point at the block's channels.
__device__ inline void load_stage(int stage, const Element* x, const Element* y, const Sizes& sizes, const Tile& tile) {
  const TileDepth own(sizes, tile);
  int width = sizes.w;
  int left = tile.q * Shape::stride_w - Shape::pad_w;
  if constexpr (InputBox::kHasWholeRows) {
    width = width * Shape::c / InputBox::kPiece;
    left = (left * Shape::c - Layout::lead) / InputBox::kPiece;
  }
  load_box<InputBox>(stage, x, own.image, {Shape::rank == 3 ? int{sizes.d} : 1, sizes.h, width},
                     {own.front(), tile.p * Shape::stride_h - Shape::pad_h, left});
  load_box<OutputBox>(stage + kOutputBoxAt, y, tile.image, {1, sizes.p, sizes.q}, {0, tile.p, tile.q});
}
