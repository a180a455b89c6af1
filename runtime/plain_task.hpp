// The plain kernel's argument. The host compiler and NVRTC both build this file.
#pragma once

namespace convtune::plain {

struct PlainAxis {
  long long size, taps, pad, stride, dilation, output;
  long long upsampling;  ///< 1 or 2
};

/// As it is stored.
struct PlainTensor {
  long long channels, positions, pitch;
};

/// The statistics take a launch of their own, after the pass's.
enum class PlainWork { convolution, filter_gradient, statistics };

struct PlainTask {
  PlainWork work;
  bool writes_x;
  bool channels_last;
  long long images, group_c, group_k;
  long long outputs;  ///< elements, or means
  PlainAxis axes[3];  ///< width first
  PlainTensor x, w, y, residual;
};

}  // namespace convtune::plain
