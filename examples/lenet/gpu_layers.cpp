#include <cublas_v2.h>
#include <cudnn.h>

#include <stdexcept>

#include "layers.hpp"

namespace lenet {
namespace {

constexpr float kOne = 1;
constexpr float kZero = 0;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}
void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}
void check(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS) throw std::runtime_error(cudnnGetErrorString(status));
}

template <class Object, class Status>
std::shared_ptr<Object> create(Status (*make)(Object**), Status (*destroy)(Object*)) {
  Object* object = nullptr;
  check(make(&object));
  return {object, destroy};
}

template <class T>
class GpuLayers : public Layers<T> {
 public:
  std::shared_ptr<T> allocate(std::size_t count) override {
    void* memory = nullptr;
    check(cudaMalloc(&memory, count * sizeof(T)));
    return {static_cast<T*>(memory), cudaFree};
  }

  void copy(const T* from, std::size_t count, T* to) override {
    check(cudaMemcpy(to, from, count * sizeof(T), cudaMemcpyDefault));
  }

  void pool(int planes, int side, const T* x, T* y) override {
    const auto pooling = create(cudnnCreatePoolingDescriptor, cudnnDestroyPoolingDescriptor);
    check(cudnnSetPooling2dDescriptor(pooling.get(), CUDNN_POOLING_MAX, CUDNN_PROPAGATE_NAN, 2, 2, 0, 0, 2, 2));
    check(cudnnPoolingForward(cudnn_.get(), pooling.get(), &kOne, tensor(1, planes, side).get(), x, &kZero,
                              tensor(1, planes, side / 2).get(), y));
  }

  void dense(int n, int inputs, int outputs, const T* x, const T* w, const T* bias, T* y) override {
    constexpr cudaDataType type = sizeof(T) == 2 ? CUDA_R_16F : CUDA_R_32F;
    check(cublasGemmEx(cublas_.get(), CUBLAS_OP_T, CUBLAS_OP_N, outputs, n, inputs, &kOne, w, type, inputs, x, type,
                       inputs, &kZero, y, type, outputs, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    check(cudnnAddTensor(cudnn_.get(), &kOne, tensor(1, outputs).get(), bias, &kOne, tensor(n, outputs).get(), y));
  }

  void relu(int n, int channels, T* x) override {
    const auto activation = create(cudnnCreateActivationDescriptor, cudnnDestroyActivationDescriptor);
    check(cudnnSetActivationDescriptor(activation.get(), CUDNN_ACTIVATION_RELU, CUDNN_PROPAGATE_NAN, 0));
    const auto shape = tensor(n, channels);
    check(cudnnActivationForward(cudnn_.get(), activation.get(), &kOne, shape.get(), x, &kZero, shape.get(), x));
  }

  void lrn(int n, int channels, const T* x, T* y) override {
    const auto norm = create(cudnnCreateLRNDescriptor, cudnnDestroyLRNDescriptor);
    check(cudnnSetLRNDescriptor(norm.get(), kLrnSize, kLrnAlpha, kLrnBeta, 1));
    const auto shape = tensor(n, channels);
    check(cudnnLRNCrossChannelForward(cudnn_.get(), norm.get(), CUDNN_LRN_CROSS_CHANNEL_DIM1, &kOne, shape.get(), x,
                                      &kZero, shape.get(), y));
  }

  void softmax(int n, int channels, const T* x, T* y) override {
    const auto shape = tensor(n, channels);
    check(cudnnSoftmaxForward(cudnn_.get(), CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_CHANNEL, &kOne, shape.get(), x,
                              &kZero, shape.get(), y));
  }

 private:
  static std::shared_ptr<cudnnTensorStruct> tensor(int n, int channels, int side = 1) {
    auto shape = create(cudnnCreateTensorDescriptor, cudnnDestroyTensorDescriptor);
    check(cudnnSetTensor4dDescriptor(shape.get(), CUDNN_TENSOR_NCHW,
                                     sizeof(T) == 2 ? CUDNN_DATA_HALF : CUDNN_DATA_FLOAT, n, channels, side, side));
    return shape;
  }

  std::shared_ptr<cudnnContext> cudnn_ = create(cudnnCreate, cudnnDestroy);
  std::shared_ptr<cublasContext> cublas_ = create(cublasCreate, cublasDestroy);
};

}  // namespace

template <class T>
std::unique_ptr<Layers<T>> make_gpu_layers() {
  return std::make_unique<GpuLayers<T>>();
}
template std::unique_ptr<Layers<float>> make_gpu_layers();
template std::unique_ptr<Layers<__half>> make_gpu_layers();

}  // namespace lenet
