// A block's warps, registers and shared memory. The host compiler and NVRTC both build this file: the host to see
// whether a configuration fits and how to launch it, and the kernel for its constants.
#pragma once

#include "kernels/hopper/traits.hpp"

namespace convtune {

/// How the loader reads the input. TMA takes pieces of 16 bytes, and has im2col only for channels last.
enum class InputForm {
  im2col,    ///< channels last, a filter tap at a time
  rows,      ///< a matrix with one row for each output pixel
  planes,    ///< channels first, in runs of 128 bytes, for a plain matrix product
  halo,      ///< channels last, all that lies under a rectangle of outputs, once for all the taps of a plane
  row_halo,  ///< the same in a weight gradient, for the taps of one row of the filter
};

/// What the layout depends on, of the problem. None of it changes with the batch.
struct HopperWork {
  InputForm form;
  int element_bytes;
  int result_bytes;
  int steps;             ///< of a whole tile, at most: a filter tap and tile_c channels each. 0 in a weight gradient
  bool writes_rows;      ///< results of up to 16 bits with channels last, which leave through slots of shared memory
  bool has_epilogue;     ///< or phases, whose places take as many registers
  bool stages_residual;  ///< it is fetched into those slots, while the MMAs run
  bool has_statistics;
  /// The gradients read their second operand N-major, in boxes of this many columns. 0 where it is K-major.
  int box_columns;
  int step_taps;    ///< 1, or with a halo, those of one plane of the filter
  int halo_height;  ///< how much larger a halo is than its tile
  int halo_width;
  int run_steps;  ///< if not 0, the accumulators are added to a second set, and start anew, after this many steps
};

struct BlockLayout {
  static constexpr int kWarpRows = 16;   ///< of each MMA's
  static constexpr int kSquareSide = 8;  ///< with a halo, each MMA's rows are a square of outputs
  static constexpr int kSlotColumns = 64;
  static constexpr int kPatchBytes = 32 * 16;  ///< of partial sums, which a warp sends at once under split-K
  static constexpr int kMostBoxes = 9;  ///< of an N-major operand in one step, each of which costs the loader a copy
  static constexpr int kMostStages = 16;
  static constexpr int kBarriersBytes = (2 * kMostStages + 1) * 8;  ///< the ring's, and split-K's

  bool fits = false;

  int consumer_warps;
  int teams;  ///< the warpgroups share each tile or, in ping-pong, take whole tiles in turns
  int team_warps;
  int row_blocks;  ///< MMAs of a warpgroup, one below the other
  int cluster;     ///< blocks
  int threads = 0;
  int consumer_registers = 0;  ///< 0 where the block needs no setmaxnreg
  int producer_registers = 0;

  int row_bytes;   ///< of one pixel or filter in a stage
  int tile_width;  ///< with a halo, of the rectangle of outputs
  int tile_height;
  int halo_pixels;
  int input_bytes;  ///< that one step loads
  int filter_bytes;
  int input_stage_bytes;
  int filter_stage_bytes;
  int slot_bytes;
  int output_slots = 0;  ///< of a warp

  // Offsets in shared memory, which the input's stages open.
  int filters_at;
  int output_at = 0;  ///< the slots, or split-K's patches
  int barriers_at = 0;
  int counts_at = 0;  ///< with statistics, a float for each consumer warp
  int shared_bytes = 0;

  template <class Config>
  constexpr BlockLayout(const Config& config, const HopperWork& work)
      : consumer_warps(4 * config.warpgroups),
        teams(config.pingpong != 0 ? config.warpgroups : 1),
        team_warps(consumer_warps / teams),
        row_blocks(config.tile_m / (kWarpRows * team_warps)),
        cluster(config.multicast != 0 ? 2 : config.split),
        row_bytes(config.tile_c * work.element_bytes),
        tile_width(config.halo * kSquareSide),
        tile_height(config.halo == 0 ? 0 : (work.form == InputForm::halo ? config.tile_m : config.tile_c) / tile_width),
        halo_pixels((tile_height + work.halo_height) * (tile_width + work.halo_width)),
        input_bytes(row_bytes * (work.form == InputForm::halo ? halo_pixels : config.tile_m)),
        filter_bytes(work.form == InputForm::row_halo ? halo_pixels * work.box_columns * work.element_bytes
                                                      : work.step_taps * config.tile_n * row_bytes),
        input_stage_bytes(aligned(input_bytes)),
        filter_stage_bytes(aligned(filter_bytes)),
        slot_bytes(kWarpRows * kSlotColumns * least(work.result_bytes, 2)),
        filters_at(config.stages * input_stage_bytes) {
    fits = is_consistent(config, work) && assign_registers(config, work) && assign_shared_memory(config, work);
  }

  /// A weight gradient's columns for one tap. A box lies under one tap, so it may run past the group's channels. Those
  /// columns are not stored.
  static constexpr int columns_per_tap(int group_c, bool has_several_taps, int box_columns) {
    return has_several_taps ? units(group_c, box_columns) * box_columns : group_c;
  }

 private:
  static constexpr int units(int value, int unit) { return (value + unit - 1) / unit; }
  static constexpr int aligned(int bytes) {
    return units(bytes, HopperGpu::kSwizzleAlignment) * HopperGpu::kSwizzleAlignment;
  }
  static constexpr int least(int a, int b) { return a < b ? a : b; }
  static constexpr int most(int a, int b) { return a < b ? b : a; }

  template <class Config>
  constexpr bool is_consistent(const Config& config, const HopperWork& work) const {
    const int loaded_rows = config.multicast == 2 ? config.tile_m / 2 : config.tile_m;
    const bool is_tiled = config.tile_m == row_blocks * kWarpRows * team_warps && config.tile_n % 16 == 0 &&
                          (work.form == InputForm::halo || loaded_rows <= HopperGpu::kMostBoxRows) &&
                          (row_bytes == 32 || row_bytes == 64 || row_bytes == HopperGpu::kSwizzleBytes);
    const bool loads_whole_runs =
        work.form != InputForm::planes || loaded_rows * work.element_bytes % HopperGpu::kSwizzleBytes == 0;
    const bool has_few_boxes =
        work.box_columns == 0 || work.form == InputForm::row_halo || config.tile_n <= kMostBoxes * work.box_columns;
    const bool has_whole_squares =
        work.form != InputForm::halo || (config.tile_m % (HopperGpu::kMmaRows * config.halo) == 0 &&
                                         config.multicast + config.bulk_store == 0 && !work.has_statistics);
    const bool has_whole_rows = work.form != InputForm::row_halo || tile_height * tile_width == config.tile_c;
    const bool must_persist =
        config.pingpong + config.resident + config.multicast + config.bulk_store > 0 || work.has_statistics;
    return is_tiled && loads_whole_runs && has_few_boxes && has_whole_squares && has_whole_rows &&
           (config.pingpong == 0 || config.warpgroups == 2) && (config.split == 1 || !must_persist) &&
           (work.steps == 0 || config.split <= work.steps) && (config.resident == 0 || config.multicast != 1) &&
           (config.bulk_store == 0 || (work.writes_rows && config.tile_n >= kSlotColumns));
  }

  template <class Config>
  constexpr bool assign_registers(const Config& config, const HopperWork& work) {
    const bool holds_inputs = work.form == InputForm::planes && work.element_bytes == 4;
    const int held = holds_inputs ? row_blocks * most(config.tile_c / 2, 8) + 8 : 0;
    const int moments = work.has_statistics ? 4 * units(config.tile_n, kSlotColumns) + 4 : 0;
    const int sums = row_blocks * config.tile_n / 2 * (work.run_steps != 0 ? 2 : 1);
    const int needed = sums + held + moments + (work.has_epilogue ? 40 : 32);
    const int scheduler_warps = units(config.blocks * (consumer_warps + 1), HopperGpu::kSchedulers);
    threads = 32 * (consumer_warps + 1);
    if (needed <= least(HopperGpu::kSchedulerRegisters / scheduler_warps / 8 * 8, HopperGpu::kMostRegisters))
      return true;
    // Otherwise the producer gets a warpgroup of its own, which hands its registers to the others.
    threads = 32 * (consumer_warps + 4);
    consumer_registers = config.warpgroups == 2 ? 232 : 160;
    producer_registers = config.warpgroups == 2 ? 40 : 32;
    // ptxas still holds each single instruction to the count that the block starts with.
    const bool mma_fits = config.tile_n / 2 + 32 <= HopperGpu::kSchedulerRegisters / (config.warpgroups + 1);
    return config.blocks == 1 && config.warpgroups > 1 && needed <= consumer_registers && mma_fits;
  }

  template <class Config>
  constexpr bool assign_shared_memory(const Config& config, const HopperWork& work) {
    const int tail_bytes = kBarriersBytes + (work.has_statistics ? 4 * consumer_warps : 0);
    const int room =
        HopperGpu::kSharedBytes / config.blocks / 1024 * 1024 - HopperGpu::kReservedSharedBytes - tail_bytes;
    const int filter_stages = config.resident != 0 ? work.steps : config.stages;
    if (filter_stages > room / filter_stage_bytes) return false;
    output_at = filters_at + filter_stages * filter_stage_bytes;

    const int slot_row_bytes = consumer_warps * slot_bytes;
    const int whole_tile_slots = row_blocks * units(config.tile_n, kSlotColumns);
    const int spare_slots = (room - output_at) / slot_row_bytes;
    output_slots = config.bulk_store != 0 ? most(least(spare_slots, whole_tile_slots), 2) : 1;
    if (work.stages_residual) output_slots = whole_tile_slots;
    if (work.result_bytes > 2) output_slots = 0;
    const int patches = units(config.tile_m * config.tile_n * 4 / kPatchBytes, config.split) * config.split;

    barriers_at = output_at + (config.split > 1 ? patches * kPatchBytes : output_slots * slot_row_bytes);
    counts_at = barriers_at + kBarriersBytes;
    shared_bytes = barriers_at + tail_bytes;
    return barriers_at <= room;
  }
};

/// What the scheduler is told at run time.
struct HopperGrid {
  unsigned items;   ///< tiles, or pairs of them, to deal to the clusters
  unsigned pixels;  ///< the rows that the tiles cover. With planes, each image is filled up to whole runs
};

}  // namespace convtune
