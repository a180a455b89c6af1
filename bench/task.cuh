// The GPU side of the verifier. All sizes come at run time, so it is compiled once for each data type and kind of task.
// In one kernel, every kind would have the registers of the largest, and too few threads to keep the memory busy.
#include "bench/eight_bits.hpp"
#include "bench/task.hpp"

using convtune::Findings;
using convtune::Task;

constexpr auto kKind = static_cast<Task::Kind>(Chosen::kind);

template <class T>
struct Conversion {
  static __device__ double value(T element) { return widen(element); }
  static __device__ T nearest(double number) { return narrow<T>(number); }
};

template <class T, class Code>
struct ConversionBy {
  static __device__ double value(T element) { return Code::value(element.bits); }
  static __device__ T nearest(double number) { return {Code::nearest(number)}; }
};
template <>
struct Conversion<Fp8> : ConversionBy<Fp8, convtune::Fp8Code> {};
template <>
struct Conversion<Int8> : ConversionBy<Int8, convtune::Int8Code> {};

struct ElementAccess {
  using Own = Conversion<Element>;

  static __device__ double load(const void* tensor, i64 index) {
    return Own::value(static_cast<const Element*>(tensor)[index]);
  }
  static __device__ double load_wide(const void* tensor, i64 index) {
    return static_cast<const SumOf<Element>::Type*>(tensor)[index];
  }
  static __device__ void store(void* tensor, i64 index, double value) {
    static_cast<Element*>(tensor)[index] = Own::nearest(value);
  }
  static __device__ void add(double* sum, double value) { atomicAdd(sum, value); }
  static __device__ double round(double value) { return Own::value(Own::nearest(value)); }
};

__device__ inline i64 first_item() { return i64{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline i64 item_stride() { return i64{gridDim.x} * blockDim.x; }

extern "C" __global__ void __launch_bounds__(256) run_task(const __grid_constant__ Task task, Findings* all) {
  Findings own;
  for (i64 item = first_item(); item < task.items; item += item_stride())
    convtune::run_item<ElementAccess>(kKind, task, item, own);
  if (own.count > 0) {
    atomicAdd(&all->count, own.count);
    atomicMin(&all->first, own.first);
  }
  if (kKind == Task::Kind::fingerprint) {
    for (int lanes = kWarpSize / 2; lanes > 0; lanes /= 2)
      own.fingerprint += __shfl_xor_sync(kAllLanes, own.fingerprint, lanes);
    if (threadIdx.x % kWarpSize == 0) atomicAdd(&all->fingerprint, own.fingerprint);
  }
  // Doubles that are not negative are ordered as their bits are.
  if (own.worst_error > *static_cast<volatile double*>(&all->worst_error)) {
    atomicMax(reinterpret_cast<u64*>(&all->worst_error), static_cast<u64>(__double_as_longlong(own.worst_error)));
  }
}
