// Any pass at any rank, one output element a thread, with the shape given at run time. It is slow, but needs no
// workspace and no more alignment than an element's.
#include "kernels/device/epilogue.cuh"
#include "kernels/device/prologue.cuh"

// Its source is pasted after that of plain_task.hpp.
using namespace convtune::plain;

struct Place {
  i64 outer, channel, position;
};

__device__ inline Place place_of(const PlainTask& task, const PlainTensor& tensor, i64 offset) {
  const i64 outer = offset / (tensor.channels * tensor.positions);
  if (task.channels_last) return {outer, offset % tensor.channels, offset / tensor.channels % tensor.positions};
  return {outer, offset / tensor.positions % tensor.channels, offset % tensor.positions};
}

__device__ inline i64 offset_of(const PlainTask& task, const PlainTensor& tensor, Place place) {
  const i64 within = task.channels_last ? place.position * tensor.pitch + place.channel
                                        : place.channel * tensor.positions + place.position;
  return place.outer * tensor.pitch * tensor.positions + within;
}

template <class T>
__device__ double element_at(const PlainTask& task, const PlainTensor& tensor, const T* data, Place place) {
  return widen(data[offset_of(task, tensor, place)]);
}

/// Of the image that the filter meets, after the prologue.
__device__ inline double input_at(const PlainTask& task, const PlainTensor& tensor, const Element* data,
                                  const StepTensors& steps, Place place) {
  Sum value = element_at(task, tensor, data, place);
  apply_prologue<1, 1>(&value, steps, place.outer, tensor.channels, place.channel);
  return widen(narrow<Element>(value));
}

/// The stored input position under a tap of an output's window; negative in the padding.
__device__ inline i64 input_under(const PlainTask& task, i64 output, i64 tap) {
  i64 position = 0;
  i64 step = 1;
  for (const PlainAxis& axis : task.axes) {
    const i64 coordinate = output % axis.output * axis.stride - axis.pad + tap % axis.taps * axis.dilation;
    if (coordinate < 0 || coordinate >= axis.size) return -1;
    position += coordinate / axis.upsampling * step;
    step *= axis.size / axis.upsampling;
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

__device__ inline double forward_sum(const PlainTask& task, const Element* x, const Element* w,
                                     const StepTensors& steps, Place y) {
  const i64 first = y.channel / task.group_k * task.group_c;
  double sum = 0;
  for (i64 tap = 0; tap < task.w.positions; ++tap) {
    const i64 input = input_under(task, y.position, tap);
    for (i64 c = 0; input >= 0 && c < task.group_c; ++c)
      sum += input_at(task, task.x, x, steps, {y.outer, first + c, input}) *
             element_at(task, task.w, w, {y.channel, c, tap});
  }
  return sum;
}

__device__ inline double data_gradient_sum(const PlainTask& task, const Element* w, const Element* y,
                                           const StepTensors& steps, Place x) {
  const i64 first = x.channel / task.group_c * task.group_k;
  double sum = 0;
  for (i64 tap = 0; tap < task.w.positions; ++tap) {
    const i64 output = output_over(task, x.position, tap);
    for (i64 k = first; output >= 0 && k < first + task.group_k; ++k) {
      sum += input_at(task, task.y, y, steps, {x.outer, k, output}) *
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

/// One mean and its variance, of which there are `task.outputs`.
__device__ inline void write_statistic(const PlainTask& task, const PlainTensor& tensor, const Result* data,
                                       Sum* statistics, i64 i) {
  const i64 count = task.images * tensor.positions / (task.outputs / tensor.channels);
  const auto average = [&](auto term) {
    double sum = 0;
    for (i64 j = 0, pixel = i / tensor.channels * count; j < count; ++j, ++pixel)
      sum += term(
          element_at(task, tensor, data, {pixel / tensor.positions, i % tensor.channels, pixel % tensor.positions}));
    return sum / count;
  };
  const double mean = average([](double value) { return value; });
  statistics[i] = mean;
  statistics[task.outputs + i] = average([&](double value) { return (value - mean) * (value - mean); });
}

extern "C" __global__ void convolve(Element* x, Element* w, Element* y, StepTensors steps, PlainTask task,
                                    i64 threads) {
  const PlainTensor image = task.writes_x ? task.x : task.y;
  Result* output = reinterpret_cast<Result*>(task.writes_x ? x : y);
  for (i64 i = i64(blockIdx.x) * kThreads + threadIdx.x; i < task.outputs; i += threads) {
    if (task.work == PlainWork::statistics) {
      write_statistic(task, image, output, steps.statistics, i);
    } else if (task.work == PlainWork::filter_gradient) {
      w[i] = narrow<Element>(filter_gradient_sum(task, x, y, place_of(task, task.w, i)));
    } else {
      const Place place = place_of(task, image, i);
      Sum sum = task.writes_x ? data_gradient_sum(task, w, y, steps, place) : forward_sum(task, x, w, steps, place);
      finish<1>(&sum, steps, place.channel, offset_of(task, task.residual, place));
      output[offset_of(task, image, place)] = narrow<Result>(sum);
    }
  }
}
