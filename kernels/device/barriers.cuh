// PTX of compute capability 9.0 for synchronising: transaction barriers, named barriers and clusters.
// Barriers and buffers are named by their 32-bit shared-memory addresses.
#pragma once

#include "kernels/device/types.cuh"

constexpr int kBarrierBytes = 8;

__device__ inline void init_barrier(u32 barrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/// Makes this thread's writes to shared memory visible to TMA and to wgmma.
__device__ inline void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// Makes newly initialised barriers visible to the rest of the cluster at the next sync_cluster.
__device__ inline void fence_barrier_init() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

/// Waits until the phase of this parity is complete. On a new barrier, parity 1 counts as complete.
__device__ inline void wait_for(u32 barrier, u32 parity) {
  asm volatile(
      "{ .reg .pred done;\n"
      "retry: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra retry; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

/// As wait_for, when other blocks' ordinary data comes with the phase.
__device__ inline void wait_for_cluster_data(u32 barrier, u32 parity) {
  asm volatile(
      "{ .reg .pred done;\n"
      "retry: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra retry; }" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

__device__ inline void arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/// Arrives, and holds the phase open until `bytes` more have landed.
__device__ inline void arrive_expecting(u32 barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

/// The same address in another block of the cluster.
__device__ inline u32 map_shared_rank(u32 address, u32 rank) {
  u32 remote;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(rank));
  return remote;
}

__device__ inline void arrive_remote(u32 remote_barrier) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(remote_barrier) : "memory");
}

/// Writes 16 bytes into a block of the cluster and counts them on that block's barrier.
__device__ inline void st_async(u32 remote_target, u32 remote_barrier, float a, float b, float c, float d) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%2, %3, %4, %5}, [%1];" ::"r"(
                   remote_target),
               "r"(remote_barrier), "f"(a), "f"(b), "f"(c), "f"(d)
               : "memory");
}

__device__ inline void st_async(u32 remote_target, u32 remote_barrier, int a, int b, int c, int d) {
  st_async(remote_target, remote_barrier, __uint_as_float(a), __uint_as_float(b), __uint_as_float(c),
           __uint_as_float(d));
}

/// Every thread of the cluster. It orders no ordinary data, which would cost a full memory fence.
__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

/// Named barriers 1 to 15; `threads` counts those that wait and those that only signal.
__device__ inline void named_barrier_sync(int name, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

__device__ inline void named_barrier_arrive(int name, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

/// True in one lane of a converged warp, always the same. The compiler knows it, and keeps that lane's code uniform.
__device__ inline bool elect_one() {
  u32 elected;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.u32 %0, 1, 0, one; }" : "=r"(elected));
  return elected != 0;
}

/// Read through a shuffle, so that the compiler knows it is the same across the warp.
__device__ inline int warp_index() { return __shfl_sync(kAllLanes, static_cast<int>(threadIdx.x) / kWarpSize, 0); }

/// One side's place in a ring of buffers between a producer and the consumer warps, with the ring's barriers.
template <int kStages>
struct Ring {
  static constexpr int kBytes = 2 * kStages * kBarrierBytes;

  u32 barriers;
  u32 stage = 0;
  u32 phase = 0;  ///< its parity

  __device__ u32 full() const { return barriers + stage * kBarrierBytes; }
  __device__ u32 empty() const { return full() + kStages * kBarrierBytes; }

  /// Called by one thread.
  __device__ void init(int consumer_arrivals) const {
#pragma unroll
    for (int i = 0; i < kStages; ++i) {
      init_barrier(barriers + i * kBarrierBytes, 1);
      init_barrier(barriers + (kStages + i) * kBarrierBytes, consumer_arrivals);
    }
  }

  __device__ void wait_until_empty() const { wait_for(empty(), phase ^ 1); }
  __device__ void wait_until_full() const { wait_for(full(), phase); }

  template <int kCount = 1>
  __device__ void advance() {
    stage += kCount % kStages;
    phase ^= kCount / kStages % 2;
    if (stage >= kStages) {
      stage -= kStages;
      phase ^= 1;
    }
  }

  __device__ void advance(u32 count) {
    phase ^= (stage + count) / kStages % 2;
    stage = (stage + count) % kStages;
  }
};
