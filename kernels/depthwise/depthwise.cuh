// Depthwise convolution in every pass and rank, channels last, on the FMA units.
//
// A thread takes tile_p by tile_q outputs of `vector` channels in one plane, and the patch of the input under them. A
// block's `lanes` threads lie side by side along the channels, and its `tiles` such rows of threads share their
// filters.
#include "kernels/depthwise/filter_sums.cuh"
#include "kernels/depthwise/image_sums.cuh"

extern "C" __global__ void __launch_bounds__(kThreads)
    convolve(const Element* first, const Element* second, Element* output, const __grid_constant__ Sizes sizes,
             StepTensors steps) {
  if constexpr (Shape::weight_gradient) {
    sum_filters(first, second, output, sizes);
  } else {
    sum_images<(Config::sliding > 0)>(first, second, output, sizes, steps);
  }
}
