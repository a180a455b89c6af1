#include "providers/cudnn/legacy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "core/error.hpp"
#include "kernels/blas.hpp"
#include "providers/cudnn/library.hpp"

namespace convtune {
namespace {

// In the order of cuDNN's enums.
constexpr std::array kAlgorithmNames{"implicit_gemm", "implicit_precomp_gemm", "gemm", "direct", "fft", "fft_tiling",
                                     "winograd",      "winograd_nonfused"};
constexpr std::array kMathNames{"default", "tensor_op", "tensor_op_allow_conversion", "fma"};
static_assert(kAlgorithmNames.size() == CUDNN_CONVOLUTION_FWD_ALGO_COUNT && CUDNN_FMA_MATH == 3);

struct LegacyConfig {
  cudnnConvolutionFwdAlgo_t algorithm;
  cudnnMathType_t math;

  std::string text() const {
    return fmt::format("algo={} math={}", kAlgorithmNames.at(algorithm), kMathNames.at(math));
  }
};

std::vector<LegacyConfig> all_legacy_configs() {
  std::vector<LegacyConfig> configs;
  for (const auto math :
       {CUDNN_TENSOR_OP_MATH, CUDNN_DEFAULT_MATH, CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION, CUDNN_FMA_MATH}) {
    for (int i = 0; i < CUDNN_CONVOLUTION_FWD_ALGO_COUNT; ++i)
      configs.push_back({static_cast<cudnnConvolutionFwdAlgo_t>(i), math});
  }
  return configs;
}

LegacyConfig parse_legacy_config(const std::string& text) {
  for (const auto& config : all_legacy_configs()) {
    if (config.text() == text) return config;
  }
  throw Unsupported("bad configuration: expected one like 'algo=implicit_precomp_gemm math=tensor_op'");
}

void require_allowed_math(DataType type, cudnnMathType_t math) {
  if (type == DataType::fp32 && math != CUDNN_FMA_MATH)
    throw Unsupported("this math type may round to TF32, and fp32 is strict");
  if (type == DataType::tf32 && math == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION) {
    throw Unsupported("this math type may convert to fp16, which has less range than tf32");
  }
}

Numerics legacy_numerics(DataType type, const LegacyConfig& config) {
  if (config.algorithm >= CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD) return Numerics::winograd;
  if (config.algorithm >= CUDNN_CONVOLUTION_FWD_ALGO_FFT) return Numerics::fft;
  return type == DataType::tf32 && config.math != CUDNN_FMA_MATH ? Numerics::tf32 : Numerics::direct;
}

template <class Handle>
Handle created(cudnnStatus_t (*create)(Handle*)) {
  Handle handle = nullptr;
  check_cudnn(create(&handle));
  return handle;
}

struct LegacyDescriptors {
  Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor> x{created(cudnnCreateTensorDescriptor)};
  Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor> y{created(cudnnCreateTensorDescriptor)};
  Owned<cudnnFilterDescriptor_t, cudnnDestroyFilterDescriptor> w{created(cudnnCreateFilterDescriptor)};
  Owned<cudnnConvolutionDescriptor_t, cudnnDestroyConvolutionDescriptor> convolution{
      created(cudnnCreateConvolutionDescriptor)};

  LegacyDescriptors(const Problem& problem, cudnnMathType_t math) {
    if (problem.h.pad != problem.h.pad_end || problem.w.pad != problem.w.pad_end)
      throw Unsupported("the legacy API takes only symmetric padding");
    if (std::max({problem.x_elements(), problem.w_elements(), problem.y_elements()}) >
        std::numeric_limits<int>::max()) {
      throw Unsupported("the legacy API takes only tensors of under 2^31 elements");
    }
    const auto format = problem.layout == Layout::nhwc ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
    const auto type = storage_type(problem.dtype);
    const auto i = [](std::int64_t value) { return static_cast<int>(value); };
    check_cudnn(cudnnSetTensor4dDescriptor(x.get(), format, type, i(problem.n), i(problem.c), i(problem.h.size),
                                           i(problem.w.size)));
    check_cudnn(
        cudnnSetTensor4dDescriptor(y.get(), format, type, i(problem.n), i(problem.k), i(problem.p()), i(problem.q())));
    check_cudnn(cudnnSetFilter4dDescriptor(w.get(), type, format, i(problem.k), i(problem.group_c()), i(problem.h.taps),
                                           i(problem.w.taps)));
    check_cudnn(cudnnSetConvolution2dDescriptor(
        convolution.get(), i(problem.h.pad), i(problem.w.pad), i(problem.h.stride), i(problem.w.stride),
        i(problem.h.dilation), i(problem.w.dilation), CUDNN_CROSS_CORRELATION, compute_type(problem.dtype)));
    check_cudnn(cudnnSetConvolutionGroupCount(convolution.get(), i(problem.groups)));
    check_cudnn(cudnnSetConvolutionMathType(convolution.get(), math));
  }

  std::int64_t workspace_bytes(cudnnHandle_t handle, cudnnConvolutionFwdAlgo_t algorithm) const {
    std::size_t bytes = 0;
    check_cudnn(cudnnGetConvolutionForwardWorkspaceSize(handle, x.get(), w.get(), convolution.get(), y.get(), algorithm,
                                                        &bytes));
    return static_cast<std::int64_t>(bytes);
  }
};

class LegacyPlan : public Plan {
 public:
  LegacyPlan(CudnnHandle& handle, DataType type, const LegacyConfig& config, LegacyDescriptors descriptors)
      : Plan({.workspace_bytes = descriptors.workspace_bytes(handle.get(), config.algorithm),
              .numerics = legacy_numerics(type, config)}),
        handle_(handle),
        type_(type),
        algorithm_(config.algorithm),
        descriptors_(std::move(descriptors)) {}

  void launch(const Operands& operands, cudaStream_t stream) const override {
    check_cudnn(cudnnConvolutionForward(handle_.on(stream), scale_factor(type_, 1), descriptors_.x.get(), operands.x,
                                        descriptors_.w.get(), operands.w, descriptors_.convolution.get(), algorithm_,
                                        operands.workspace, static_cast<std::size_t>(info().workspace_bytes),
                                        scale_factor(type_, 0), descriptors_.y.get(), operands.y));
  }

 private:
  CudnnHandle& handle_;
  DataType type_;
  cudnnConvolutionFwdAlgo_t algorithm_;
  LegacyDescriptors descriptors_;
};

/// Each algorithm may be listed once for each math type.
using Ranking = std::array<cudnnConvolutionFwdAlgoPerf_t, kAlgorithmNames.size() * kMathNames.size()>;

/// The math type that a careful user would ask cuDNN's choosers for.
cudnnMathType_t requested_math(DataType type) { return type == DataType::fp32 ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH; }

/// The first entry that works. It carries the math type to run it with, which must not undo a request for strict fp32.
std::vector<Proposal> first_choice(DataType type, const Ranking& ranking, int count, Role role) {
  for (const auto& entry : std::span(ranking).first(static_cast<std::size_t>(count))) {
    if (entry.status != CUDNN_STATUS_SUCCESS) continue;
    const LegacyConfig config{entry.algo, type == DataType::fp32 ? CUDNN_FMA_MATH : entry.mathType};
    return {{config.text(), {role}, role == Role::find ? std::optional(entry.time * 1e3) : std::nullopt}};
  }
  return {};
}

class LegacyProvider : public Provider {
 public:
  ProviderInfo info() const override { return cudnn_provider_info("cudnn-legacy"); }

  std::vector<Proposal> propose(const Problem& problem, Effort effort) override {
    const LegacyDescriptors descriptors(problem, requested_math(problem.dtype));
    Ranking ranking{};
    int count = 0;
    cudnnGetConvolutionForwardAlgorithm_v7(handle_.get(), descriptors.x.get(), descriptors.w.get(),
                                           descriptors.convolution.get(), descriptors.y.get(), std::ssize(ranking),
                                           &count, ranking.data());
    auto proposals = first_choice(problem.dtype, ranking, count, Role::get_v7);
    for (const auto& config : all_legacy_configs()) {
      if (effort != Effort::quick || config.math == requested_math(problem.dtype))
        proposals.push_back({.config = config.text()});
    }
    return proposals;
  }

  /// Find runs only now that every algorithm has: its first call would otherwise count the loading of their kernels.
  std::vector<Proposal> refine(const Problem& problem, Effort /*effort*/, const Feedback& feedback,
                               TrialMemory& memory) override {
    if (feedback.round > 0) return {};
    std::int64_t workspace_bytes = 0;
    for (const auto& candidate : feedback.measured) {
      if (candidate.plan && candidate.timing)
        workspace_bytes = std::max(workspace_bytes, candidate.plan->workspace_bytes);
    }
    const Operands operands = memory.lend(workspace_bytes);
    const LegacyDescriptors descriptors(problem, requested_math(problem.dtype));
    Ranking ranking{};
    int count = 0;
    check_cudnn(cudnnFindConvolutionForwardAlgorithmEx(
        handle_.get(), descriptors.x.get(), operands.x, descriptors.w.get(), operands.w, descriptors.convolution.get(),
        descriptors.y.get(), operands.y, std::ssize(ranking), &count, ranking.data(), operands.workspace,
        static_cast<std::size_t>(workspace_bytes)));
    return first_choice(problem.dtype, ranking, count, Role::find);
  }

  std::unique_ptr<Plan> plan(const Problem& problem, const std::string& text) override {
    const LegacyConfig config = parse_legacy_config(text);
    require_allowed_math(problem.dtype, config.math);
    return std::make_unique<LegacyPlan>(handle_, problem.dtype, config, LegacyDescriptors(problem, config.math));
  }

 private:
  CudnnHandle handle_;
};

}  // namespace

std::unique_ptr<Provider> make_cudnn_legacy_provider() { return std::make_unique<LegacyProvider>(); }

}  // namespace convtune
