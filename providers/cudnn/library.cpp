#include "providers/cudnn/library.hpp"

#include <fmt/format.h>

#include <array>

#include "core/error.hpp"
#include "kernels/blas.hpp"
#include "kernels/compiler.hpp"

namespace convtune {
namespace {

/// cuDNN's last message lists the failed checks from the innermost out, each after the C++ that made it.
std::string first_cause() {
  std::array<char, 1024> buffer{};
  cudnnGetLastErrorString(buffer.data(), buffer.size());
  std::string_view message = buffer.data();
  constexpr std::string_view marker = "Reason: ";
  if (const auto reason = message.find(marker); reason != std::string_view::npos)
    message.remove_prefix(reason + marker.size());
  return std::string(message.substr(0, std::min<std::size_t>(message.find('\n'), 160)));
}

}  // namespace

std::string cudnn_version() {
  const std::size_t number = cudnnGetVersion();
  return fmt::format("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
}

ProviderInfo cudnn_provider_outline(std::string name) {
  return {.name = std::move(name),
          .vendor = true,
          .versions = {{"cudnn", cudnn_version()}, {"cublas", ""}, {"nvrtc", nvrtc_version()}}};
}

void check_cudnn(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  cudaGetLastError();
  const std::string cause = first_cause();
  const std::string message = fmt::format("{}{}{}", cudnnGetErrorString(status), cause.empty() ? "" : ": ", cause);
  if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
      status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED)
    throw OutOfMemory(message);
  throw Unsupported(message);
}

cudnnHandle_t CudnnHandle::get() {
  if (!handle_) {
    load_cublas();  // cuDNN asks for it by name, and may not know its folder
    cudnnHandle_t handle = nullptr;
    if (const auto status = cudnnCreate(&handle); status != CUDNN_STATUS_SUCCESS) {
      throw MachineError(fmt::format("cuDNN {} does not start on this GPU: {}. See convtune doctor", cudnn_version(),
                                     cudnnGetErrorString(status)));
    }
    handle_.reset(handle);
  }
  return handle_.get();
}

cudnnHandle_t CudnnHandle::on(cudaStream_t stream) {
  if (stream != stream_) check_cudnn(cudnnSetStream(get(), stream));
  stream_ = stream;
  return get();
}

CudnnHandlePool::Loan CudnnHandlePool::borrow() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(&handles_.emplace_back());
  Loan loan(idle_.back(), [this](CudnnHandle* handle) {
    const std::scoped_lock returning(mutex_);
    idle_.push_back(handle);
  });
  idle_.pop_back();
  return loan;
}

cudnnDataType_t storage_type(DataType type) {
  constexpr std::array types{CUDNN_DATA_HALF,   CUDNN_DATA_BFLOAT16, CUDNN_DATA_FLOAT, CUDNN_DATA_FLOAT,
                             CUDNN_DATA_DOUBLE, CUDNN_DATA_FP8_E4M3, CUDNN_DATA_INT8};
  return types.at(static_cast<std::size_t>(type));
}

cudnnDataType_t compute_type(DataType type) { return type == DataType::int8 ? CUDNN_DATA_INT32 : step_type(type); }

cudnnDataType_t step_type(DataType type) { return type == DataType::fp64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT; }

}  // namespace convtune
