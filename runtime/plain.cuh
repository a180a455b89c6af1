// Any pass at any rank, one output element a thread, with the shape given at run time. It is slow, but needs no
// workspace and no more alignment than an element's.
#include "kernels/device/epilogue.cuh"

struct PlainAxis {
  i64 size, taps, pad, stride, dilation, output;
};

struct PlainTensor {
  i64 channels, positions;
};

struct PlainTask {
  i64 pass, channels_last, images, group_c, group_k, outputs;
  PlainAxis axes[3];  ///< width first
  PlainTensor x, w, y;
};

enum PlainPass { kForward, kDataGradient, kFilterGradient };

struct Place {
  i64 outer, channel, position;
};

__device__ inline Place place_of(const PlainTask& task, const PlainTensor& tensor, i64 offset) {
  const i64 outer = offset / (tensor.channels * tensor.positions);
  if (task.channels_last) return {outer, offset % tensor.channels, offset / tensor.channels % tensor.positions};
  return {outer, offset / tensor.positions % tensor.channels, offset % tensor.positions};
}

__device__ inline double element_at(const PlainTask& task, const PlainTensor& tensor, const Element* data,
                                    Place place) {
  const i64 within = task.channels_last ? place.position * tensor.channels + place.channel
                                        : place.channel * tensor.positions + place.position;
  return widen(data[place.outer * tensor.channels * tensor.positions + within]);
}

/// The input position under a tap of an output's window; negative in the padding.
__device__ inline i64 input_under(const PlainTask& task, i64 output, i64 tap) {
  i64 position = 0;
  i64 step = 1;
  for (const PlainAxis& axis : task.axes) {
    const i64 coordinate = output % axis.output * axis.stride - axis.pad + tap % axis.taps * axis.dilation;
    if (coordinate < 0 || coordinate >= axis.size) return -1;
    position += coordinate * step;
    step *= axis.size;
    output /= axis.output;
    tap /= axis.taps;
  }
  return position;
}

/// The output whose window has that tap on an input position; negative if there is none.
__device__ inline i64 output_over(const PlainTask& task, i64 input, i64 tap) {
  i64 position = 0;
  i64 step = 1;
  for (const PlainAxis& axis : task.axes) {
    const i64 start = input % axis.size + axis.pad - tap % axis.taps * axis.dilation;
    if (start < 0 || start % axis.stride != 0 || start / axis.stride >= axis.output) return -1;
    position += start / axis.stride * step;
    step *= axis.output;
    input /= axis.size;
    tap /= axis.taps;
  }
  return position;
}

__device__ inline double forward_sum(const PlainTask& task, const Element* x, const Element* w, Place y) {
  const i64 first = y.channel / task.group_k * task.group_c;
  double sum = 0;
  for (i64 tap = 0; tap < task.w.positions; ++tap) {
    const i64 input = input_under(task, y.position, tap);
    for (i64 c = 0; input >= 0 && c < task.group_c; ++c)
      sum +=
          element_at(task, task.x, x, {y.outer, first + c, input}) * element_at(task, task.w, w, {y.channel, c, tap});
  }
  return sum;
}

__device__ inline double data_gradient_sum(const PlainTask& task, const Element* w, const Element* y, Place x) {
  const i64 first = x.channel / task.group_c * task.group_k;
  double sum = 0;
  for (i64 tap = 0; tap < task.w.positions; ++tap) {
    const i64 output = output_over(task, x.position, tap);
    for (i64 k = first; output >= 0 && k < first + task.group_k; ++k) {
      sum += element_at(task, task.y, y, {x.outer, k, output}) *
             element_at(task, task.w, w, {k, x.channel % task.group_c, tap});
    }
  }
  return sum;
}

__device__ inline double filter_gradient_sum(const PlainTask& task, const Element* x, const Element* y, Place w) {
  const i64 c = w.outer / task.group_k * task.group_c + w.channel;
  double sum = 0;
  for (i64 output = 0; output < task.y.positions; ++output) {
    const i64 input = input_under(task, output, w.position);
    for (i64 n = 0; input >= 0 && n < task.images; ++n)
      sum += element_at(task, task.x, x, {n, c, input}) * element_at(task, task.y, y, {n, w.outer, output});
  }
  return sum;
}

extern "C" __global__ void convolve(Element* x, Element* w, Element* y, Addends addends, PlainTask task, i64 threads) {
  for (i64 i = i64(blockIdx.x) * kThreads + threadIdx.x; i < task.outputs; i += threads) {
    if (task.pass == kDataGradient) {
      x[i] = narrow<Element>(data_gradient_sum(task, w, y, place_of(task, task.x, i)));
    } else if (task.pass == kFilterGradient) {
      w[i] = narrow<Element>(filter_gradient_sum(task, x, y, place_of(task, task.w, i)));
    } else {
      const Place place = place_of(task, task.y, i);
      double sum = forward_sum(task, x, w, place);
      if (Epilogue::bias) sum += widen(addends.bias[place.channel]);
      if (Epilogue::residual) sum += widen(addends.residual[i]);
      y[i] = narrow<Element>(activated(sum));
    }
  }
}
