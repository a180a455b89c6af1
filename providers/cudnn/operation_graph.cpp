#include "providers/cudnn/operation_graph.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "kernels/blas.hpp"

namespace convtune {
namespace {

using Sizes = std::vector<std::int64_t>;

struct Strided {
  Sizes sizes;
  Sizes strides;
};

std::int64_t unique_id(Tensor tensor) { return static_cast<std::int64_t>(tensor) + 1; }

/// The names under which one pass takes its parts.
struct PassAttributes {
  cudnnBackendDescriptorType_t kind;
  Descriptor::Attribute x, w, y, convolution, alpha, beta;
};

constexpr auto kPassAttributes = std::to_array<PassAttributes>(
    {{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
     {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
     {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}});

/// One operation of the epilogue.
struct PointwiseOperation {
  cudnnPointwiseMode_t mode;
  std::optional<Tensor> addend;
  std::optional<double> upper_clip;
};

/// In the one order that cuDNN's precompiled fused engines recognise.
std::vector<PointwiseOperation> pointwise_operations(const Epilogue& epilogue) {
  std::vector<PointwiseOperation> steps;
  if (epilogue.residual) steps.push_back({CUDNN_POINTWISE_ADD, Tensor::residual});
  if (epilogue.bias) steps.push_back({CUDNN_POINTWISE_ADD, Tensor::bias});
  if (epilogue.activation == Activation::relu) steps.push_back({CUDNN_POINTWISE_RELU_FWD});
  if (epilogue.activation == Activation::relu6) steps.push_back({CUDNN_POINTWISE_RELU_FWD, {}, 6});
  if (epilogue.activation == Activation::silu) steps.push_back({CUDNN_POINTWISE_SWISH_FWD});
  if (epilogue.activation == Activation::gelu) steps.push_back({CUDNN_POINTWISE_GELU_FWD});
  return steps;
}

class GraphBuilder {
 public:
  GraphBuilder(const Problem& problem, GraphForm form) : problem_(problem), form_(form) {}

  std::vector<Descriptor> operations() const {
    const auto steps = pointwise_operations(problem_.epilogue);
    const auto result_after = [&](std::size_t done) {
      return done == steps.size() ? stored(output_of(problem_.pass)) : unstored(done);
    };
    std::vector<Descriptor> all;
    Descriptor result = result_after(0);
    all.push_back(form_ == GraphForm::matmul ? matmul(result) : convolution(result));
    for (const PointwiseOperation& step : steps) {
      const Descriptor before = std::exchange(result, result_after(all.size()));
      all.push_back(pointwise(step, before, result));
    }
    return all;
  }

 private:
  /// As a matmul, a filter is [k][c]; an image is [pixel][channel] over the whole batch, or [channel][pixel] each.
  Strided strided(Tensor tensor) const {
    const TensorShape shape = shape_of(problem_, tensor);
    if (form_ == GraphForm::convolution)
      return {shape.sizes(problem_.is_3d()), shape.strides(problem_.is_3d(), problem_.layout)};
    const Sizes sizes = tensor == Tensor::w || problem_.layout == Layout::nhwc
                            ? Sizes{1, shape.pixels(), shape.channels}
                            : Sizes{shape.outer, shape.channels, shape.positions()};
    return {sizes, {sizes[1] * sizes[2], sizes[2], 1}};
  }

  static Descriptor described(std::int64_t id, cudnnDataType_t type, const Strided& layout) {
    Descriptor tensor(CUDNN_BACKEND_TENSOR_DESCRIPTOR);
    tensor.set(CUDNN_ATTR_TENSOR_UNIQUE_ID, CUDNN_TYPE_INT64, id)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, type)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, CUDNN_TYPE_INT64, std::int64_t{kGraphAlignmentBytes})
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, layout.sizes)
        .set(CUDNN_ATTR_TENSOR_STRIDES, layout.strides);
    return tensor;
  }

  Descriptor stored(Tensor tensor, bool transposed = false) const {
    Strided layout = strided(tensor);
    if (transposed) {
      std::swap(layout.sizes[1], layout.sizes[2]);
      std::swap(layout.strides[1], layout.strides[2]);
    }
    return described(unique_id(tensor), storage_type(problem_.dtype), layout).finalize();
  }

  /// What passes from one operation to the next.
  Descriptor unstored(std::size_t number) const {
    return described(100 + static_cast<std::int64_t>(number), compute_type(problem_.dtype), strided(Tensor::y))
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, true)
        .finalize();
  }

  Descriptor convolution(const Descriptor& result) const {
    const Descriptor geometry =
        Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, compute_type(problem_.dtype))
            .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
            .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, std::int64_t{problem_.is_3d() ? 3 : 2})
            .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, along_axes(problem_, &Axis::pad))
            .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, along_axes(problem_, &Axis::pad_end))
            .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, along_axes(problem_, &Axis::dilation))
            .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, along_axes(problem_, &Axis::stride))
            .finalize();
    const auto part = [&](Tensor tensor) { return tensor == output_of(problem_.pass) ? result : stored(tensor); };
    const auto factor_type = problem_.dtype == DataType::fp64 ? CUDNN_TYPE_DOUBLE : CUDNN_TYPE_FLOAT;
    const PassAttributes& names = kPassAttributes.at(static_cast<std::size_t>(problem_.pass));
    return Descriptor(names.kind)
        .set(names.x, part(Tensor::x))
        .set(names.w, part(Tensor::w))
        .set(names.y, part(Tensor::y))
        .set(names.convolution, geometry)
        .set_array(names.alpha, factor_type, 1, scale_factor(problem_.dtype, 1))
        .set_array(names.beta, factor_type, 1, scale_factor(problem_.dtype, 0))
        .finalize();
  }

  std::pair<Descriptor, Descriptor> matmul_factors() const {
    const bool is_forward = problem_.pass == Pass::fwd;
    const Tensor image = is_forward ? Tensor::x : Tensor::y;
    if (problem_.pass == Pass::wgrad) return {stored(Tensor::y, true), stored(Tensor::x)};
    if (problem_.layout == Layout::nhwc) return {stored(image), stored(Tensor::w, is_forward)};
    return {stored(Tensor::w, !is_forward), stored(image)};
  }

  Descriptor matmul(const Descriptor& result) const {
    if (!is_matmul(problem_)) throw Unsupported("only a 1x1 layer with one group, stride 1 and no padding is a matmul");
    const auto [a, b] = matmul_factors();
    const Descriptor product = Descriptor(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                                   .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, compute_type(problem_.dtype))
                                   .finalize();
    return Descriptor(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
        .set(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a)
        .set(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b)
        .set(CUDNN_ATTR_OPERATION_MATMUL_CDESC, result)
        .set(CUDNN_ATTR_OPERATION_MATMUL_DESC, product)
        .finalize();
  }

  Descriptor pointwise(const PointwiseOperation& step, const Descriptor& before, const Descriptor& result) const {
    Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, step.mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, compute_type(problem_.dtype));
    if (step.upper_clip) function.set(CUDNN_ATTR_POINTWISE_RELU_UPPER_CLIP, CUDNN_TYPE_DOUBLE, *step.upper_clip);
    if (step.mode == CUDNN_POINTWISE_SWISH_FWD) function.set(CUDNN_ATTR_POINTWISE_SWISH_BETA, CUDNN_TYPE_DOUBLE, 1.0);
    Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
        .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, before)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
    if (step.addend) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, stored(*step.addend));
    return operation.finalize();
  }

  const Problem& problem_;
  GraphForm form_;
};

}  // namespace

bool is_matmul(const Problem& problem) {
  // Channels first, a weight gradient would be a sum of products.
  return problem.is_pointwise() && problem.groups == 1 &&
         (problem.pass != Pass::wgrad || problem.layout == Layout::nhwc);
}

Descriptor operation_graph(const Problem& problem, GraphForm form, cudnnHandle_t handle) {
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, GraphBuilder(problem, form).operations());
  if (handle != nullptr) graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
  return graph.finalize();
}

Descriptor bind_operands(std::span<const Tensor> tensors, const Operands& operands) {
  std::array<std::int64_t, 5> ids{};
  std::array<void*, 5> pointers{};
  std::ranges::transform(tensors, ids.begin(), unique_id);
  std::ranges::transform(tensors, pointers.begin(), [&](Tensor tensor) { return pointer_to(operands, tensor); });
  return Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, std::span(ids).first(tensors.size()))
      .set_array(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, tensors.size(), pointers.data())
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, operands.workspace)
      .finalize();
}

}  // namespace convtune
