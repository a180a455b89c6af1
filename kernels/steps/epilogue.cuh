// An epilogue by itself, from the packed sums to the output, which may be the same memory.
#include "kernels/device/epilogue.cuh"
#include "kernels/steps/pieces.cuh"

/// No 8-bit type could hold them.
using StoredSum = Either<sizeof(Element) == 1, Sum, Element>::Type;

extern "C" __global__ void __launch_bounds__(Layout::threads)
    convolve(const StoredSum* from, Result* to, const __grid_constant__ Sizes sizes, StepTensors steps, int width) {
  with_own_piece(sizes, width, [&](const auto piece) {
    constexpr int kCount = decltype(piece)::kCount;
    const auto offset = [&](int pitch) { return piece.offset(sizes.positions, pitch); };
    const auto given = ChannelValues<kCount, StoredSum>(from + offset(Layout::channels));
    Vector<Sum, kCount> sums;
#pragma unroll
    for (int i = 0; i < kCount; ++i) sums.at[i] = given[i];
    scale_and_shift<kCount, decltype(piece)::kChannels>(sums.at, steps, piece.channel);
    activate_with<kCount>(sums.at, steps, load_residual<kCount>(steps, offset(Layout::residual_pitch), true));
    Packed<Result, kCount>::store(to + offset(Layout::pitch), sums);
  });
}
