// Writes the whole im2col matrix to global memory, one element a thread, for cuBLAS to multiply.
// Channels last gives [group][pixel][depth]; channels first gives [image][group][depth][pixel of the image].
#include "kernels/device/im2col_matrix.cuh"

extern "C" __global__ void convolve(const Element* __restrict__ x, Element* __restrict__ matrix,
                                    const __grid_constant__ Sizes sizes) {
  const i64 pixels = sizes.pixels;
  const i64 count = pixels * Shape::depth * Shape::groups;
  for (i64 i = i64{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += i64{gridDim.x} * blockDim.x) {
    i64 pixel, column, group;
    if (Shape::channels_last) {
      const i64 row = i / Shape::depth;
      column = i % Shape::depth;
      group = Shape::groups == 1 ? 0 : row / pixels;
      pixel = row - group * pixels;
    } else {
      const i64 plane = sizes.positions.quotient(i);
      column = plane % Shape::depth;
      group = plane / Shape::depth % Shape::groups;
      pixel = plane / Shape::depth / Shape::groups * sizes.positions + sizes.positions.remainder(i);
    }
    const Position corner = window_corner(sizes, pixel, group);
    const Position step = Im2colColumn(column).step(sizes);
    matrix[i] = is_inside(sizes, corner, step) ? x[corner.offset + step.offset] : Element{};
  }
}
