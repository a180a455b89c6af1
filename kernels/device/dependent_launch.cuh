// Programmatic dependent launch: a kernel's set-up overlaps the end of the kernel before it. Before compute capability
// 9.0, and in a launch that does not ask for it, the stream's own order holds and these do nothing.
#pragma once

/// No thread may touch an operand or the workspace before this.
__device__ inline void wait_for_predecessor() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Lets the next kernel start its set-up. Its own wait still lasts until this kernel has finished.
__device__ inline void release_successor() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}
