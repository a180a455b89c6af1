#include "providers/cudnn/legacy_calls.hpp"

#include <limits>

#include "core/cudnn_names.hpp"
#include "core/error.hpp"
#include "core/tensors.hpp"
#include "kernels/blas.hpp"

namespace convtune {
namespace {

static_assert(kForwardAlgorithms.size() == CUDNN_CONVOLUTION_FWD_ALGO_COUNT &&
              kDataAlgorithms.size() == CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT &&
              kFilterAlgorithms.size() == CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT);

/// The passes' functions differ only in their types.
template <class Result, auto Workspace, auto Get, auto Find, auto Run>
struct PassFunctions {
  using Algorithm = decltype(Result::algo);
  /// Each algorithm may be listed once for each math type.
  using Ranking = std::array<Result, 4 * kForwardAlgorithms.size()>;
  static constexpr auto kWorkspace = Workspace;
  static constexpr auto kGet = Get;
  static constexpr auto kFind = Find;
  static constexpr auto kRun = Run;
};

using ForwardFunctions = PassFunctions<cudnnConvolutionFwdAlgoPerf_t, cudnnGetConvolutionForwardWorkspaceSize,
                                       cudnnGetConvolutionForwardAlgorithm_v7, cudnnFindConvolutionForwardAlgorithmEx,
                                       cudnnConvolutionForward>;
using DataFunctions = PassFunctions<cudnnConvolutionBwdDataAlgoPerf_t, cudnnGetConvolutionBackwardDataWorkspaceSize,
                                    cudnnGetConvolutionBackwardDataAlgorithm_v7,
                                    cudnnFindConvolutionBackwardDataAlgorithmEx, cudnnConvolutionBackwardData>;
using FilterFunctions =
    PassFunctions<cudnnConvolutionBwdFilterAlgoPerf_t, cudnnGetConvolutionBackwardFilterWorkspaceSize,
                  cudnnGetConvolutionBackwardFilterAlgorithm_v7, cudnnFindConvolutionBackwardFilterAlgorithmEx,
                  cudnnConvolutionBackwardFilter>;

template <class Handle>
struct DescribedData {
  Handle descriptor;
  void* data;
};

template <class Ranking>
std::optional<LegacyChoice> first_that_works(const Ranking& ranking, int count) {
  for (const auto& entry : std::span(ranking).first(static_cast<std::size_t>(count))) {
    if (entry.status == CUDNN_STATUS_SUCCESS) return LegacyChoice{entry.algo, entry.mathType, entry.time * 1e3};
  }
  return std::nullopt;
}

template <class Handle>
Handle created(cudnnStatus_t (*create)(Handle*)) {
  Handle handle = nullptr;
  check_cudnn(create(&handle));
  return handle;
}

std::vector<int> as_ints(const std::vector<std::int64_t>& values) { return {values.begin(), values.end()}; }

void describe_tensor(cudnnTensorDescriptor_t descriptor, const Problem& problem, Tensor tensor) {
  const TensorShape shape = shape_of(problem, tensor);
  check_cudnn(cudnnSetTensorNdDescriptor(descriptor, storage_type(type_of(problem, tensor)), problem.is_3d() ? 5 : 4,
                                         as_ints(shape.sizes(problem.is_3d())).data(),
                                         as_ints(shape.strides(problem.is_3d(), problem.layout)).data()));
}

}  // namespace

LegacyCalls::LegacyCalls(const Problem& problem, cudnnMathType_t math)
    : problem_(problem),
      x_(created(cudnnCreateTensorDescriptor)),
      y_(created(cudnnCreateTensorDescriptor)),
      w_(created(cudnnCreateFilterDescriptor)),
      convolution_(created(cudnnCreateConvolutionDescriptor)) {
  const auto each = [&](std::int64_t Axis::* field) { return as_ints(along_axes(problem, field)); };
  if (each(&Axis::pad) != each(&Axis::pad_end)) throw Unsupported("the legacy API takes only symmetric padding");
  if (problem.dtype == DataType::fp8) throw Unsupported("the legacy API has no fp8");
  if (problem.prologue != Prologue{}) throw Unsupported("the legacy API fuses no prologue");
  for (const Tensor tensor : tensors_of(problem)) {
    const TensorShape shape = shape_of(problem, tensor);
    if (shape.pixels() * shape.pitch() > std::numeric_limits<int>::max())
      throw Unsupported("the legacy API takes only tensors of under 2^31 elements");
  }
  const int rank = problem.is_3d() ? 3 : 2;
  describe_tensor(x_.get(), problem, Tensor::x);
  describe_tensor(y_.get(), problem, Tensor::y);
  check_cudnn(cudnnSetFilterNdDescriptor(
      w_.get(), storage_type(problem.dtype), problem.layout == Layout::nhwc ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW,
      rank + 2, as_ints(shape_of(problem, Tensor::w).sizes(problem.is_3d())).data()));
  check_cudnn(cudnnSetConvolutionNdDescriptor(convolution_.get(), rank, each(&Axis::pad).data(),
                                              each(&Axis::stride).data(), each(&Axis::dilation).data(),
                                              CUDNN_CROSS_CORRELATION, compute_type(problem.dtype)));
  check_cudnn(cudnnSetConvolutionGroupCount(convolution_.get(), static_cast<int>(problem.groups)));
  check_cudnn(cudnnSetConvolutionMathType(convolution_.get(), math));
  if (problem.epilogue != Epilogue{}) describe_epilogue();
}

void LegacyCalls::describe_epilogue() {
  const Activation activation = problem_.epilogue.activation;
  if (!problem_.epilogue.bias || (activation != Activation::none && activation != Activation::relu))
    throw Unsupported("the legacy fused call needs a bias, and has no activation but ReLU");
  if (problem_.pass != Pass::fwd || problem_.epilogue != Epilogue{true, problem_.epilogue.residual, activation} ||
      scales_residual(problem_))
    throw Unsupported(
        "the legacy fused call is a forward pass with no scale or statistics, whose residual comes first");
  if (problem_.epilogue.residual && problem_.slices.residual != problem_.slices.y)
    throw Unsupported("the legacy fused call needs the residual laid out as the output");
  bias_.reset(created(cudnnCreateTensorDescriptor));
  describe_tensor(bias_.get(), problem_, Tensor::bias);
  activation_.reset(created(cudnnCreateActivationDescriptor));
  check_cudnn(cudnnSetActivationDescriptor(
      activation_.get(), activation == Activation::relu ? CUDNN_ACTIVATION_RELU : CUDNN_ACTIVATION_IDENTITY,
      CUDNN_PROPAGATE_NAN, 0));
}

template <class Visit>
auto LegacyCalls::dispatch(const Operands& operands, Visit visit) const {
  const DescribedData<cudnnTensorDescriptor_t> x{x_.get(), operands.x};
  const DescribedData<cudnnFilterDescriptor_t> w{w_.get(), operands.w};
  const DescribedData<cudnnTensorDescriptor_t> y{y_.get(), operands.y};
  if (problem_.pass == Pass::fwd) return visit(ForwardFunctions{}, x, w, y);
  return problem_.pass == Pass::dgrad ? visit(DataFunctions{}, w, y, x) : visit(FilterFunctions{}, x, y, w);
}

std::int64_t LegacyCalls::workspace_bytes(cudnnHandle_t handle, int algorithm) const {
  std::size_t bytes = 0;
  check_cudnn(dispatch({}, [&]<class Functions>(Functions, auto first, auto second, auto output) {
    return Functions::kWorkspace(handle, first.descriptor, second.descriptor, convolution_.get(), output.descriptor,
                                 static_cast<typename Functions::Algorithm>(algorithm), &bytes);
  }));
  return static_cast<std::int64_t>(bytes);
}

std::optional<LegacyChoice> LegacyCalls::get_v7(cudnnHandle_t handle) const {
  return dispatch({}, [&]<class Functions>(Functions, auto first, auto second, auto output) {
    typename Functions::Ranking ranking{};
    int count = 0;
    Functions::kGet(handle, first.descriptor, second.descriptor, convolution_.get(), output.descriptor,
                    std::ssize(ranking), &count, ranking.data());
    return first_that_works(ranking, count);
  });
}

std::optional<LegacyChoice> LegacyCalls::find(cudnnHandle_t handle, const Operands& operands,
                                              std::int64_t workspace_bytes) const {
  return dispatch(operands, [&]<class Functions>(Functions, auto first, auto second, auto output) {
    typename Functions::Ranking ranking{};
    int count = 0;
    check_cudnn(Functions::kFind(handle, first.descriptor, first.data, second.descriptor, second.data,
                                 convolution_.get(), output.descriptor, output.data, std::ssize(ranking), &count,
                                 ranking.data(), operands.workspace, static_cast<std::size_t>(workspace_bytes)));
    return first_that_works(ranking, count);
  });
}

void LegacyCalls::run(cudnnHandle_t handle, int algorithm, const Operands& operands,
                      std::int64_t workspace_bytes) const {
  const void* zero = scale_factor(problem_.dtype, 0);
  const void* one = scale_factor(problem_.dtype, 1);
  const auto room = static_cast<std::size_t>(workspace_bytes);
  if (activation_) {
    const bool adds = problem_.epilogue.residual;
    check_cudnn(cudnnConvolutionBiasActivationForward(
        handle, one, x_.get(), operands.x, w_.get(), operands.w, convolution_.get(),
        static_cast<cudnnConvolutionFwdAlgo_t>(algorithm), operands.workspace, room, adds ? one : zero, y_.get(),
        adds ? operands.residual : operands.y, bias_.get(), operands.bias, activation_.get(), y_.get(), operands.y));
    return;
  }
  check_cudnn(dispatch(operands, [&]<class Functions>(Functions, auto first, auto second, auto output) {
    return Functions::kRun(handle, one, first.descriptor, first.data, second.descriptor, second.data,
                           convolution_.get(), static_cast<typename Functions::Algorithm>(algorithm),
                           operands.workspace, room, zero, output.descriptor, output.data);
  }));
}

}  // namespace convtune
