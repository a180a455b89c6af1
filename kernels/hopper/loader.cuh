// The loader: one warp has TMA fill the ring of stages, a filter tap and tile_c channels a step. It runs ahead of the
// mainloop, across the ends of tiles. Each form of the input is one `InputLoader`.
#pragma once
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/tma.cuh"
#include "kernels/hopper/scheduler.cuh"

/// A step's place in the filter. Counting is quicker than dividing, and on small tiles the loader sets the pace.
struct FilterWalk {
  static constexpr int kChannelSteps = ceil_div(Shape::group_c, Config::tile_c);

  u32 tap;
  u32 channel;
  u32 offset_w;
  u32 offset_h;

  __device__ explicit FilterWalk(u32 step)
      : tap(step / kChannelSteps),
        channel(step % kChannelSteps * Config::tile_c),
        offset_w(tap % Shape::s * Shape::dilation_w),
        offset_h(tap / Shape::s * Shape::dilation_h) {}

  __device__ void advance() {
    channel += Config::tile_c;
    if (Shape::r * Shape::s == 1 || channel < Shape::group_c) return;
    channel = 0;
    ++tap;
    offset_w += Shape::dilation_w;
    if (offset_w < Shape::s * Shape::dilation_w) return;
    offset_w = 0;
    offset_h += Shape::dilation_h;
  }
};

/// Made once a tile, from its first pixel and the count of all. `load` starts one step's part of the input.
template <InputForm kForm>
struct InputLoader;

template <>
struct InputLoader<InputForm::rows> {
  u32 pixel;

  __device__ InputLoader(const Sizes& /*sizes*/, u32 first, u32 pixels) : pixel(min(first, pixels - 1)) {}

  __device__ void load(u32 target, const TensorMap& x, u32 barrier, int channel, const FilterWalk& /*walk*/) const {
    tma_load<kShareInput>(target, x, barrier, channel, pixel);
  }
};

template <>
struct InputLoader<InputForm::im2col> {
  int corner_w;
  int corner_h;
  int image;

  __device__ InputLoader(const Sizes& sizes, u32 first, u32 pixels) {
    const u32 pixel = min(first, pixels - 1);
    const u32 row = sizes.q.quotient(pixel);
    corner_w = static_cast<int>(sizes.q.remainder(pixel) * Shape::stride_w) - Shape::pad_w;
    corner_h = static_cast<int>(sizes.p.remainder(row) * Shape::stride_h) - Shape::pad_h;
    image = sizes.p.quotient(row);
  }

  __device__ void load(u32 target, const TensorMap& x, u32 barrier, int channel, const FilterWalk& walk) const {
    tma_load_im2col<kShareInput>(target, x, barrier, channel, corner_w, corner_h, image, walk.offset_w, walk.offset_h);
  }
};

template <>
struct InputLoader<InputForm::planes> {
  u32 first;

  __device__ InputLoader(const Sizes& /*sizes*/, u32 first_pixel, u32 /*pixels*/) : first(first_pixel) {}

  __device__ void load(u32 target, const TensorMap& x, u32 barrier, int channel, const FilterWalk& /*walk*/) const {
#pragma unroll
    for (u32 row = 0; row < Config::tile_m / (kShareInput ? 2 : 1); row += kRunPixels) {
      const u32 pixel = first + row;
      tma_load<kShareInput>(target + row * kRowBytes, x, barrier, pixel % kPlanePixels, channel, pixel / kPlanePixels);
    }
  }
};

/// Run by a whole warp, which keeps its arithmetic in the uniform registers that TMA reads.
__device__ void run_loader(const TensorMap& x, const TensorMap& w, u32 pixels, const Scheduler& scheduler,
                           StageRing ring) {
  u32 block = shared_address(shared_memory);
  // With run-time sizes the compiler would read that from a special register twice a step. A shuffle hides its origin.
  if constexpr (kWork.form == InputForm::im2col && decltype(Sizes::q)::kKnown == 0) {
    block = __shfl_sync(kAllLanes, block + threadIdx.x % kWarpSize, 0);
    ring.barriers = block + kBlock.barriers_at;
  }
  const int input_half = kShareInput ? scheduler.rank * Config::tile_m / 2 : 0;
  const int filter_half = kShareFilter ? scheduler.rank * Config::tile_n / 2 : 0;
  for (u32 item = scheduler.first; item < scheduler.items; item += scheduler.stride) {
    const Tile tile = scheduler.tile(item);
    const InputLoader<kWork.form> input(scheduler.sizes, tile.pixel + input_half, pixels);
    const bool is_first = item == scheduler.first;
    const bool needs_filter = !Config::resident || is_first;
    FilterWalk walk(scheduler.first_step());
    wait_for_predecessor();
#pragma unroll 1
    for (u32 step = scheduler.first_step(); step < scheduler.end_step(); ++step, ring.advance(), walk.advance()) {
      const int x_channel = tile.group * Shape::group_c + walk.channel;
      const u32 input_target = input_stage(block, ring) + input_half * kRowBytes;
      const u32 filter_target = filter_stage(block, ring, step) + filter_half * kRowBytes;
      if (!is_first || step - scheduler.first_step() >= Config::stages) ring.wait_until_empty();
      if (!elect_one()) continue;
      arrive_expecting(ring.full(), kInputBytes + (needs_filter ? Config::tile_n * kRowBytes : 0));
      input.load(input_target, x, ring.full(), x_channel, walk);
      if (needs_filter)
        tma_load<kShareFilter>(filter_target, w, ring.full(), walk.channel, walk.tap, tile.channel + filter_half);
    }
  }
  // The other block's arrivals must have landed before this one ends, which the cluster's barrier does not ensure.
  for (int i = 0; kPair == 2 && i < Config::stages; ++i, ring.advance()) ring.wait_until_empty();
}
