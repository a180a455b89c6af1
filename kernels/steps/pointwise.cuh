// An epilogue by itself, in place on the output. A thread takes one piece of up to 16 bytes.
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/epilogue.cuh"

extern "C" __global__ void __launch_bounds__(Layout::threads) convolve(Element* y, Addends addends, i64 elements) {
  const Index first = (Index(blockIdx.x) * Layout::threads + threadIdx.x) * Layout::width;
  wait_for_predecessor();
  release_successor();
  if (first >= elements) return;
  Vector<Sum, Layout::width> sums{};
  add_elements<Layout::width>(sums.at, y + first);
  const int channel = first / Layout::channel_step % Layout::channels;
  if constexpr (Layout::channel_step == 1) {
    finish<Layout::width>(sums.at, addends, channel, first);
  } else {
    finish_within_channel<Layout::width>(sums.at, addends, channel, first);
  }
  Packed<Element, Layout::width>::store(y + first, sums);
}
