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
  if constexpr (Epilogue::bias) {
    const Element* bias = addends.bias + first / Layout::channel_step % Layout::channels;
    if constexpr (Layout::channel_step == 1) {
      add_elements<Layout::width>(sums.at, bias);
    } else {
#pragma unroll
      for (Sum& sum : sums.at) sum += widen(*bias);
    }
  }
  if constexpr (Epilogue::residual) add_elements<Layout::width>(sums.at, addends.residual + first);
  activate<Layout::width>(sums.at);
  Packed<Element, Layout::width>::store(y + first, sums);
}
