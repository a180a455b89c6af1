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

__device__ inline void tma_load(u32 target, const TensorMap& map, u32 barrier, int c, int w, int h, int d, int n) {
  asm volatile(TMA_LOAD("5d.shared::cluster.global") " [%0], [%1, {%3, %4, %5, %6, %7}], [%2];" ::"r"(target),
               "l"(&map), "r"(barrier), "r"(c), "r"(w), "r"(h), "r"(d), "r"(n)
               : "memory");
}

/// One filter tap of consecutive output pixels. The first has its window's corner at `at` in image `n`, and the tap
/// lies `offset` further on.
template <bool kToPair = false>
__device__ void tma_load_im2col(u32 target, const TensorMap& map, u32 barrier, int c, const int (&at)[2], int n,
                                const u32 (&offset)[2]) {
  const u16 w = offset[0];
  const u16 h = offset[1];
  if constexpr (kToPair) {
    asm volatile(TMA_LOAD("4d.shared::cluster.global.im2col") ".multicast::cluster [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8}, %9;" ::"r"(target),
                 "l"(&map), "r"(barrier), "r"(c), "r"(at[0]), "r"(at[1]), "r"(n), "h"(w), "h"(h), "h"(kBothBlocks)
                 : "memory");
  } else {
    asm volatile(
        TMA_LOAD("4d.shared::cluster.global.im2col") " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(target),
        "l"(&map), "r"(barrier), "r"(c), "r"(at[0]), "r"(at[1]), "r"(n), "h"(w), "h"(h)
        : "memory");
  }
}

template <bool kToPair = false>
__device__ void tma_load_im2col(u32 target, const TensorMap& map, u32 barrier, int c, const int (&at)[3], int n,
                                const u32 (&offset)[3]) {
  const u16 w = offset[0];
  const u16 h = offset[1];
  const u16 d = offset[2];
  if constexpr (kToPair) {
    asm volatile(TMA_LOAD("5d.shared::cluster.global.im2col") ".multicast::cluster [%0], [%1, {%3, %4, %5, %6, %7}], [%2], {%8, %9, %10}, %11;" ::"r"(target),
                 "l"(&map), "r"(barrier), "r"(c), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(n), "h"(w), "h"(h), "h"(d), "h"(kBothBlocks)
                 : "memory");
  } else {
    asm volatile(
        TMA_LOAD("5d.shared::cluster.global.im2col") " [%0], [%1, {%3, %4, %5, %6, %7}], [%2], {%8, %9, %10};" ::"r"(
            target),
        "l"(&map), "r"(barrier), "r"(c), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(n), "h"(w), "h"(h), "h"(d)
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
