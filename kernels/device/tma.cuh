// PTX of compute capability 9.0 for the tensor memory accelerator (TMA). Coordinates go from the fastest dimension to
// the slowest. Loads fill what lies outside the tensor with zeros; stores leave it out.
#pragma once

#include "kernels/device/types.cuh"

struct alignas(64) TensorMap {
  char opaque[128];
};

__device__ inline void prefetch(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map)); }

// With kToPair, a load lands at the same address, and counts on the same barrier, in both blocks of a cluster of two.
constexpr u16 kBothBlocks = 0b11;
#define TMA_LOAD(form) "cp.async.bulk.tensor." form ".mbarrier::complete_tx::bytes"

template <bool kToPair = false>
__device__ void tma_load(u32 target, const TensorMap& map, u32 barrier, int i, int j) {
  if constexpr (kToPair) {
    asm volatile(
        TMA_LOAD("2d.shared::cluster.global") ".multicast::cluster [%0], [%1, {%3, %4}], [%2], %5;" ::"r"(target),
        "l"(&map), "r"(barrier), "r"(i), "r"(j), "h"(kBothBlocks)
        : "memory");
  } else {
    asm volatile(TMA_LOAD("2d.shared::cluster.global") " [%0], [%1, {%3, %4}], [%2];" ::"r"(target), "l"(&map),
                 "r"(barrier), "r"(i), "r"(j)
                 : "memory");
  }
}

template <bool kToPair = false>
__device__ void tma_load(u32 target, const TensorMap& map, u32 barrier, int i, int j, int k) {
  if constexpr (kToPair) {
    asm volatile(
        TMA_LOAD("3d.shared::cluster.global") ".multicast::cluster [%0], [%1, {%3, %4, %5}], [%2], %6;" ::"r"(target),
        "l"(&map), "r"(barrier), "r"(i), "r"(j), "r"(k), "h"(kBothBlocks)
        : "memory");
  } else {
    asm volatile(TMA_LOAD("3d.shared::cluster.global") " [%0], [%1, {%3, %4, %5}], [%2];" ::"r"(target), "l"(&map),
                 "r"(barrier), "r"(i), "r"(j), "r"(k)
                 : "memory");
  }
}

/// One filter tap of consecutive output pixels, the first of which has its window's corner at (n, h, w).
template <bool kToPair = false>
__device__ void tma_load_im2col(u32 target, const TensorMap& map, u32 barrier, int c, int w, int h, int n, u16 tap_w,
                                u16 tap_h) {
  if constexpr (kToPair) {
    asm volatile(TMA_LOAD("4d.shared::cluster.global.im2col") ".multicast::cluster [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8}, %9;" ::"r"(target),
                 "l"(&map), "r"(barrier), "r"(c), "r"(w), "r"(h), "r"(n), "h"(tap_w), "h"(tap_h), "h"(kBothBlocks)
                 : "memory");
  } else {
    asm volatile(
        TMA_LOAD("4d.shared::cluster.global.im2col") " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(target),
        "l"(&map), "r"(barrier), "r"(c), "r"(w), "r"(h), "r"(n), "h"(tap_w), "h"(tap_h)
        : "memory");
  }
}
#undef TMA_LOAD

__device__ inline void tma_store(const TensorMap& map, u32 source, int i, int j) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%2, %3}], [%1];" ::"l"(&map), "r"(source),
               "r"(i), "r"(j)
               : "memory");
}

__device__ inline void tma_store_commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/// Waits until at most kPending of this thread's committed groups still read shared memory.
template <int kPending>
__device__ void tma_store_wait_read() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}
