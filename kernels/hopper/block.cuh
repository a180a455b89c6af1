// The constants that the four parts share, from layout.hpp, and what they all rely on.
#pragma once
#include "kernels/device/axes.cuh"
#include "kernels/device/barriers.cuh"
#include "kernels/device/wgmma.cuh"
#include "kernels/hopper/layout.hpp"

using convtune::BlockLayout;
using convtune::HopperGrid;
using convtune::InputForm;
using Gpu = convtune::HopperGpu;

constexpr convtune::HopperWork kWork{static_cast<InputForm>(Work::form),
                                     sizeof(Element),
                                     sizeof(Result),
                                     Work::steps,
                                     Work::writes_rows,
                                     Work::has_epilogue,
                                     Work::stages_residual,
                                     Work::has_statistics,
                                     Work::box_columns,
                                     Work::step_taps,
                                     Work::halo_height,
                                     Work::halo_width,
                                     Work::run_steps};
constexpr BlockLayout kBlock(Config{}, kWork);

constexpr bool kReadsPlanes = kWork.form == InputForm::planes;
constexpr bool kReadsHalo = kWork.form == InputForm::halo;
constexpr bool kReadsRowHalo = kWork.form == InputForm::row_halo;
constexpr int kHaloPitch = kBlock.tile_width + kWork.halo_width;  ///< in pixels
constexpr int kSteps = kWork.steps;
constexpr int kChannelSteps = ceil_div(Shape::group_c, Config::tile_c);  ///< under one tap
constexpr int kConsumerWarps = kBlock.consumer_warps;
constexpr int kTeams = kBlock.teams;
constexpr int kTeamWarps = kBlock.team_warps;
constexpr int kRowBlocks = kBlock.row_blocks;
constexpr int kClusterSize = kBlock.cluster;
constexpr int kRowBytes = kBlock.row_bytes;
constexpr int kInputBytes = kBlock.input_stage_bytes;
constexpr int kTapBytes = Config::tile_n * kRowBytes;  ///< of the filter's stage

/// A weight gradient is y transposed, times x's im2col matrix. So a tile's "pixels" are filters, its "channels" are
/// their elements, and the sum runs over the pixels, tile_c a step. The input's stages hold y, and the filter's hold x.
constexpr bool kIsWeightGradient = Shape::weight_gradient;
constexpr int kTapColumns = kIsWeightGradient
                                ? BlockLayout::columns_per_tap(Shape::group_c, kFilterTaps > 1, kWork.box_columns)
                                : Shape::group_c;
constexpr int kGroupColumns = kIsWeightGradient ? kFilterTaps * kTapColumns : Shape::group_k;
constexpr int kPhases = Axis<0>::kPhases * Axis<1>::kPhases * Axis<2>::kPhases;
/// Whether a tile's steps are counted at run time. It may then have none.
constexpr bool kStepsVary = kIsWeightGradient || kHasPhases;

constexpr bool kInputIsMMajor = kReadsPlanes || kIsWeightGradient;
constexpr bool kFilterIsNMajor = kWork.box_columns != 0;
constexpr int kBoxRowBytes = kWork.box_columns * sizeof(Element);
constexpr int kBoxBytes = Config::tile_c * kBoxRowBytes;

/// Under multicast, a pair of blocks shares one operand, and each loads half of it for both.
constexpr bool kShareFilter = Config::multicast == 1;
constexpr bool kShareInput = Config::multicast == 2;
constexpr int kPair = Config::multicast ? 2 : 1;

/// With planes, a stage holds runs of neighbouring pixels: this much of each channel, and then the next run.
constexpr int kRunBytes = Gpu::kSwizzleBytes;
constexpr int kRunPixels = kRunBytes / sizeof(Element);
/// The scheduler then counts pixels as if each image were filled up to whole runs.
constexpr u32 kPlanePixels = kReadsPlanes ? ceil_div(Fixed::positions, kRunPixels) * kRunPixels : 1;

/// Named barriers. Each team has one of each.
constexpr int kFirstTurnBarrier = 1;
constexpr int kFirstStatisticsBarrier = kFirstTurnBarrier + kTeams;

using Accumulator = AccumulatorOf<Element>::Type;
using Accumulators = Accumulator[kRowBlocks][Config::tile_n / 2];
using StageRing = Ring<Config::stages>;

static_assert(kBlock.fits && kBlock.shared_bytes <= Gpu::kSharedBytes - Gpu::kReservedSharedBytes);
static_assert(kIsWeightGradient || kSteps * kWork.step_taps == Shape::depth / Shape::group_c * kChannelSteps);
static_assert(Config::halo == 0 ||
                  (Shape::stride_h == 1 && Shape::stride_w == 1 && !kHasPhases && kReadsRowHalo == kIsWeightGradient),
              "an MMA reads eight neighbouring pixels of the halo for eight neighbouring outputs");
static_assert(!kReadsRowHalo || (Fixed::p == Fixed::tiles_down * kBlock.tile_height &&
                                 Fixed::q == Fixed::tiles_across * kBlock.tile_width && Fixed::q != 0),
              "the zero of a missing output would not clear a NaN in its halo");
static_assert(kFilterIsNMajor == (Shape::data_gradient || kIsWeightGradient));
static_assert(!kFilterIsNMajor || (sizeof(Element) == 2 && Config::tile_n % kWork.box_columns == 0),
              "wgmma transposes only 16-bit operands");
static_assert(!kStepsVary || !(Config::resident || Config::bulk_store || kWork.has_statistics));
static_assert(kIsWeightGradient ? Config::multicast == 0 : Config::parts == 1);
static_assert(kTeamWarps % kWarpgroupWarps == 0 && kWarpgroupWarps * BlockLayout::kWarpRows == Gpu::kMmaRows);
static_assert(Config::tile_n <= Gpu::kMostMmaColumns && kClusterSize <= Gpu::kMostClusterBlocks);
static_assert(kClusterSize == kPair * Config::split, "a cluster either shares an operand or splits the sum");
static_assert(kInputBytes % Gpu::kSwizzleAlignment == 0 && kBlock.output_at % Gpu::kSwizzleAlignment == 0,
              "the swizzle goes by the address");
static_assert(kBlock.barriers_at % kBarrierBytes == 0 &&
              StageRing::kBytes + kBarrierBytes <= BlockLayout::kBarriersBytes);
static_assert(kBlock.consumer_registers * Config::warpgroups + kBlock.producer_registers <= Gpu::kSchedulerRegisters);
static_assert(!kReadsPlanes || (Fixed::positions != 0 && !Shape::channels_last),
              "a run's place needs the image's size");
static_assert(Shape::groups == 1 || kIsWeightGradient || Shape::group_c % Config::tile_c == 0,
              "a step that ran into the next group would multiply its values by zero, which does not clear a NaN");

/// `block` is the address of the block's shared memory.
__device__ inline u32 input_stage(u32 block, const StageRing& ring) { return block + ring.stage * kInputBytes; }

__device__ inline u32 filter_stage(u32 block, const StageRing& ring, u32 step) {
  return block + kBlock.filters_at + (Config::resident ? step : ring.stage) * kBlock.filter_stage_bytes;
}

/// With a halo, where one of a tile's rows lies among its outputs.
struct TilePlace {
  int down;
  int across;

  __device__ constexpr explicit TilePlace(u32 row, u32 squares_across = kReadsHalo ? Config::halo : 1)
      : down(row / Gpu::kMmaRows / squares_across * BlockLayout::kSquareSide +
             row % Gpu::kMmaRows / BlockLayout::kSquareSide),
        across(row / Gpu::kMmaRows % squares_across * BlockLayout::kSquareSide + row % BlockLayout::kSquareSide) {}
};

/// The first row, within its tile, of one of a warp's blocks of 16 rows.
__device__ inline int block_row(int team_warp, int block) {
  return (team_warp / kWarpgroupWarps * kRowBlocks + block) * Gpu::kMmaRows +
         team_warp % kWarpgroupWarps * BlockLayout::kWarpRows;
}
