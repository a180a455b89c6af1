// The loader: one warp has TMA fill the ring of stages. It runs ahead of the mainloop, across the ends of tiles.
#pragma once
#include "kernels/device/dependent_launch.cuh"
#include "kernels/hopper/input_loaders.cuh"

/// One step's place in shared memory, and the barrier that counts its bytes.
struct StageTargets {
  u32 input;
  u32 filter;
  u32 barrier;
};

/// tile_c channels of one tap, of the tile's filters. Under multicast, `half` rows come before this block's.
__device__ inline void load_tap(u32 target, const TensorMap& w, u32 barrier, const Tile& tile, int channel, int tap,
                                int half = 0) {
  if constexpr (kFilterIsNMajor) {
    // A data gradient reads the filter where it lies: its rows are the channels that are summed.
    const int column = tile.channel - tile.group * Shape::group_k;
#pragma unroll
    for (int box = 0; box < Config::tile_n / kWork.box_columns; ++box) {
      tma_load<kShareFilter>(target + box * kBoxBytes + half * kBoxRowBytes, w, barrier,
                             column + box * kWork.box_columns, tap, tile.group * Shape::group_c + channel + half);
    }
  } else {
    tma_load<kShareFilter>(target + half * kRowBytes, w, barrier, channel, tap, tile.channel + half);
  }
}

/// What lies under the rectangle at `corner`, from one row and plane of the window on.
__device__ inline void load_halo(u32 target, const TensorMap& x, u32 barrier, int channel, const Coordinates& corner,
                                 int row, int plane) {
  const int depth = corner.at[kRank - 1] * Axis<2>::kInputStride + Axis<2>::kLeastOffset + plane * Shape::dilation_d;
  tma_load(target, x, barrier, channel, corner.at[0] + Axis<0>::kLeastOffset,
           corner.at[1] + Axis<1>::kLeastOffset + row * Shape::dilation_h, kRank == 3 ? depth : 0,
           static_cast<int>(corner.image));
}

/// A step of a forward pass or a data gradient is one filter tap and tile_c channels.
template <InputForm kForm>
class TapSteps {
 public:
  __device__ TapSteps(const Scheduler& scheduler, const Tile& tile, u32 pixels, u32 first_step)
      : tile_(tile),
        input_half_(kShareInput ? scheduler.rank * Config::tile_m / 2 : 0),
        filter_half_(kShareFilter ? scheduler.rank * (kFilterIsNMajor ? Config::tile_c : Config::tile_n) / 2 : 0),
        input_(scheduler.sizes, tile.pixel + input_half_, pixels),
        walk_(tile.phase, first_step) {}

  __device__ void load(const TensorMap& x, const TensorMap& w, const StageTargets& to, bool needs_filter) const {
    const int channel = tile_.group * Shape::group_c + walk_.channel;
    input_.load(to.input + input_half_ * kRowBytes, x, to.barrier, channel, walk_);
    if (needs_filter) load_tap(to.filter, w, to.barrier, tile_, walk_.channel, walk_.tap, filter_half_);
  }

  __device__ void advance() { walk_.advance(); }

 private:
  const Tile& tile_;
  int input_half_;  ///< under multicast, the rows that come before this block's
  int filter_half_;
  InputLoader<kForm> input_;
  FilterWalk walk_;
};

/// With a halo, a step is tile_c channels under one plane of the filter: the input once, and the filter for each tap.
class HaloSteps {
 public:
  __device__ HaloSteps(const Scheduler& /*scheduler*/, const Tile& tile, u32 /*pixels*/, u32 first_step)
      : tile_(tile), step_(first_step) {}

  __device__ void load(const TensorMap& x, const TensorMap& w, const StageTargets& to, bool needs_filter) const {
    const int plane = step_ / kChannelSteps;
    const int channel = step_ % kChannelSteps * Config::tile_c;
    load_halo(to.input, x, to.barrier, tile_.group * Shape::group_c + channel, tile_.corner, 0, plane);
    if (!needs_filter) return;
#pragma unroll
    for (int i = 0; i < kWork.step_taps; ++i) {
      const int place = plane * kWork.step_taps + i;  // in the window, which a data gradient's taps cross backwards
      load_tap(to.filter + i * kTapBytes, w, to.barrier, tile_, channel,
               Shape::data_gradient ? kFilterTaps - 1 - place : place);
    }
  }

  __device__ void advance() { ++step_; }

 private:
  const Tile& tile_;
  u32 step_;
};

/// A step of a weight gradient is tile_c pixels: of y in runs of filters, and of x in a box for each tap and some
/// channels.
template <InputForm kForm>
class PixelSteps {
 public:
  __device__ PixelSteps(const Scheduler& scheduler, const Tile& tile, u32 /*filters*/, u32 first_step)
      : sizes_(scheduler.sizes), tile_(tile), pixel_(first_step * Config::tile_c) {}

  __device__ void load(const TensorMap& y, const TensorMap& x, const StageTargets& to, bool /*needs_filter*/) const {
#pragma unroll
    for (int row = 0; row < Config::tile_m; row += kRunPixels)
      tma_load(to.input + row * kRowBytes, y, to.barrier, tile_.pixel + row, pixel_);
    const InputLoader<kForm> input(sizes_, pixel_, sizes_.pixels);
#pragma unroll
    for (int box = 0; box < Config::tile_n; box += kWork.box_columns) {
      // Columns past the filter's end repeat its first. Their sums are not stored.
      const u32 column = tile_.channel + box < kGroupColumns ? tile_.channel + box : 0;
      input.load(to.filter + box * kRowBytes, x, to.barrier, tile_.group * Shape::group_c + column % kTapColumns,
                 FilterWalk(tile_.phase, column / kTapColumns * kChannelSteps));
    }
  }

  __device__ void advance() { pixel_ += Config::tile_c; }

 private:
  const Sizes& sizes_;
  const Tile& tile_;
  u32 pixel_;
};

/// With a row halo, those pixels are a rectangle, and one box of x serves all of the tile's taps.
class RectangleSteps {
 public:
  __device__ RectangleSteps(const Scheduler& scheduler, const Tile& tile, u32 /*filters*/, u32 first_step)
      : sizes_(scheduler.sizes), tile_(tile), row_(tile), step_(first_step) {}

  __device__ void load(const TensorMap& y, const TensorMap& x, const StageTargets& to, bool /*needs_filter*/) const {
    const Coordinates corner = rectangle_corner(sizes_, step_);
#pragma unroll
    for (int row = 0; row < Config::tile_m; row += kRunPixels) {
      tma_load(to.input + row * kRowBytes, y, to.barrier, tile_.pixel + row, corner.at[0], corner.at[1],
               kRank == 3 ? corner.at[kRank - 1] : 0, static_cast<int>(corner.image));
    }
    load_halo(to.filter, x, to.barrier, tile_.group * Shape::group_c + row_.channel, corner, row_.index % Shape::r,
              row_.index / Shape::r);
  }

  __device__ void advance() { ++step_; }

 private:
  const Sizes& sizes_;
  const Tile& tile_;
  FilterRow row_;
  u32 step_;
};

using StepCopies = Either<kIsWeightGradient, Either<kReadsRowHalo, RectangleSteps, PixelSteps<kWork.form>>::Type,
                          Either<kReadsHalo, HaloSteps, TapSteps<kWork.form>>::Type>::Type;

/// Run by a whole warp, which keeps its arithmetic in the uniform registers that TMA reads.
__device__ void run_loader(const TensorMap& x, const TensorMap& w, u32 pixels, const Scheduler& scheduler,
                           StageRing ring) {
  u32 block = shared_address(shared_memory);
  // With run-time sizes the compiler would read that from a special register twice a step. A shuffle hides its origin.
  if constexpr (kWork.form == InputForm::im2col && decltype(Sizes::q)::kKnown == 0) {
    block = __shfl_sync(kAllLanes, block + threadIdx.x % kWarpSize, 0);
    ring.barriers = block + kBlock.barriers_at;
  }
  for (u32 item = scheduler.first; item < scheduler.items; item += scheduler.stride) {
    const Tile tile = scheduler.tile(item);
    const Steps steps = scheduler.steps(item);
    if (kStepsVary && steps.first == steps.end) continue;
    const bool is_first = item == scheduler.first;
    const bool needs_filter = !Config::resident || is_first;
    StepCopies copies(scheduler, tile, pixels, steps.first);
    wait_for_predecessor();
#pragma unroll 1
    for (u32 step = steps.first; step < steps.end; ++step, ring.advance(), copies.advance()) {
      const StageTargets targets{input_stage(block, ring), filter_stage(block, ring, step), ring.full()};
      if (!is_first || step - steps.first >= Config::stages) ring.wait_until_empty();
      if (!elect_one()) continue;
      arrive_expecting(ring.full(), kBlock.input_bytes + (needs_filter ? kBlock.filter_bytes : 0));
      copies.load(x, w, targets, needs_filter);
    }
  }
  // The other block's arrivals must have landed before this one ends, which the cluster's barrier does not ensure.
  for (int i = 0; kPair == 2 && i < Config::stages; ++i, ring.advance()) ring.wait_until_empty();
}
