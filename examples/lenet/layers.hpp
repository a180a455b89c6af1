// LeNet's layers other than its convolutions. Tensors are packed, with channels first.
#pragma once

#include <cuda_fp16.h>

#include <cstddef>
#include <memory>

namespace lenet {

// As in train.py.
constexpr int kLrnSize = 5;
constexpr double kLrnAlpha = 0.1;
constexpr double kLrnBeta = 0.75;

/// `T` is float or __half.
template <class T>
class Layers {
 public:
  virtual ~Layers() = default;

  /// Memory for the layers to work on.
  virtual std::shared_ptr<T> allocate(std::size_t count) = 0;
  /// Between the host and that memory, either way, once the layers before it have finished.
  virtual void copy(const T* from, std::size_t count, T* to) = 0;

  /// The largest of each 2 x 2 square, in `planes` planes of `side` x `side`.
  virtual void pool(int planes, int side, const T* x, T* y) = 0;
  /// `w` has a row for each output.
  virtual void dense(int n, int inputs, int outputs, const T* x, const T* w, const T* bias, T* y) = 0;
  virtual void relu(int n, int channels, T* x) = 0;
  virtual void lrn(int n, int channels, const T* x, T* y) = 0;
  virtual void softmax(int n, int channels, const T* x, T* y) = 0;
};

/// cuBLAS and cuDNN, on the default stream of the current GPU.
template <class T>
std::unique_ptr<Layers<T>> make_gpu_layers();

/// Plain loops, so that the example also runs with no GPU.
template <class T>
std::unique_ptr<Layers<T>> make_cpu_layers();

}  // namespace lenet
