#include "providers/cudnn/operation_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "kernels/blas.hpp"
#include "providers/cudnn/pointwise_chain.hpp"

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

constexpr std::int64_t kFirstScalarId = 50;
constexpr std::int64_t kFirstVirtualId = 100;

class GraphBuilder {
 public:
  GraphBuilder(const Problem& problem, GraphForm form) : problem_(problem), form_(form) {}

  std::vector<Descriptor> operations() {
    const Tensor input = input_of(problem_.pass);
    const Tensor output = output_of(problem_.pass);
    if (const auto before = prologue_chain(problem_.prologue); !before.empty()) {
      // The tensor cores take it in the problem's own type.
      input_ = unstored(input, storage_type(problem_.dtype));
      add_chain(before, input, stored(input), *input_);
    }
    const auto after = epilogue_chain(problem_);
    const Descriptor sums = after.empty() ? stored(output) : unstored(output, compute_type(problem_.dtype));
    operations_.push_back(form_ == GraphForm::matmul ? matmul(sums) : convolution(sums));
    if (!after.empty()) add_chain(after, output, sums, stored(output));
    return operations_;
  }

 private:
  /// As a matmul, a filter is [k][c]; an image is [pixel][channel] over the whole batch, or [channel][pixel] each.
  Strided strided(Tensor tensor, const TensorShape& shape) const {
    if (form_ != GraphForm::matmul)
      return {shape.sizes(problem_.is_3d()), shape.strides(problem_.is_3d(), problem_.layout)};
    if (tensor == Tensor::w || problem_.layout == Layout::nhwc)
      return {{1, shape.pixels(), shape.channels}, {shape.pixels() * shape.pitch(), shape.pitch(), 1}};
    return {{shape.outer, shape.channels, shape.positions()},
            {shape.pitch() * shape.positions(), shape.positions(), 1}};
  }

  /// From `first` to `last`, through tensors of the shape of `image`.
  void add_chain(const std::vector<PointwiseOperation>& chain, Tensor image, const Descriptor& first,
                 const Descriptor& last) {
    std::vector<Descriptor> values{first};
    for (const PointwiseOperation& step : chain) {
      const Descriptor result = &step == &chain.back() ? last : unstored(image, step_type(problem_.dtype));
      std::optional<Descriptor> second;
      if (step.tensor) second = stored(*step.tensor);
      if (step.tensor_scale) second = scaled(*step.tensor, *step.tensor_scale, image);
      if (step.scalar) second = by_value(*step.scalar);
      if (step.steps_back > 0) second = values.at(values.size() - 1 - step.steps_back);
      operations_.push_back(pointwise(step, values.back(), second, result));
      values.push_back(result);
    }
  }

  Descriptor scaled(Tensor tensor, Tensor scale, Tensor image) {
    const Descriptor result = unstored(image, step_type(problem_.dtype));
    operations_.push_back(pointwise({CUDNN_POINTWISE_MUL}, stored(tensor), stored(scale), result));
    return result;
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
    Strided layout = strided(tensor, shape_of(problem_, tensor));
    if (transposed) {
      std::swap(layout.sizes[1], layout.sizes[2]);
      std::swap(layout.strides[1], layout.strides[2]);
    }
    return described(unique_id(tensor), storage_type(type_of(problem_, tensor)), layout).finalize();
  }

  /// What the product reads.
  Descriptor factor(Tensor tensor) const {
    return tensor == input_of(problem_.pass) && input_ ? *input_ : stored(tensor);
  }

  /// What passes from one operation to the next.
  Descriptor unstored(Tensor image, cudnnDataType_t type) {
    return described(next_virtual_id_++, type, strided(image, shape_of(without_steps(problem_), image)))
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, CUDNN_TYPE_BOOLEAN, true)
        .finalize();
  }

  Descriptor by_value(std::size_t scalar) const {
    return described(kFirstScalarId + static_cast<std::int64_t>(scalar), CUDNN_DATA_FLOAT, strided(Tensor::bias, {}))
        .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, CUDNN_TYPE_BOOLEAN, true)
        .finalize();
  }

  Descriptor convolution(const Descriptor& result) const {
    if (form_ == GraphForm::fast && !may_sum_fast(problem_))
      throw Unsupported(fmt::format("only an fp8 sum of up to {} products may be a fast one", kLongestFp8Sum));
    const auto sum_type = form_ == GraphForm::fast ? CUDNN_DATA_FAST_FLOAT_FOR_FP8 : compute_type(problem_.dtype);
    const Descriptor geometry =
        Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
            .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, sum_type)
            .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
            .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, CUDNN_TYPE_INT64, std::int64_t{problem_.is_3d() ? 3 : 2})
            .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, along_axes(problem_, &Axis::pad))
            .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, along_axes(problem_, &Axis::pad_end))
            .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, along_axes(problem_, &Axis::dilation))
            .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, along_axes(problem_, &Axis::stride))
            .finalize();
    const auto part = [&](Tensor tensor) { return tensor == output_of(problem_.pass) ? result : factor(tensor); };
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
    if (problem_.layout == Layout::nhwc) return {factor(image), stored(Tensor::w, is_forward)};
    return {stored(Tensor::w, !is_forward), factor(image)};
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

  Descriptor pointwise(const PointwiseOperation& step, const Descriptor& before,
                       const std::optional<Descriptor>& second, const Descriptor& result) const {
    Descriptor function(CUDNN_BACKEND_POINTWISE_DESCRIPTOR);
    function.set(CUDNN_ATTR_POINTWISE_MODE, CUDNN_TYPE_POINTWISE_MODE, step.mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, CUDNN_TYPE_DATA_TYPE, step_type(problem_.dtype));
    if (step.setting) function.set(step.setting->first, CUDNN_TYPE_DOUBLE, step.setting->second);
    Descriptor operation(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
    operation.set(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, function.finalize())
        .set(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, before)
        .set(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, result);
    if (second) operation.set(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, *second);
    return operation.finalize();
  }

  const Problem& problem_;
  GraphForm form_;
  std::optional<Descriptor> input_;  ///< after the prologue, if there is one
  std::vector<Descriptor> operations_;
  std::int64_t next_virtual_id_ = kFirstVirtualId;
};

}  // namespace

bool is_matmul(const Problem& problem) {
  // Channels first, a weight gradient would be a sum of products.
  return problem.is_pointwise() && problem.groups == 1 && problem.prologue.affine != Per::image &&
         (problem.pass != Pass::wgrad || problem.layout == Layout::nhwc);
}

Descriptor operation_graph(const Problem& problem, GraphForm form, cudnnHandle_t handle) {
  require_chains(problem);
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set(CUDNN_ATTR_OPERATIONGRAPH_OPS, GraphBuilder(problem, form).operations());
  if (handle != nullptr) graph.set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle);
  return graph.finalize();
}

OperandBinder::OperandBinder(const Problem& problem) : tensors_(tensors_of(problem)) {
  std::ranges::transform(tensors_, std::back_inserter(ids_), unique_id);
  for (const auto& chain : {prologue_chain(problem.prologue), epilogue_chain(problem)}) {
    for (const PointwiseOperation& step : chain) {
      const std::int64_t id = kFirstScalarId + static_cast<std::int64_t>(step.scalar.value_or(0));
      if (step.scalar && std::ranges::count(ids_, id) == 0) ids_.push_back(id);
    }
  }
}

Descriptor OperandBinder::bind(const Operands& operands) const {
  std::array<const void*, kTensorRoles + kChainScalars.size()> pointers{};
  for (std::size_t i = 0; i < ids_.size(); ++i) {
    pointers.at(i) = i < tensors_.size() ? static_cast<const void*>(pointer_to(operands, tensors_[i]))
                                         : &kChainScalars.at(static_cast<std::size_t>(ids_[i] - kFirstScalarId));
  }
  return Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids_)
      .set_array(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, ids_.size(), pointers.data())
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, operands.workspace)
      .finalize();
}

}  // namespace convtune
