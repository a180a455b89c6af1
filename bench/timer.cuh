// The GPU side of the timer. It is apart from the verifier's so that a run need not wait for that to compile.

/// Fills the L2 with clean lines of a buffer of zeros. Writing instead would leave the timed kernel their write-back.
extern "C" __global__ void flush_l2(Vector<int, 4>* zeros, i64 count) {
  int seen = 0;
  for (i64 i = i64{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += i64{gridDim.x} * blockDim.x)
    seen |= zeros[i].at[0];
  if (seen != 0) zeros[0].at[0] = 0;  // never, but the compiler cannot know
}

extern "C" __global__ void do_nothing() {}
