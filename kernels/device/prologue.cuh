// What happens to an input before the filter meets it: the scale and shift, and the activation.
#pragma once
#include "kernels/device/activation.cuh"

/// For kCount values of one image, in kChannels neighbouring channels of its `channels`: one each, or one for all.
template <int kCount, int kChannels>
__device__ void apply_prologue(Sum* values, const StepTensors& steps, i64 image, i64 channels, int channel) {
  if constexpr (Prologue::affine) {
    const i64 first = (Prologue::by_image ? image * channels : 0) + channel;
    const ChannelValues<kChannels, Sum> scale(steps.input_scale + first);
    const ChannelValues<kChannels, Sum> shift(steps.input_shift + first);
#pragma unroll
    for (int i = 0; i < kCount; ++i) values[i] = values[i] * scale[i % kChannels] + shift[i % kChannels];
  }
#pragma unroll
  for (int i = 0; i < kCount; ++i) values[i] = activated<Prologue>(values[i]);
}
