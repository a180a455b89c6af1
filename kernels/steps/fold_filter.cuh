// Adds each tap of a filter to the one before it, along the upsampled axes, which so gain a tap. A thread writes one
// piece of neighbouring channels, or with channels first one element.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/vectors.cuh"

using Piece = Packed<Element, Layout::width>;

constexpr int kFoldedT = Layout::t + Layout::folds_d;
constexpr int kFoldedR = Layout::r + Layout::folds_h;
constexpr int kFoldedS = Layout::s + Layout::folds_w;

extern "C" __global__ void __launch_bounds__(Layout::threads)
    convolve(const Element* filter, Element* folded, i64 pieces) {
  const i64 piece = i64{blockIdx.x} * Layout::threads + threadIdx.x;
  const i64 tap = piece / Layout::tap_pieces;
  const i64 outer = tap / kFoldedS / kFoldedR / kFoldedT;
  const int last_t = tap / kFoldedS / kFoldedR % kFoldedT;
  const int last_r = tap / kFoldedS % kFoldedR;
  const int last_s = tap % kFoldedS;
  wait_for_predecessor();
  release_successor();
  if (piece >= pieces) return;

  Vector<SumOf<Element>::Type, Layout::width> sums{};
#pragma unroll
  for (int term = 0; term < 1 << (Layout::folds_d + Layout::folds_h + Layout::folds_w); ++term) {
    const int t = last_t - (term & Layout::folds_d);
    const int r = last_r - (term >> Layout::folds_d & Layout::folds_h);
    const int s = last_s - (term >> (Layout::folds_d + Layout::folds_h) & Layout::folds_w);
    const bool exists = t >= 0 && t < Layout::t && r >= 0 && r < Layout::r && s >= 0 && s < Layout::s;
    const i64 source = (((outer * Layout::t + t) * Layout::r + r) * Layout::s + s) * Layout::tap_pieces;
    const Piece given = Piece::load_or_zero(filter + (source + piece % Layout::tap_pieces) * Layout::width, exists);
#pragma unroll
    for (int i = 0; i < Layout::width; ++i) sums.at[i] += given.widened(i);
  }
  Piece::store(folded + piece * Layout::width, sums);
}
