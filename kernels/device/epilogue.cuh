// What happens to a sum on its way out, in the sum's own precision: the scales, the bias, and the activation with the
// residual before or after it. The statistics are in moments.cuh.
//
// No load here is an __ldg, which the compiler may move ahead of the wait for the kernel that writes the value.
#pragma once
#include "kernels/device/activation.cuh"

constexpr bool kHasEpilogue = Epilogue::scale || Epilogue::bias || Epilogue::residual || Epilogue::activation != 0 ||
                              Epilogue::tensor_scale || Epilogue::output_scale;

/// The scale and the bias, of kCount sums in kChannels neighbouring channels: one each, or one for all.
template <int kCount, int kChannels = kCount>
__device__ void scale_and_shift(Sum* sums, const StepTensors& steps, int channel, bool present = true) {
  if constexpr (Epilogue::tensor_scale) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) sums[i] *= *steps.tensor_scale;
  }
  if constexpr (Epilogue::scale) {
    const ChannelValues<kChannels, Sum> scale(steps.scale + channel, present);
#pragma unroll
    for (int i = 0; i < kCount; ++i) sums[i] *= scale[i % kChannels];
  }
  if constexpr (Epilogue::bias) {
    const ChannelValues<kChannels, Bias> bias(steps.bias + channel, present);
#pragma unroll
    for (int i = 0; i < kCount; ++i) sums[i] += bias[i % kChannels];
  }
}

/// The rest of the epilogue. `residual` is a Packed of as many elements, and is not read if the problem has none.
template <int kCount, class Residual>
__device__ void activate_with(Sum* sums, const StepTensors& steps, const Residual& residual) {
  const auto added = [&](int i) {
    if constexpr (sizeof(Result) == 1) {
      return residual.widened(i) * *steps.residual_scale;
    } else {
      return residual.widened(i);
    }
  };
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if constexpr (Epilogue::residual && !Epilogue::residual_last) sums[i] += added(i);
    sums[i] = activated<Epilogue>(sums[i]);
    if constexpr (Epilogue::residual_last) sums[i] += added(i);
    if constexpr (Epilogue::output_scale) sums[i] *= *steps.output_scale;
  }
}

/// kCount neighbouring elements of the residual, which must be aligned as a whole.
template <int kCount>
__device__ Packed<Result, kCount> load_residual(const StepTensors& steps, i64 offset, bool present) {
  return Packed<Result, kCount>::load_or_zero(steps.residual + offset, Epilogue::residual && present);
}

/// The whole epilogue, for neighbouring channels of one pixel.
template <int kCount>
__device__ void finish(Sum* sums, const StepTensors& steps, int channel, i64 residual_offset, bool present = true) {
  scale_and_shift<kCount>(sums, steps, channel);
  activate_with<kCount>(sums, steps, load_residual<kCount>(steps, residual_offset, present));
}

/// The same for neighbouring pixels of one channel.
template <int kCount>
__device__ void finish_within_channel(Sum* sums, const StepTensors& steps, int channel, i64 residual_offset) {
  scale_and_shift<kCount, 1>(sums, steps, channel);
  activate_with<kCount>(sums, steps, load_residual<kCount>(steps, residual_offset, true));
}
